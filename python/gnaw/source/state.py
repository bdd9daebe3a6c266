"""Looking at the program's objects without running any of its code."""

import contextlib
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from gnaw.case import tensors
from gnaw.internals import frames
from gnaw.source import owners

ABSENT = object()
ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
ATOMS += (torch.dtype, torch.device, torch.layout, torch.memory_format, torch.qscheme, torch.Size)  # type: ignore[assignment]

# Nothing inside these is the call's to change.
_CLOSED = tuple(
    f"{name}."
    for names in (
        (
            "logging",
            "threading",
            "typing",
            "gnaw",
            "_pytest",
            "triton",
            "torch._dynamo",
            "torch._inductor",
            "torch._functorch",
        ),
        ("torch._ops", "torch.fx.graph", "torch.fx.node", "torch._library", "torch.library"),
    )
    for name in names
)


class Irreversible(BaseException):
    """The call does, or may do, something that cannot be undone. The argument says what."""


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """A block in which none of the program's modes and subclasses sees what gnaw does to tensors."""
    with torch._C.DisableTorchFunction(), frames.no_dispatch_modes(), torch.no_grad():
        yield


def is_closed_module(name: Any) -> bool:
    return f"{name}.".startswith(_CLOSED) and owners.of_globals(own_dict(sys.modules.get(name))) != "user"


def is_closed(thing: Any) -> bool:
    kind = type(thing)
    return not issubclass(kind, (torch.nn.Module, threading.local)) and is_closed_module(kind.__module__)


def is_array(thing: Any) -> bool:
    return "numpy" in sys.modules and issubclass(type(thing), sys.modules["numpy"].ndarray)


def own_dict(thing: Any) -> dict[str, Any]:
    """Its __dict__, without running any code of its class."""
    try:
        found = (threading.local if issubclass(type(thing), threading.local) else object).__getattribute__(
            thing, "__dict__"
        )
    except (AttributeError, TypeError):
        return {}
    return found if isinstance(found, dict) else {}


def slots_of(kind: Any) -> list[Any]:
    declared = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    return [slot for names in declared for slot in names.values() if type(slot) is types.MemberDescriptorType]


def read(get: Callable[..., Any], *args: Any) -> Any:
    try:
        return get(*args)
    except (AttributeError, ValueError):
        return ABSENT


def slots(thing: Any) -> dict[str, Any]:
    found = {slot.__name__: read(slot.__get__, thing) for slot in slots_of(type(thing))}
    return {name: held for name, held in found.items() if held is not ABSENT}


def content(cell: types.CellType) -> Any:
    return read(getattr, cell, "cell_contents")


def names_in(code: types.CodeType) -> set[str]:
    """The globals and attributes that the code and its inner functions name."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*inner)


def has_storage(tensor: torch.Tensor) -> bool:
    return tensors.is_plain(tensor) and not tensor._is_zerotensor()


def is_sparse(tensor: torch.Tensor) -> bool:
    return tensor.is_sparse or tensor.is_sparse_csr


def as_bytes(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
