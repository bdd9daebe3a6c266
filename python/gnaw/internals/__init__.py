"""What gnaw needs of torch's private API in order to capture and replay graphs."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import torch

from gnaw.errors import CANNOT, GnawError


def find(name: str) -> Any:
    """The private object at "module:attribute"."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        what = name.replace(":", ".")
        message = f"gnaw needs {what}, which torch {torch.__version__} does not have: try a newer gnaw"
        raise GnawError(message, CANNOT) from None


def wrap(name: str, wrapper: Callable[..., Any]) -> None:
    """From now on a call of "module:attribute" goes to `wrapper`, with the original as its first argument."""
    original = find(name)
    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(find(f"{module}:{owner}"), attribute, call)
