"""Running the user's --test command."""

import subprocess
from pathlib import Path

from gnaw.native import Json


def ask(rules: Json, path: str, log: Path) -> Json:
    """The finding for the candidate at this path."""
    # A pipe would stay open for as long as anything that the command leaves running.
    with log.open("wb") as output:
        status = subprocess.call(
            ["sh", "-c", f'{rules["test"]} "$@"', "sh", path],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=rules["cwd"],
            env=dict(entry.split("=", 1) for entry in rules["environment"] if "=" in entry),
        )
    return {"command": {"status": status, "output": log.read_bytes()[-4000:].decode(errors="replace")}}
