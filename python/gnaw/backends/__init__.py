"""The compilers under test.

A backend is a function from a case to a callable that takes the case's inputs, and returns what its graph
returns. It may compile at once or at the first call. It raises GnawError, which makes the verdict `invalid`,
if the case is beyond gnaw's own means; any other exception is the compiler's failure.
"""

import ctypes
import pkgutil
from collections.abc import Callable
from typing import Any

from gnaw import lib
from gnaw.case import Case, native_json

_has_gradients = lib.function("gnaw_settings_has_gradients", ctypes.c_bool, ctypes.c_void_p)
# Backends that do not go through torch.compile, as "module:function".
_OWN: dict[str, str] = {"aoti": "gnaw.backends.aoti:build", "xla": "gnaw.backends.xla:build"}


def build(case: Case) -> Callable[..., Any]:
    name = case.settings.get("backend", "inductor")
    return pkgutil.resolve_name(_OWN.get(name, "gnaw.backends.dynamo:build"))(case)


def verify(name: str) -> None:
    """Raises GnawError if there is no such backend."""
    if name not in _OWN:
        pkgutil.resolve_name("gnaw.backends.dynamo:find")(name)


def has_gradients(case: Case) -> bool:
    with native_json(case.settings) as settings:
        return _has_gradients(settings)


def reuse_key(case: Case) -> str:
    """Cases of one graph that have the same key can share what `build` gave."""
    if case.settings.get("backend") not in _OWN:
        return ""  # Dynamo guards its code itself
    values = [node["value"] for node in case.graph["inputs"]]
    held = {"weight", "parameter"} if case.settings["backend"] == "aoti" else set()  # by the package
    return str([value if held & value.keys() else value | {"data": None} for value in values])
