"""Handing a case to the user's --test command."""

import os
import subprocess
import tempfile
from pathlib import Path

from gnaw.case import Case
from gnaw.native import Json
from gnaw.run.job_dir import JobDir


def ask(case: Case, rules: Json, job_dir: JobDir) -> Json:
    form = rules["test_format"]
    with tempfile.TemporaryDirectory(dir=job_dir.folder) as folder, job_dir.during("command"):
        path, log = os.path.join(folder, "case"), Path(folder, "log")
        case.save(path)
        if form != "case":
            from gnaw.export.files import export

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
                env=dict(entry.split("=", 1) for entry in rules["environment"] if "=" in entry),
            )
        return {"command": {"status": status, "output": log.read_bytes()[-4000:].decode(errors="replace")}}
