"""gnaw run --fix on real bugs: does the program pass with the patch, and how much stays compiled?"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Words, fresh, in_lanes, print_head, print_row
from reports import REPORTS

from reduce import CORPUS, HANG_SECONDS, read_cases


def copy_program(name: str, folder: Path) -> Words:
    if name not in read_cases():
        return [Path(shutil.copy(REPORTS / f"first/{name}.py", folder)).name]
    shutil.copy(CORPUS / "program.py", folder)
    shutil.copytree(CORPUS / "cases", folder / "cases")
    return ["program.py", f"cases/{name}.py"]


def measure(name: str, cache: dict[str, str], keep: Path | None) -> tuple[bool, float | None] | None:
    """Whether its own check passes with the patch, and the share. None if nothing fails on this machine."""
    with fresh() as place:
        program, hangs = copy_program(name, place.folder), read_cases().get(name, [""])[0] == "hang"
        run, result = place.gnaw("--fix", *["--timeout", HANG_SECONDS] * hangs, *program, limit=1800, **cache)
        if keep:
            (keep / f"{name}.txt").write_text(run.output)
        found = result.get("workaround", {})
        if not found.get("verified"):
            print_row([f"`{name}`", "nothing fails" if run.status == 1 else "none", *[""] * 6])
            return None if run.status == 1 else (False, None)
        applied = place.run("patch", "-p1", "-i", "gnaw-out/workaround.patch")
        checked = place.run(sys.executable, *program, "--check", **cache)
    is_ok = applied.status == checked.status == 0 and "ok" in checked.output.splitlines()
    steps = [found["step_seconds"].get(way) for way in ("workaround", "compiled", "eager")]
    share = found["compiled_share"]
    cells = [f"`{name}`", found["what"], len(found["tried"]) + 1, "ok" if is_ok else "NOT ok"]
    cells += [
        "" if share is None else f"{share:.1%}",
        *(f"{1000 * step:.2f}" if step else "" for step in steps),
    ]
    print_row(cells)
    return is_ok, share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = [name for name, (kind, _) in read_cases().items() if kind != "none"]
    everything = [*cases, *sorted(path.stem for path in REPORTS.glob("first/*.py"))]
    parser.add_argument("names", nargs="*", default=everything, metavar="NAME")
    parser.add_argument("--cores", type=int, help="for each program; the rest serve others")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save what gnaw prints there")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    print_head("Program", "The patch", "Tries", "`--check`", "Compiled", "Step (ms)", "Before", "Eager")
    with tempfile.TemporaryDirectory() as shared:
        cache = {"TMPDIR": shared, "TORCHINDUCTOR_CACHE_DIR": f"{shared}/cache"}
        rows = in_lanes(lambda name: measure(name, cache, options.keep), options.names, options.cores)
    failing = {name: row for name, row in zip(options.names, rows, strict=True) if row}
    print(f"\nRight with the patch: {sum(is_ok for is_ok, _ in failing.values())} of {len(failing)}")
    if shares := [share or 0 for name, (_, share) in failing.items() if name in cases]:
        print(f"Ops still compiled on the corpus: median {statistics.median(shares):.1%}")


if __name__ == "__main__":
    main()
