"""gnaw's time on the corpus with two cores, over that with one. Each run starts from an empty cache."""

import argparse
import os
import statistics
import sys

from measure import GNAW, fresh, print_head, print_row

from reduce import program_of, read_cases


def seconds_with(cores: list[int], name: str, layers: int) -> float:
    with fresh() as place:
        run = place.run("taskset", "-c", ",".join(map(str, cores)), GNAW, "run", *program_of(name, layers))
    if run.status != 0:
        sys.exit(run.output)
    return run.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    failing = [name for name, (kind, _) in read_cases().items() if kind not in ("none", "hang")]
    parser.add_argument("names", nargs="*", default=failing, metavar="CASE")
    parser.add_argument("--layers", type=int, default=24)
    options, ratios = parser.parse_args(), []
    cores = sorted(os.sched_getaffinity(0))
    print_head("Case", "Two cores", "One core", "Ratio")
    for name in options.names:
        two, one = (seconds_with(cores[:count], name, options.layers) for count in (2, 1))
        ratios.append(two / one)
        print_row([f"`{name}`", f"{two:.0f} s", f"{one:.0f} s", f"{two / one:.2f}"])
    print(f"\nTwo cores over one: {statistics.geometric_mean(ratios):.2f} (geometric mean of {len(ratios)})")


if __name__ == "__main__":
    main()
