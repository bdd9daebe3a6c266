"""The findings for what a whole call raises."""

import linecache
import traceback

from gnaw.internals import dynamo
from gnaw.native import Json
from gnaw.run.findings import describe_failure
from gnaw.source import owners

_COMPILERS = ("torch._dynamo.convert_frame", "torch.export._trace", "torch._inductor.compile_fx")


def _stack(error: BaseException) -> list[tuple[str, int, str]]:
    """The file, line and function of the program's own frames, run by Python or traced by Dynamo."""
    frames = [
        (frame.f_code.co_filename, line, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if owners.of_globals(frame.f_globals) != "platform"
    ]
    traced = getattr(error, "real_stack", None) or ()
    return frames + [
        (frame.filename, frame.lineno, frame.name) for frame in traced if "/torch/" not in frame.filename
    ]


def only_compiled(error: BaseException) -> Json:
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__))
    compiling = dynamo.is_tracing_error(error) or any(module in _COMPILERS for module in modules)
    stack = _stack(error)
    finding = describe_failure(error, compiling) | {
        "whole_call": True,
        "suspects": [name for *_, name in stack[::-1]],
    }
    if stack:
        file, line, _ = stack[-1]
        finding["line"] = {"file": file, "line": line, "code": linecache.getline(file, line).strip()}
    return finding


def only_eager(error: BaseException) -> Json:
    return {"missing_exception": {"type": type(error).__name__, "message": str(error)[:2000]}}
