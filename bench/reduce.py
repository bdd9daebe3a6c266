"""gnaw on the corpus, beside one cold run of each program, and beside PyTorch's minifier."""

import argparse
import importlib.util
import re
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import Place, Words, fresh, in_lanes, print_head, print_row

CORPUS = Path(__file__).resolve().with_name("corpus")
HANG_SECONDS = 40
# The share of the minifier's time limit that each of its stages gets for a model of one layer.
SCREENING = 0.25


def read_cases() -> dict[str, tuple[str, int]]:
    """The kind of each case, and the ops in its trigger."""
    rows = re.findall(r"^\| `(\w+)` \| (\S+) \| (\d+) ", (CORPUS / "README.md").read_text(), re.MULTILINE)
    return {name: (kind, int(ops)) for name, kind, ops in rows}


def passes_eagerly(place: Place) -> bool:
    repro = place.folder / "gnaw-out/repro.py"
    repro.write_text(
        re.sub(r"torch\.compile\(model.*?\)", "torch.compile(model, backend='eager')", repro.read_text())
    )
    return place.run(sys.executable, repro).status == 0


def program_of(name: str, layers: int) -> Words:
    return [CORPUS / "program.py", CORPUS / f"cases/{name}.py", "--layers", layers]


def plant(place: Place, name: str, options: argparse.Namespace) -> tuple[Words, dict[str, str]]:
    """The program and its variables. gnaw tells a library from the user's own code by its folder."""
    script, case, *rest = program_of(name, options.layers)
    if options.own == "none":
        (place.folder / "site-packages").mkdir()
        case = shutil.copy(str(case), place.folder / "site-packages")
    if options.own == "all" and (library := importlib.util.find_spec("transformers")):
        (place.folder / "transformers").symlink_to(Path(str(library.origin)).parent)
    variables = {"PYTHONPATH": str(place.folder)} if options.own == "all" else {}
    return [script, case, *rest, "--model", options.model], variables


def pick_stage(warm: Place, name: str, accuracy: bool, limit: float) -> tuple[str | None, str]:
    """The minifier's faster stage on a single layer, or else why neither finishes even that."""
    best, outcomes = None, []
    for stage in "aot", "dynamo":
        run, outcome = warm.minifier(program_of(name, 1), stage, accuracy, limit=limit)
        if outcome == "finished":
            best, limit = stage, run.seconds
        outcomes.append(outcome)
    return best, "; ".join(dict.fromkeys(outcomes))


@dataclass
class Row:
    cells: list[object]
    seconds: float
    cold: float | None = None
    peer: float | None = None
    repro: str = ""  # its ops, bytes and lines, if gnaw made one


def cold_run(place: Place, name: str, options: argparse.Namespace) -> float:
    program, variables = plant(place, name, options)
    return place.run(sys.executable, *program, **variables).seconds


def run_gnaw(name: str, kind: str, trigger: int, options: argparse.Namespace) -> Row:
    with fresh() as place:
        program, variables = plant(place, name, options)
        cold = None
        if options.warm and kind != "hang":
            cold = place.run(sys.executable, *program, **variables).seconds
        run, result = place.gnaw(*["--timeout", HANG_SECONDS] * (kind == "hang"), *program, **variables)
        if run.status != 0:
            return Row(["nothing fails" if run.status == 1 else f"exit status {run.status}"], run.seconds)
        lines = len((place.folder / "gnaw-out/repro.py").read_text().splitlines())
        # gnaw has run the repro in a fresh process.
        true = result["confirmed"] and passes_eagerly(place)
        files = " and files" * (place.folder / "gnaw-out/inputs").exists()
    cells = [result["failure"]["kind"], f"{result['ops_before']} → {result['ops_after']}", trigger]
    cells += [result["input_bytes_after"], f"{lines}{files}", "true" if true else "FALSE", result["queries"]]
    size = f"{result['ops_after']}, {result['input_bytes_after']}, {lines}{files}"
    return Row([*cells, f"{run.seconds:.0f} s"], run.seconds, cold, repro=size if true else "FALSE")


def measure(options: argparse.Namespace, name: str) -> Row:
    kind, trigger = read_cases()[name]
    row = run_gnaw(name, kind, trigger, options)
    if kind == "hang" or len(row.cells) == 1:
        return row
    with fresh() as place:
        row.cold = cold_run(place, name, options)
        row.cells += [f"{row.cold:.0f} s", f"{row.seconds / row.cold:.2f}"]
        if not options.minifier:
            return row
        stage, accuracy = options.stage, kind == "wrong-result"
        if not stage:
            stage, outcome = pick_stage(place, name, accuracy, SCREENING * options.minifier)
    if stage:
        with fresh() as place:
            program, variables = plant(place, name, options)
            run, outcome = place.minifier(program, stage, accuracy, limit=options.minifier, given=variables)
        row.peer = run.seconds if outcome == "finished" else None
        outcome = f"{stage}: {outcome} at {run.seconds:.0f} s"
    row.cells.append(outcome)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(read_cases()), metavar="CASE")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--model", choices=["gpt2", "resnet"], default="gpt2")
    parser.add_argument(
        "--own", choices=["trigger", "none", "all"], default="trigger", help="which code is the user's"
    )
    parser.add_argument("--warm", action="store_true", help="gnaw gets the cache that a failing run has left")
    parser.add_argument("--minifier", type=float, metavar="SECONDS", help="run it too, with this time limit")
    parser.add_argument(
        "--stage", choices=["aot", "dynamo"], help="of the minifier; by default its faster one"
    )
    parser.add_argument("--cores", type=int, help="for each case; the rest serve others")
    options = parser.parse_args()

    columns = ["Failure", "Ops", "Trigger", "Bytes", "Lines", "Repro", "Queries", "gnaw", "Cold run", "Ratio"]
    columns += ["Minifier"] * bool(options.minifier)
    print_head(f"Case, {options.layers} layers", *columns)

    def report(name: str) -> Row:
        row = measure(options, name)
        print_row([f"`{name}`", *row.cells, *[""] * (len(columns) - len(row.cells))])
        return row

    rows = in_lanes(report, options.names, options.cores)
    over_cold = [row.seconds / row.cold for row in rows if row.cold]
    under_peer = [row.peer / row.seconds for row in rows if row.peer]
    for what, ratios in ("gnaw over a cold run", over_cold), ("The minifier over gnaw", under_peer):
        if ratios:
            print(f"\n{what}: {statistics.geometric_mean(ratios):.2f} (geometric mean of {len(ratios)})")


if __name__ == "__main__":
    main()
