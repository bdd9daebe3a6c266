"""Handing a case to the user's --test command."""

import os
import tempfile
from pathlib import Path

from gnaw.case import Case
from gnaw.native import Json
from gnaw.run import command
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
        return command.ask(rules, path, log)
