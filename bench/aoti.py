"""Reduces a planted AOTInductor fault of each kind, from the unmodified program in planted/.

python bench/aoti.py [KIND...]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PLANTED = Path(__file__).resolve().parent / "planted"
GNAW = Path(sys.executable).parent / "gnaw"
KINDS = ["wrong-result", "compile-error", "runtime-error", "crash", "hang"]


def main() -> None:
    print("| Planted in relu | Found | Ops left | Repro fails | Kernel blamed | Queries | Seconds |")
    print("|---" * 7 + "|")
    for kind in sys.argv[1:] or KINDS:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--import", "faults", "-o", folder, *["--timeout", "30"] * (kind == "hang")]
            environment = os.environ | {"FAULT": kind, "PYTHONPATH": str(PLANTED)}
            command = [GNAW, "run", *options, PLANTED / "program.py"]
            subprocess.run(command, env=environment, capture_output=True, check=True)
            result = json.loads(Path(folder, "result.json").read_text())
        ops = ", ".join(op["target"].removeprefix("torch.ops.") for op in result["ops"])
        cells = [kind, result["failure"]["kind"], ops, "yes" if result["confirmed"] else "no"]
        cells += [result.get("blame", {}).get("kernel", ""), result["queries"], round(result["seconds"])]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
