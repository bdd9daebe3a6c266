"""The ways from C into Python."""

import json
import os
import pkgutil
import sys

from gnaw.errors import GnawError, private_api, require_torch

_GAVE_UP = 113  # GNAW_GAVE_UP of src/base/process.h


def main() -> None:
    """For gnaw_python_call: descriptor 3 is a file that holds the request, and then the answer."""
    with os.fdopen(3, "r+", encoding="utf-8") as channel:
        channel.seek(0)
        request = json.load(channel)
        try:
            if not sys.argv[1].startswith("gnaw.modules."):
                require_torch()
            with private_api():
                answer = {"result": pkgutil.resolve_name(sys.argv[1])(request)}
        except GnawError as error:
            answer = error.as_answer()
        channel.seek(0)
        channel.truncate()
        json.dump(answer, channel)


def start(function: str) -> None:
    """Calls "module:function" in a process that cannot go on without it."""
    try:
        with private_api():
            pkgutil.resolve_name(function)()
    except GnawError as error:
        print(f"gnaw: {error}", file=sys.stderr, flush=True)
        os._exit(_GAVE_UP)
