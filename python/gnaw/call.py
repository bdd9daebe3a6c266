"""The Python end of gnaw_python_call: descriptor 3 is a file that holds the request, and then the answer."""

import json
import os
import pkgutil
import sys

from gnaw.errors import GnawError, require_torch


def main() -> None:
    with os.fdopen(3, "r+", encoding="utf-8") as channel:
        channel.seek(0)
        request = json.load(channel)
        try:
            require_torch()
            answer = {"result": pkgutil.resolve_name(sys.argv[1])(request)}
        except GnawError as error:
            answer = error.as_answer()
        channel.seek(0)
        channel.truncate()
        json.dump(answer, channel)
