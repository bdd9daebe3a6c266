"""Whose code a function, a class or a module is."""

import functools
import sys
from typing import Any

_PLATFORM = {
    "torch",
    "functorch",
    "numpy",
    "sympy",
    "triton",
    "gnaw",
    "typing_extensions",
    *sys.stdlib_module_names,
}


@functools.lru_cache(maxsize=4096)
def _owner(name: str, file: str) -> str:
    if name.partition(".")[0] in _PLATFORM and (
        not file or "-packages/" in file or "/lib/python3" in file or "/gnaw/" in file
    ):
        return "platform"
    return "library" if "-packages/" in file else "user" if file else "platform"


def of_globals(names: dict[str, Any]) -> str:
    """ "platform" (Python, torch and NumPy, which a repro may import), "library" or "user"."""
    name = str(names.get("__name__"))
    return "user" if name == "__main__" else _owner(name, str(names.get("__file__") or ""))


def of_class(kind: type) -> str:
    return of_globals(getattr(sys.modules.get(str(kind.__module__)), "__dict__", {}))


def is_platforms(module: str) -> bool:
    return module.partition(".")[0] in _PLATFORM
