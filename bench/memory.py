"""The peak anonymous memory of a reduction, beside one run of the program and PyTorch's minifier."""

import sys
from pathlib import Path

from measure import Run, fresh, print_head, print_row

DEEP = Path(__file__).resolve().parent / "programs/deep.py"


def main() -> None:
    print_head("Activations", "Command", "Outcome", "Peak", "Over the program", "Time")
    for count, mib, with_peer in (40, 64, False), (120, 64, False), (120, 16, True):
        program = [DEEP, count, mib]
        runs: dict[str, tuple[Run, str]] = {}
        with fresh() as place:
            # Building Inductor's headers would outweigh the tensors, so the cache gets them first.
            place.run(sys.executable, DEEP, 4, 1)
            alone = place.run(sys.executable, *program, weigh=True)
            runs["the program"] = alone, f"exit status {alone.status}"
            run, result = place.gnaw("-j", 1, *program, weigh=True)
            runs["`gnaw run -j 1`"] = (
                run,
                f"{result['ops_after']} op" if run.status == 0 else run.output[-200:],
            )
            for flags in ([], ["--offload-to-disk"]) if with_peer else ():
                name = " ".join(["minifier", *flags])
                runs[name] = place.minifier(program, "aot", True, *flags, limit=300, weigh=True)
        for name, (run, outcome) in runs.items():
            figures = f"{run.peak >> 20} MiB", f"{run.peak / alone.peak:.2f}", f"{run.seconds:.0f} s"
            print_row([f"{count} × {mib} MiB", name, outcome, *figures])


if __name__ == "__main__":
    main()
