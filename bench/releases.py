"""This gnaw beside another on the corpus, such as an earlier release. Each run starts from an empty cache."""

import argparse
import statistics
from pathlib import Path

from measure import GNAW, fresh, in_lanes, print_head, print_row

from reduce import program_of, read_cases


def reduce_with(command: Path, name: str, layers: int) -> tuple[float, int | None]:
    """The seconds, and the ops that are left in a confirmed repro."""
    with fresh() as place:
        run, result = place.run(command, "run", *program_of(name, layers)), place.result("gnaw-out")
    return run.seconds, result["ops_after"] if result.get("confirmed") else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    failing = [name for name, (kind, _) in read_cases().items() if kind not in ("none", "hang")]
    parser.add_argument("other", type=Path, help="the other gnaw command")
    parser.add_argument("names", nargs="*", default=failing, metavar="CASE")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--cores", type=int, help="for each case; the rest serve others")
    options = parser.parse_args()
    print_head("Case", "Ops", "The other's", "Time", "The other's", "Ratio")

    def compare(name: str) -> float | None:
        (own, ops), (other, its_ops) = (
            reduce_with(one, name, options.layers) for one in (GNAW, options.other)
        )
        print_row([f"`{name}`", ops, its_ops, f"{own:.0f} s", f"{other:.0f} s", f"{own / other:.2f}"])
        return own / other if ops and its_ops else None

    ratios = list(filter(None, in_lanes(compare, options.names, options.cores)))
    print(
        f"\nTime over the other's: {statistics.geometric_mean(ratios):.2f} (geometric mean of {len(ratios)})"
    )


if __name__ == "__main__":
    main()
