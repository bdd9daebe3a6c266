"""gnaw on programs that have no bug: it must raise no alarm, and leave what they print as it is."""

import argparse
import difflib
import sys
from pathlib import Path

from measure import GNAW, Place, fresh, in_lanes, print_head, print_row

HEALTHY = Path(__file__).resolve().with_name("healthy")


def measure(shared: Place, program: Path, backend: str) -> bool:
    def printed(*command: str | Path) -> tuple[int | None, list[str]]:
        out = shared.folder / f"{program.stem}.out"
        status = shared.run(
            "sh", "-c", f'exec "$@" >{out.name}', "sh", *command, program, BACKEND=backend
        ).status
        return status, out.read_text().splitlines()

    output = shared.folder / program.stem
    plain, watched = printed(sys.executable), printed(GNAW, "run", "-j", "1", "-o", output)
    changes = list(difflib.unified_diff([*plain[1], "Nothing fails."], watched[1], n=0, lineterm=""))
    outcome = "ALARM" if watched[0] != 1 else "CHANGED" if changes or plain[0] else "right"
    coverage = shared.result(output).get("coverage", {})
    counts = [
        f"{coverage.get(f'{what}_checked')} of {coverage.get(f'{what}_seen')}" for what in ("calls", "graphs")
    ]
    print_row(
        [
            f"`{program.stem}`",
            outcome,
            *counts,
            "; ".join(entry["reason"] for entry in coverage.get("skipped", [])),
        ]
    )
    if outcome != "right":
        print(*changes[:40], sep="\n", file=sys.stderr)
    return outcome == "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["[a-z]*"], metavar="PATTERN")
    parser.add_argument("--backend", default="inductor")
    parser.add_argument("--cores", type=int, help="for each program; the rest serve others")
    options = parser.parse_args()
    programs = [path for name in options.names for path in sorted(HEALTHY.glob(f"{name}.py"))]
    print_head("Program", "Outcome", "Whole calls checked", "Graphs checked", "Why calls were skipped")
    with fresh() as shared:
        rows = in_lanes(lambda program: measure(shared, program, options.backend), programs, options.cores)
    print(f"\nRight: {sum(rows)} of {len(rows)}")
    sys.exit(not all(rows))


if __name__ == "__main__":
    main()
