"""gnaw triage on a night's generated programs: its groups, and its time beside reducing each singly.

Each way starts from an empty cache, which its programs share, and has one program on each core.
"""

import argparse
import concurrent.futures
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from measure import GNAW, Place, fresh, print_head, print_row
from night import write_night

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/python"))
from ray_cluster import two_nodes  # noqa: E402

Bugs = dict[str, str | None]
LIMIT = 4 * 3600


def triage(place: Place, output: str, *options: str) -> tuple[float, dict[str, Any]]:
    run = place.run(GNAW, "triage", "night", "-o", output, *options, limit=LIMIT)
    if run.status != 0:
        sys.exit(run.output)
    return run.seconds, json.loads((place.folder / output / "triage.json").read_text())


def groups_of(found: dict[str, Any]) -> set[frozenset[str]]:
    return {frozenset(Path(name).name for name in group["inputs"]) for group in found["groups"]}


def print_way(way: str, seconds: float, found: dict[str, Any], bugs: Bugs) -> None:
    kinds = [{bugs[name] for name in group} for group in groups_of(found)]
    alarms = sum(not bugs[name] for group in groups_of(found) for name in group)
    missed = sum(bool(bugs[Path(name).name]) for name in found["passed"])
    cells = [len(kinds), sum(len(kind) > 1 for kind in kinds), alarms, missed, len(found["errors"])]
    print_row([way, *cells, found["costs"]["reduced"]["inputs"], f"{seconds:.0f} s"])


def reduce_singly(options: argparse.Namespace) -> float:
    """The seconds for all the programs. With --singly, from those of so many of each bug, and of none."""
    cores = len(os.sched_getaffinity(0))
    with fresh() as place, concurrent.futures.ThreadPoolExecutor(cores) as pool:
        bugs = write_night(place.folder / "night", options.programs, options.seed)
        kinds = {kind: [name for name in bugs if bugs[name] == kind] for kind in set(bugs.values())}

        def reduce(name: str) -> float:
            return place.run(GNAW, "run", "-j", "1", "-o", f"out-{name}", f"night/{name}").seconds

        # The first fills the cache with headers, which is paid once.
        first = reduce(kinds[None][-1]) / cores if options.singly else 0
        runs = {kind: pool.map(reduce, names[: options.singly]) for kind, names in kinds.items()}
        return first + sum(statistics.mean(runs[kind]) * len(kinds[kind]) for kind in kinds) / cores


def triage_on_ray(place: Place, kill_after: float) -> tuple[float, dict[str, Any]]:
    cache = {"TMPDIR": str(place.folder), "TORCHINDUCTOR_CACHE_DIR": str(place.folder / "cache")}
    with two_nodes(**cache) as cluster, concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(triage, place, "on-ray", "--ray", cluster.address)
        time.sleep(kill_after)
        assert not running.done(), "the triage has ended before the node was to be killed"
        cluster.replace_second()
        return running.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--singly", type=int, metavar="N", help="reduce only so many of each bug singly")
    options = parser.parse_args()
    print_head("Run", "Groups", "Mixed", "False alarms", "Missed", "Errors", "Reduced in full", "Time")
    with fresh() as place:
        bugs = write_night(place.folder / "night", options.programs, options.seed)
        seconds, here = triage(place, "here")
        print_way("On this machine", seconds, here, bugs)
        ray_seconds, on_ray = triage_on_ray(place, seconds / 10)
        print_way("On Ray, with a node killed; from the same cache", ray_seconds, on_ray, bugs)
    print(f"\nThe groups are {'the same' if groups_of(here) == groups_of(on_ray) else 'NOT the same'}.")
    for status, cost in here["costs"].items():
        print(f"{status}: {cost['inputs']} inputs, {cost['seconds'] / cost['inputs']:.1f} s each", flush=True)
    singly = reduce_singly(options)
    print(f"Reducing each singly takes {singly:.0f} s; the triage takes {seconds / singly:.2f} of that.")


if __name__ == "__main__":
    main()
