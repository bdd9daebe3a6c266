"""Python objects as the arguments and targets of a case, and back."""

import builtins
import contextlib
import enum
import functools
import math
import pkgutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from gnaw.case import triton_kernels
from gnaw.errors import GnawError


class CannotRebuild(GnawError):
    """The case names something that this process does not have."""


@functools.cache
def resolve(name: str) -> Any:
    """The object with this dotted name. Its module is imported if need be."""
    first, *rest = name.split(".")
    try:
        if not rest and hasattr(builtins, first):
            return getattr(builtins, first)
        if first == "torch":
            try:
                return functools.reduce(getattr, rest, torch)
            except AttributeError:
                if name.startswith("torch.ops."):
                    raise
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        raise CannotRebuild(f"{name} is not defined here; --import the module that defines it") from None


# Public modules to try first, since a function's __module__ often names a private one.
_PUBLIC_MODULES = (
    "torch",
    "torch.nn.functional",
    "torch.linalg",
    "torch.fft",
    "torch.special",
    "operator",
    "math",
)


def _candidate_names(target: Any) -> list[str]:
    if isinstance(target, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return [f"torch.ops.{target}"]
    if isinstance(target, torch._ops.HigherOrderOperator):
        return [f"torch.ops.{target.namespace}.{target.name()}"]
    if isinstance(target, (torch.layout, torch.memory_format, torch.qscheme)):
        return [str(target)]
    kind = type(target)
    if kind.__name__ in ("SDPBackend", "_SDPBackend"):
        return [f"torch.nn.attention.SDPBackend.{target.name}"]
    if kind.__module__ == "triton.language.core" and kind.__name__ == "dtype":
        return [repr(target)]
    if isinstance(target, enum.Enum) or hasattr(kind, "__members__"):
        return [f"{kind.__module__}.{kind.__qualname__}.{target.name}"]
    name = getattr(target, "__name__", "")
    short = name.removeprefix("linalg_").removeprefix("fft_").removeprefix("special_")
    module = getattr(target, "__module__", None)
    return [
        name,
        *(f"{public}.{short}" for public in _PUBLIC_MODULES),
        f"torch.Tensor.{name}",
        f"{module}.{name}",
        f"{module}.{getattr(target, '__qualname__', name)}",
    ]


# What the program's script is called, in its own process and in those that it spawns.
MAIN_MODULES = ("__main__", "__mp_main__")


def name_of(target: Any) -> str | None:
    """A dotted name by which another process finds the same object, if it has one."""
    for name in _candidate_names(target):
        first, *rest = name.split(".")
        found = getattr(builtins, first, None) if not rest else sys.modules.get(first)
        for part in rest:
            found = getattr(found, part, None)
        same = found is target or (type(found) is type(target) and found == target)
        if same and first not in MAIN_MODULES and all(part.isidentifier() for part in name.split(".")):
            return name
    return None


# Objects with no importable name, by description. Ops that use one can be rebuilt only in this process.
_opaque: dict[str, Any] = {}


def opaque(thing: Any) -> dict[str, str]:
    description = str(getattr(thing, "__qualname__", type(thing).__qualname__))
    while _opaque.setdefault(description, thing) is not thing:
        description = f"{description.partition(' #')[0]} #{id(thing):x}"
    return {"opaque": description}


@contextlib.contextmanager
def opaque_scope() -> Iterator[None]:
    """On exit, drops the references to the objects that `opaque` registered in the block."""
    before = set(_opaque)
    try:
        yield
    finally:
        for description in set(_opaque) - before:
            del _opaque[description]


def encode(thing: Any, special: Callable[[Any], Any] = lambda thing: None) -> Any:
    """Encodes an argument as JSON. `special` is tried first on each part, and returns None to pass."""
    if (encoded := special(thing)) is not None:
        return encoded
    if thing is None or isinstance(thing, bool):
        return thing
    if isinstance(thing, str):
        return str.__str__(thing)
    if isinstance(thing, int):
        return int(thing) if -(2**63) <= thing < 2**63 else {"int": str(thing)}
    if isinstance(thing, float):
        return float(thing) if math.isfinite(thing) else {"float": str(float(thing))}
    if isinstance(thing, complex):
        return {"complex": [encode(thing.real), encode(thing.imag)]}
    if isinstance(thing, (list, tuple)):
        items = [encode(item, special) for item in thing]
        return items if isinstance(thing, list) else {"tuple": items}
    if isinstance(thing, slice):
        return {"slice": [encode(part, special) for part in (thing.start, thing.stop, thing.step)]}
    if isinstance(thing, dict) and all(isinstance(key, str) for key in thing):
        return {"dict": {key: encode(item, special) for key, item in thing.items()}}
    if thing is Ellipsis:
        return {"ellipsis": None}
    if isinstance(thing, torch.dtype):
        return {"dtype": str(thing).removeprefix("torch.")}
    if isinstance(thing, torch.device):
        return {"device": str(thing)}
    name = name_of(thing)
    return {"object": name} if name else opaque(thing)


def decode(encoded: Any, look_up: Callable[[str, str], Any] | None = None) -> Any:
    """`look_up("node", name)` and `look_up("graph", name)` give the parts of the graph."""
    if isinstance(encoded, list):
        return [decode(item, look_up) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    ((tag, inside),) = encoded.items()
    if look_up and tag in ("node", "graph"):
        return look_up(tag, inside)
    if tag == "dict":
        return {key: decode(item, look_up) for key, item in inside.items()}
    if tag == "opaque" and inside in _opaque:
        return _opaque[inside]
    if tag not in _DECODERS:
        raise CannotRebuild(f"{inside} has no name by which another process could find it")
    return _DECODERS[tag](decode(inside, look_up))


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "slice": lambda parts: slice(*parts),
    "ellipsis": lambda _: Ellipsis,
    "float": float,
    "int": int,
    "complex": lambda parts: complex(*parts),
    "dtype": lambda name: resolve(f"torch.{name}"),
    "device": torch.device,
    "object": resolve,
    "triton": lambda parts: triton_kernels.rebuild(*parts),
    "grids": lambda grids: functools.partial(triton_kernels.pick_grid, grids),
}


def mentions(encoded: Any, key: str) -> Iterator[str]:
    """Yields every string that is stored under `key`, at any depth of encoded arguments, ops or graphs."""
    if isinstance(encoded, dict) and isinstance(encoded.get(key), str):
        yield encoded[key]
    if isinstance(encoded, (dict, list)):
        for part in encoded.values() if isinstance(encoded, dict) else encoded:
            yield from mentions(part, key)
