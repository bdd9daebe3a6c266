"""gnaw on programs that meet real bugs of every stage: does it give a true repro, how long, and how soon?"""

import argparse
import re
import shutil
import statistics
import sys
from pathlib import Path

from measure import fresh, in_lanes, print_head, print_row

REPORTS = Path(__file__).resolve().with_name("reports")

# Written apart from gnaw's own stand-ins, so that the two do not share a mistake.
WITHOUT_COMPILER = """
import runpy, sys, types, torch, torch._inductor
torch.compile = lambda model=None, **options: model if model is not None else lambda model: model
torch.export.export = lambda model, *args, **options: types.SimpleNamespace(module=lambda: model)
torch._inductor.aoti_compile_and_package = lambda program, **options: program
torch._inductor.aoti_load_package = lambda program: program.module()
runpy.run_path(sys.argv.pop(), run_name="__main__")
"""


def measure(program: Path, keep: Path | None) -> tuple[bool, str, float]:
    """Whether its repro is true, its stage, and the seconds that gnaw took."""
    with fresh() as place:
        run, result = place.gnaw(program)
        repro, name = place.folder / "gnaw-out/repro.py", f"`{program.parent.name}/{program.stem}`"
        if keep:
            shutil.copytree(
                repro.parent, keep / program.parent.name / program.stem, dirs_exist_ok=True
            ) if repro.parent.exists() else None
            (keep / program.parent.name).mkdir(parents=True, exist_ok=True)
            (keep / program.parent.name / f"{program.stem}.log").write_text(run.output)
        if run.status != 0:
            print_row([name, "nothing fails" if run.status == 1 else f"exit status {run.status}", *[""] * 6])
            return False, "", run.seconds
        # gnaw has seen it fail in a fresh process.
        true = result["confirmed"] and place.run(sys.executable, "-c", WITHOUT_COMPILER, repro).status == 0
        text = repro.read_text()
        imported = set(re.findall(r"^(?:import|from) (\w+)", text, re.MULTILINE)) - {
            "torch",
            *sys.stdlib_module_names,
        }
        needs = ", ".join(sorted(imported | ({"files"} if repro.with_name("inputs").exists() else set())))
    cells = [result["failure"]["kind"], result["stage"], result["subject"], len(text.splitlines())]
    print_row(
        [
            name,
            *cells,
            ("true" if true else "FALSE") + f" (needs {needs})" * bool(needs),
            result["queries"],
            f"{run.seconds:.0f} s",
        ]
    )
    return true, result["stage"], run.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*/*"], metavar="FOLDER/PATTERN")
    parser.add_argument("--cores", type=int, help="for each program; the rest serve others")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy each output folder there")
    options = parser.parse_args()
    programs = [
        path for name in options.names for path in sorted(REPORTS.glob(f"{name}.py")) if path.name[0] != "_"
    ]
    print_head("Program", "Failure", "Stage", "Reduced as", "Lines", "Repro", "Queries", "gnaw")
    rows = in_lanes(lambda program: measure(program, options.keep), programs, options.cores)
    print(f"\nTrue repros: {sum(true for true, *_ in rows)} of {len(rows)}")
    if seconds := [seconds for _, stage, seconds in rows if stage == "dynamo"]:
        print(f"Median time for a bug of Dynamo: {statistics.median(seconds):.0f} s")


if __name__ == "__main__":
    main()
