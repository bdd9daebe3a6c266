"""A reduction on a GPU, beside one cold run and PyTorch's minifier. It needs only torch and gnaw."""

import argparse
import contextlib
import json
import os
import sqlite3
import statistics
import sys
from pathlib import Path

from measure import fresh, print_head, print_row

PROGRAM = Path(__file__).resolve().with_name("programs") / "blocks.py"


def query_seconds(folder: Path) -> float:
    with contextlib.closing(sqlite3.connect(folder / "gnaw-out/journal.sqlite")) as journal:
        verdicts = [json.loads(text) for (text,) in journal.execute("SELECT json FROM verdicts")]
    return statistics.median(verdict["seconds"] for verdict in verdicts)


def main() -> None:
    simulated = "libmockcuda" in os.environ.get("LD_PRELOAD", "")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=4 if simulated else 12)
    parser.add_argument("--width", type=int, default=16 if simulated else 768)
    parser.add_argument("--minifier", type=float, default=300, metavar="SECONDS", help="its time limit")
    options = parser.parse_args()
    program = [PROGRAM, options.layers, options.width]

    with fresh() as place:
        run, result = place.gnaw(*program)
        if run.status != 0 or not result["confirmed"]:
            sys.exit(f"gnaw gave no true repro:\n{run.output}")
        warm = query_seconds(place.folder)
        unforked = place.run(sys.executable, "gnaw-out/repro.py").seconds
    with fresh() as place:
        cold = place.run(sys.executable, *program).seconds
    with fresh() as place:
        peer, outcome = place.minifier(program, "aot", True, limit=options.minifier)

    print_head(
        "Device", "Ops", "Queries", "gnaw", "Cold run", "Ratio", "Minifier", "A query", "In a fresh process"
    )
    device, ops = result["versions"]["gpu"], f"{result['ops_before']} → {result['ops_after']}"
    times = [f"{run.seconds:.0f} s", f"{cold:.0f} s", f"{run.seconds / cold:.2f}"]
    queries = [f"{warm:.2f} s", f"{unforked:.1f} s"]
    print_row([device, ops, result["queries"], *times, f"{outcome} at {peer.seconds:.0f} s", *queries])


if __name__ == "__main__":
    main()
