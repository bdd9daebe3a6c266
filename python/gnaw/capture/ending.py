"""Telling gnaw which exception has ended a process of the program."""

import atexit
import os
import sys
from collections.abc import Callable

from gnaw.native import Json
from gnaw.run.job_dir import JobDir
from gnaw.source import errors


def note_uncaught(job_dir: JobDir, more: Callable[[BaseException], Json]) -> None:
    """pytest leaves the exception of its last failed test in the same place as Python does."""
    pid = os.getpid()

    def write() -> None:
        error = getattr(sys, "last_value", None)
        if isinstance(error, Exception) and os.getpid() == pid:
            job_dir.write("uncaught.json", {"finding": errors.only_compiled(error)} | more(error))

    atexit.register(write)
