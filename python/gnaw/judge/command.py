"""Handing a case to the user's --test command."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

from gnaw import lib
from gnaw.case import Case
from gnaw.lib import Json
from gnaw.scene import Scene

_passes = lib.function("gnaw_verdict_command_passes", ctypes.c_bool, ctypes.c_int64)


def passes(finding: Json) -> bool:
    return "command" in finding and _passes(finding["command"]["status"])


def ask(case: Case, rules: Json, scene: Scene) -> Json:
    form = rules["test_format"]
    with tempfile.TemporaryDirectory(dir=scene.folder) as folder, scene.during("command"):
        path, log = os.path.join(folder, "case"), Path(folder, "log")
        case.save(path)
        if form != "case":
            from gnaw.export import export

            export({"case": path, "to": form, "path": f"{path}.{form}"})
            path = f"{path}.{form}"
        # A pipe would stay open for as long as anything that the command leaves running.
        with log.open("wb") as output:
            status = subprocess.call(
                ["sh", "-c", f'{rules["test"]} "$@"', "sh", path],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=rules["cwd"],
                env=dict(entry.split("=", 1) for entry in rules["environment"]),
            )
        return {"command": {"status": status, "output": log.read_bytes()[-4000:].decode(errors="replace")}}
