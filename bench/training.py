"""gnaw on a planted fault in a distributed job and in a large model, beside one cold run of each."""

import argparse
import sys
from pathlib import Path

from measure import Words, fresh, print_head, print_row

PROGRAMS = Path(__file__).resolve().with_name("programs")
TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
JOBS: dict[str, Words] = {"trainer": [*TORCHRUN, PROGRAMS / "trainer.py"], "heavy": [PROGRAMS / "heavy.py"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(JOBS), metavar="JOB")
    print_head("Job", "Ops", "Rank", "Repro", "gnaw", "Cold run", "Ratio", "gnaw's peak", "The program's")
    for name in parser.parse_args().names:
        with fresh() as place:
            run, result = place.gnaw(*JOBS[name], weigh=True, GLOO_SOCKET_IFNAME="lo")
        if run.status != 0:
            sys.exit(run.output)
        with fresh() as place:
            cold = place.run(sys.executable, *JOBS[name], weigh=True, GLOO_SOCKET_IFNAME="lo")
        cells = [
            f"`{name}`",
            f"{result['ops_before']} → {result['ops_after']}",
            result["call"].get("rank", ""),
        ]
        cells += [
            "confirmed" if result["confirmed"] else "FALSE",
            f"{run.seconds:.0f} s",
            f"{cold.seconds:.0f} s",
        ]
        print_row(
            [*cells, f"{run.seconds / cold.seconds:.2f}", f"{run.peak >> 20} MiB", f"{cold.peak >> 20} MiB"]
        )


if __name__ == "__main__":
    main()
