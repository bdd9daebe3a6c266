"""How a process of the program ends: by an exception, which gnaw is told of, or on gnaw's order."""

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any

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


def is_ordered(plan: Json) -> bool:
    """Whether gnaw has what it needs, and has interrupted the program."""
    return os.path.exists(os.path.join(plan["folder"], "ended"))


def hide_interrupt(plan: Json) -> None:
    """The traceback of gnaw's own interrupt would tell the user nothing."""
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        if not (issubclass(kind, KeyboardInterrupt) and is_ordered(plan)):
            show(kind, error, traceback)

    sys.excepthook = hook
