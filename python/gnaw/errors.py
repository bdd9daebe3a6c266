"""gnaw's own errors, with the codes of src/base/error.h."""

import contextlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from types import ModuleType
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


def missing(what: str) -> GnawError:
    version = sys.modules["torch"].__version__
    return GnawError(f"gnaw needs {what}, which torch {version} does not have", CANNOT)


def _name_sought(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return str(error.name)
    if isinstance(error, ImportError):
        return ".".join([str(error.name), *str(error).split("'")[1:2]])
    if not isinstance(error, AttributeError):
        return ""
    if isinstance(error.obj, ModuleType):
        return f"{error.obj.__name__}.{error.name}"
    kind = error.obj if isinstance(error.obj, type) else type(error.obj)
    return f"{kind.__module__}.{kind.__name__}.{error.name}"


def raise_if_moved(error: Exception) -> None:
    """Names the part of torch, if it is one that gnaw's own code did not find."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    asker = [frame for frame in frames if frame.f_code.co_name != "__getattr__"][-1]
    name = _name_sought(error)
    if asker.f_globals.get("__name__", "").startswith("gnaw.") and name.startswith("torch."):
        raise missing(name) from None


@contextlib.contextmanager
def private_api() -> Iterator[None]:
    """Goes around each way into gnaw's Python."""
    try:
        yield
    except (ImportError, AttributeError) as error:
        raise_if_moved(error)
        raise
