"""Standing between PyTorch and one of its own functions."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function by the decorated one, which gets the original as its first argument."""

    def replace(replacement: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        patched = functools.wraps(original)(lambda *args, **kwargs: replacement(original, *args, **kwargs))
        takes_no_self = isinstance(inspect.getattr_static(owner, name), staticmethod | classmethod)
        setattr(owner, name, staticmethod(patched) if takes_no_self else patched)

    return replace
