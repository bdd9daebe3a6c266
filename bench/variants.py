"""gnaw's time on the corpus with other owners of the code, another model, a warm cache and one core.

Each time is given over one cold run of the same program, and that on all cores over that on one.
"""

import argparse
import os
import statistics

from measure import fresh, print_head, print_row

from reduce import Row, cold_run, read_cases, run_gnaw

# How each column differs from the defaults of reduce.py.
VARIANTS: dict[str, dict[str, object]] = {
    "Plain": {},
    "Library's bug": {"own": "none"},
    "User's model": {"own": "all"},
    "Warm cache": {"warm": True},
    "ResNet": {"model": "resnet"},
}
CORES = "All cores over one"


def measure(name: str, layers: int) -> tuple[dict[str, Row], dict[str, float]]:
    """The runs of one case, and its ratios. There are no ratios if the plain run gave no repro."""

    def options(variant: str) -> argparse.Namespace:
        defaults = {"layers": layers, "own": "trigger", "model": "gpt2", "warm": False}
        return argparse.Namespace(**defaults | VARIANTS[variant])

    def run(variant: str) -> Row:
        return run_gnaw(name, *read_cases()[name], options(variant))

    rows = {"Plain": run("Plain")}
    if not rows["Plain"].repro:
        return rows, {}
    rows |= {variant: run(variant) for variant in VARIANTS if variant != "Plain"}
    # The run that warms the cache is a cold run of the GPT-2, whoever owns its code.
    for row in rows.values():
        row.cold = rows["Warm cache"].cold
    with fresh() as place:
        rows["ResNet"].cold = cold_run(place, name, options("ResNet"))
    ratios = {variant: row.seconds / row.cold for variant, row in rows.items() if row.repro and row.cold}

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    rows[CORES] = run("Plain")
    os.sched_setaffinity(0, cores)
    if rows[CORES].repro:
        ratios[CORES] = rows["Plain"].seconds / rows[CORES].seconds
    return rows, ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    failing = [name for name, (kind, _) in read_cases().items() if kind not in ("none", "hang")]
    parser.add_argument("names", nargs="*", default=failing, metavar="CASE")
    parser.add_argument("--layers", type=int, default=24)
    options, columns = parser.parse_args(), [*VARIANTS, CORES]
    print_head("Case", "Cold run", *columns, "Ops, bytes, lines")
    measured = []
    for name in options.names:
        rows, ratios = measure(name, options.layers)
        plain = rows["Plain"]
        if not ratios:
            print_row([f"`{name}`", "", plain.cells[0], *[""] * len(columns)])
            continue
        measured.append(ratios)
        cells = [f"{ratios[column]:.2f}" if column in ratios else rows[column].cells[0] for column in columns]
        unlike = [
            f"{column}: {row.repro}" for column, row in rows.items() if row.repro not in ("", plain.repro)
        ]
        print_row([f"`{name}`", f"{plain.cold:.0f} s", *cells, "; ".join([plain.repro, *unlike])])
    by_column = [[ratios[column] for ratios in measured if column in ratios] for column in columns]
    means = [f"{statistics.geometric_mean(values):.2f}" if values else "" for values in by_column]
    print_row(["Geometric mean", "", *means, ""])


if __name__ == "__main__":
    main()
