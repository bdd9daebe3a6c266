"""The findings that src/oracle/finding.c turns into verdicts."""

import traceback

from gnaw.errors import CANNOT, GnawError
from gnaw.internals import dynamo, gpu
from gnaw.native import Json
from gnaw.run.job_dir import find_suspects


class Found(BaseException):
    """Ends a trial, whoever catches exceptions on the way."""

    def __init__(self, finding: Json) -> None:
        self.finding = finding


def invalid(error: BaseException) -> Json:
    if isinstance(error, GnawError) and error.code == CANNOT:
        raise error
    own = isinstance(error, GnawError)
    return {"invalid": str(error) if own else f"{type(error).__name__}: {error}"[:2000], "eager": not own}


def describe_failure(error: BaseException, compiling: bool) -> Json:
    """The finding for what the code under test raised. After a kernel's fault any call may raise anything."""
    compiling |= dynamo.is_compile_error(error)
    while isinstance(getattr(error, "inner_exception", None), BaseException):
        error = error.inner_exception  # type: ignore[attr-defined]
    stack = list(traceback.walk_tb(error.__traceback__))[::-1]
    frames = [
        {"file": frame.f_code.co_filename, "line": line, "function": frame.f_code.co_name}
        for frame, line in stack
        if not frame.f_globals.get("__name__", "").startswith("gnaw.internals")
    ]
    if fault := gpu.fault():
        return {"gpu_fault": fault, "frames": frames}
    described = {"type": type(error).__name__, "message": str(error)[:20000], "compiling": compiling}
    return {"exception": described, "frames": frames, "suspects": find_suspects(frame for frame, _ in stack)}
