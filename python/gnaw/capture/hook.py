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
            from gnaw.capture import intercept

            intercept.install(plan)
    except GnawError as error:
        # A Scene needs the parts of torch that may be what is missing. gnaw ends the program.
        scene = Path(plan["folder"], str(os.getpid()))
        scene.mkdir(exist_ok=True)
        (scene / "partial").write_text(json.dumps(error.as_answer()))
        (scene / "partial").rename(scene / "answer.json")
        signal.pause()
