"""The entry, which runs in the program as soon as it has imported Dynamo."""

import json
import os
import signal
from pathlib import Path

from gnaw.errors import GnawError, private_api


def install() -> None:
    plan = json.loads(Path(os.environ["GNAW_PLAN"]).read_text("utf-8"))
    try:
        with private_api():
            from gnaw.capture import intercept, uncompiled

            (uncompiled if plan["without_compiler"] else intercept).install(plan)
    except GnawError as error:
        # A JobDir needs the parts of torch that may be what is missing. gnaw ends the program.
        job_dir = Path(plan["folder"], str(os.getpid()))
        job_dir.mkdir(exist_ok=True)
        (job_dir / "partial").write_text(json.dumps(error.as_answer()))
        (job_dir / "partial").rename(job_dir / "finding-0.json")
        signal.pause()
