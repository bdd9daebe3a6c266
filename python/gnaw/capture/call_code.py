"""Which of the program's code a checked call involves, for a workaround to be put there."""

import dis
import functools
import sys
import traceback
from collections.abc import Iterable
from types import CodeType

from gnaw.native import Json
from gnaw.source import owners


def find_site() -> Json | None:
    """The user's line that is calling torch.compile or torch.export, perhaps through a library."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if owners.of_globals(frame.f_globals) == "user" and not frame.f_code.co_filename.startswith("<"):
            return {"file": frame.f_code.co_filename, "line": line}
    return None


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[str, ...]:
    steps = dis.get_instructions(code)
    multiplies = any(step.argrepr == "@" or step.opname == "BINARY_MATRIX_MULTIPLY" for step in steps)
    return code.co_names + ("matmul",) * multiplies


def describe(site: Json | None, codes: Iterable[CodeType]) -> Json:
    """The functions are in the order of their first calls."""
    functions = [
        {
            "file": code.co_filename,
            "line": code.co_firstlineno,
            "function": code.co_name,
            "names": _names_in(code),
        }
        for code in codes
        if code.co_name.isidentifier() and not code.co_filename.startswith("<")
    ]
    return {"site": site, "functions": functions}
