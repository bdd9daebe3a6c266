"""gnaw trace --blame on the corpus: does the kernel that it names hold one of the trigger's ops?

python bench/blame.py [--layers N] [CASE...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parent / "corpus"
GNAW = Path(sys.executable).parent / "gnaw"


def trace(case: Path, layers: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--json", "--names", "--blame", "-o", folder]
        command = [GNAW, "trace", *options, CORPUS / "program.py", case, "--layers", str(layers)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def row(case: Path, summary: dict[str, Any]) -> str:
    blame = summary["blame"]
    named = blame if "kernel" in blame else summary.get("unfinished")
    counts = f"{blame['checked']} | {blame['unchecked']}"
    if not named:
        return f"| `{case.stem}` | none | | {'right' if case.stem == 'healthy' else 'miss'} | {counts} |"
    ops = named["ops"] + named.get("output", {}).get("ops", [])
    own = sorted(
        {op["target"].split(".")[-2] for op in ops if op.get("file") == str(case) and "." in op["target"]}
    )
    launch = f"{named['launch']} of {summary['launches']}"
    return f"| `{case.stem}` | {launch} | {', '.join(own)} | {'hit' if own else 'miss'} | {counts} |"


def main() -> None:
    cases = sorted(CORPUS.glob("cases/*.py"))
    names = [case.stem for case in cases if 'KIND = "wrong-result"' in case.read_text()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("cases", nargs="*", default=[*names, "restride_sliced_repeat", "healthy"])
    options = parser.parse_args()
    print("| Case | Launch named | The trigger's ops in it | Outcome | Outputs checked | Not matched |")
    print("|---" * 6 + "|")
    for name in options.cases:
        case = CORPUS / "cases" / f"{name}.py"
        print(row(case, trace(case, options.layers)), flush=True)


if __name__ == "__main__":
    main()
