"""Reduces a planted AOTInductor fault of each kind in planted/, beside one cold build of its package."""

import argparse
import statistics
import sys
from pathlib import Path

from measure import fresh, print_head, print_row

PLANTED = Path(__file__).resolve().parent / "planted"
KINDS = ["wrong-result", "compile-error", "runtime-error", "crash", "hang"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS, metavar="KIND")
    program, ratios = PLANTED / "program.py", []
    with fresh() as place:
        build = place.run(sys.executable, program, FAULT="wrong-result")
    if build.status != 0:
        sys.exit(build.output)
    print_head("Planted in relu", "Found", "Ops left", "Repro fails", "Queries", "gnaw", "Over a cold build")
    for kind in parser.parse_args().kinds:
        with fresh() as place:
            options = ["--import", "faults", *["--timeout", "30"] * (kind == "hang")]
            run, result = place.gnaw(*options, program, FAULT=kind, PYTHONPATH=str(PLANTED))
        if run.status != 0:
            sys.exit(run.output)
        ops = ", ".join(op["target"].removeprefix("torch.ops.") for op in result["ops"])
        cells = [
            kind,
            result["failure"]["kind"],
            ops,
            "yes" if result["confirmed"] else "no",
            result["queries"],
        ]
        print_row([*cells, f"{run.seconds:.0f} s", f"{run.seconds / build.seconds:.2f}"])
        ratios += [run.seconds / build.seconds] * (kind != "hang")
    print(f"\nA cold build takes {build.seconds:.0f} s.")
    if ratios:
        print(f"gnaw over that, the hang aside: {statistics.geometric_mean(ratios):.2f} (geometric mean)")


if __name__ == "__main__":
    main()
