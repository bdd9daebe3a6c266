"""Reaching into torch's private API, with a clear error where it has moved."""

import functools
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from gnaw.errors import missing, raise_if_moved


def find(name: str) -> Any:
    """The private object at "module:attribute"."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        raise missing(name.replace(":", ".")) from None


@functools.cache
def find_once(name: str) -> Any:
    """Like `find`, for what is used in every call of the program."""
    return find(name)


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function by the decorated one, which gets the original as its first argument."""
    if not hasattr(owner, name):
        raise missing(f"{owner.__name__}.{name}")

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return wrapper(original, *args, **kwargs)
            except (ImportError, AttributeError) as error:
                raise_if_moved(error)
                raise
            except TypeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:
                    raise
                raise missing(f"{owner.__name__}.{name} with the parameters that it knows") from error

        takes_no_self = isinstance(inspect.getattr_static(owner, name, None), staticmethod | classmethod)
        setattr(owner, name, staticmethod(call) if takes_no_self else call)

    return replace


def wrap(name: str, wrapper: Callable[..., Any]) -> None:
    """Like `around`, for the function at "module:attribute"."""
    find(name)
    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")
    around(find(f"{module}:{owner}"), attribute)(wrapper)
