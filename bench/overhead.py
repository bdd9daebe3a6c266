"""What gnaw adds to a training step: with its usual checks, and with --every-call."""

import argparse
import re
import statistics
import sys
from pathlib import Path

from measure import GNAW, Words, fresh, print_head, print_row

PROGRAM = Path(__file__).resolve().with_name("programs") / "steps.py"
WAYS: dict[str, Words] = {
    "Without gnaw": [sys.executable],
    "A call that is not checked": [GNAW, "run", "-j", "1"],
    "`--every-call`": [GNAW, "run", "-j", "1", "--every-call"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=104, help="in a batch")
    options = parser.parse_args()
    seconds: dict[str, list[float]] = {way: [] for way in WAYS}
    with fresh() as place:
        for _ in range(options.rounds):
            for way, command in WAYS.items():
                output = place.run(*command, PROGRAM, options.tokens).output
                found = re.search(r"^step (\S+)$", output, re.MULTILINE) or sys.exit(output)
                seconds[way].append(float(found[1]))
    print_head("Step", "Processor time", "Over the plain run", "In each round")
    for way, own in seconds.items():
        ratios = [mine / plain for mine, plain in zip(own, seconds["Without gnaw"], strict=True)]
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
        print_row([way, f"{1000 * statistics.median(own):.1f} ms", f"{statistics.median(ratios):.2f}", each])


if __name__ == "__main__":
    main()
