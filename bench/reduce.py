"""gnaw on the corpus, beside one cold run of each program, and beside PyTorch's minifier."""

import argparse
import re
import statistics
import sys
from pathlib import Path

from measure import Place, Words, fresh, print_head, print_row

CORPUS = Path(__file__).resolve().with_name("corpus")
HANG_SECONDS = 40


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


def time_minifier(program: Words, kind: str, limit: float) -> tuple[float | None, str]:
    """The faster of its two stages. The second gets only the time that the first took, if that finished."""
    best, outcomes = None, []
    for stage in "aot", "dynamo":
        with fresh() as place:
            run, outcome = place.minifier(program, stage, kind == "wrong-result", limit=best or limit)
        best = run.seconds if outcome == "finished" else best
        outcomes.append(outcome)
    return best, f"{best:.0f} s" if best else "; ".join(dict.fromkeys(outcomes))


def main() -> None:
    cases = read_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(cases), metavar="CASE")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--minifier", type=float, metavar="SECONDS", help="run it too, with this time limit")
    args = parser.parse_args()

    columns = "Failure", "Ops", "Trigger", "Bytes", "Lines", "Repro", "Queries", "gnaw", "Cold run", "Ratio"
    print_head(f"Case, {args.layers} layers", *columns, *["Minifier"] * bool(args.minifier))
    over_cold, under_peer = [], []
    for name in args.names:
        kind, trigger = cases[name]
        program = [CORPUS / "program.py", CORPUS / f"cases/{name}.py", "--layers", args.layers]
        with fresh() as place:
            run, result = place.gnaw(*["--timeout", HANG_SECONDS] * (kind == "hang"), *program)
            if run.status != 0:
                outcome = "nothing fails" if run.status == 1 else f"exit status {run.status}"
                print_row([f"`{name}`", outcome, *[""] * 6, f"{run.seconds:.0f} s", "", ""])
                continue
            lines = len((place.folder / "gnaw-out/repro.py").read_text().splitlines())
            # gnaw has run the repro in a fresh process.
            true = result["confirmed"] and passes_eagerly(place)
            files = " and files" * (place.folder / "gnaw-out/inputs").exists()
        row = [
            f"`{name}`",
            result["failure"]["kind"],
            f"{result['ops_before']} → {result['ops_after']}",
            trigger,
        ]
        row += [
            result["input_bytes_after"],
            f"{lines}{files}",
            "true" if true else "FALSE",
            result["queries"],
        ]
        row += [f"{run.seconds:.0f} s", "", ""]
        if kind != "hang":
            with fresh() as place:
                cold = place.run(sys.executable, *program).seconds
            over_cold.append(run.seconds / cold)
            row[-2:] = f"{cold:.0f} s", f"{over_cold[-1]:.2f}"
        if args.minifier:
            seconds, outcome = time_minifier(program, kind, args.minifier)
            under_peer += [seconds / run.seconds] if seconds else []
            row.append(outcome)
        print_row(row)
    for what, ratios in ("gnaw over a cold run", over_cold), ("The minifier over gnaw", under_peer):
        if ratios:
            print(f"\n{what}: {statistics.geometric_mean(ratios):.2f} (geometric mean of {len(ratios)})")


if __name__ == "__main__":
    main()
