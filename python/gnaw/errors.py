"""gnaw's own errors, with the codes of src/base/error.h."""

import importlib.util
import sys
from typing import Any

BAD_INPUT, CANNOT = 0, 1


class GnawError(Exception):
    """Bad input, or something that stops gnaw itself. Never a failure of the compiler under test."""

    def __init__(self, message: str, code: int = BAD_INPUT) -> None:
        super().__init__(message)
        self.code = code

    def as_answer(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": str(self)}}


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        advice = "install it there, or name the Python that has it with --python"
        raise GnawError(f"{sys.executable} has no torch: {advice}", CANNOT)
