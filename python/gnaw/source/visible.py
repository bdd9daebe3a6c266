"""All that a caller can see after a call, by the Python expression that gives each part."""

import collections
import enum
import functools
import itertools
import re
import types
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from gnaw.case import tensors
from gnaw.internals import frames
from gnaw.run import spill
from gnaw.source import owners, state

# What Dynamo leaves on objects, and the flag that it sets in an optimizer.
_COMPILERS_OWN = re.compile(
    r"_(torch)?dynamo|_has_dynamo|_is_torch_compile|__|_compiled_call_impl$|capturable$"
)
MODULE_PARTS = ("_parameters", "_buffers", "_modules")
_MAX_DEPTH = 60
# With the attributes that hold their state.
_CALLABLES: dict[type, tuple[str, ...]] = {
    types.FunctionType: ("__defaults__", "__kwdefaults__"),
    types.MethodType: ("__self__", "__func__"),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
}


def is_compilers_own(name: str) -> bool:
    return bool(_COMPILERS_OWN.match(name))


def attributes(thing: Any) -> dict[str, Any]:
    """With a module's parameters, buffers and submodules among them."""
    own = state.own_dict(thing) | state.slots(thing)
    if issubclass(type(thing), torch.nn.Module):
        own = {name: held for part in MODULE_PARTS for name, held in own.pop(part, {}).items()} | own
    return {
        name: held for name, held in own.items() if isinstance(name, str) and not _COMPILERS_OWN.match(name)
    }


def attribute_of(place: str, name: str) -> str:
    return f"{place}.{name}" if name.isidentifier() else f"getattr({place}, {name!r})"


@dataclass(frozen=True)
class Names:
    """Which attributes the object at a place has."""

    place: str
    names: frozenset[str]


@dataclass
class Visible:
    """A part is a tensor on the CPU, to be compared with a tolerance, or else something to be equal."""

    parts: dict[str, Any] = field(default_factory=dict)
    strides: dict[str, tuple[int, ...]] = field(default_factory=dict)
    shared: dict[tuple[str, str], bool] = field(
        default_factory=dict
    )  # of tensors in one storage: do they overlap?
    error: BaseException | None = None  # what the call raised


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether a write to one shows in the other."""
    if a.itemsize != b.itemsize or a.untyped_storage().nbytes() > 1 << 26:
        return a.data_ptr() == b.data_ptr()
    marks = torch.zeros(a.untyped_storage().nbytes() // a.itemsize, dtype=torch.bool, device="cpu")
    marks.as_strided(a.shape, a.stride(), a.storage_offset()).fill_(True)
    return bool(marks.as_strided(b.shape, b.stride(), b.storage_offset()).any())


def _held_by_code(place: str, thing: Any) -> Iterator[tuple[str, Any]]:
    """The state of a function or a class."""
    if isinstance(thing, type):
        for name, held in vars(thing).items() if owners.of_class(thing) == "user" else ():
            if type(held) in _CALLABLES:
                yield f"vars({place})[{name!r}]", held
            elif is_data(held) and not name.startswith(("__", "_abc")):
                yield attribute_of(place, name), held
        bases = enumerate(thing.__bases__) if owners.of_class(thing) == "user" else ()
        yield from ((f"{place}.__bases__[{index}]", base) for index, base in bases)
    elif type(thing) is not types.FunctionType:
        yield from ((f"{place}.{name}", getattr(thing, name)) for name in _CALLABLES[type(thing)])
    elif owners.of_globals(thing.__globals__) == "user":
        for index, cell in enumerate(thing.__closure__ or ()):
            yield f"{place}.__closure__[{index}].cell_contents", state.content(cell)
        yield from ((attribute_of(place, name), held) for name, held in attributes(thing).items())
        yield from (
            (f"{place}.{name}", getattr(thing, name))
            for name in _CALLABLES[type(thing)]
            if getattr(thing, name)
        )
    elif "__wrapped__" in vars(thing):
        yield f"{place}.__wrapped__", vars(thing)["__wrapped__"]


class Observer:
    def __init__(self, folder: str, unchanged: Collection[int] = (), reads_values: bool = True) -> None:
        """The storages in `unchanged` are not read."""
        self.folder, self.unchanged, self.reads_values = folder, unchanged, reads_values
        self.seen = Visible()
        self.tensors: dict[str, torch.Tensor] = {}
        self._places: dict[int, tuple[str, Any]] = {}
        self._with_grad = torch.is_grad_enabled()

    def add(self, roots: dict[str, Any]) -> None:
        with state.plain_torch():
            for place, thing in roots.items():
                self._visit(place, thing, 0)

    def finish(self) -> Visible:
        by_storage = collections.defaultdict(list)
        with state.plain_torch():
            for place, tensor in self.tensors.items():
                if state.has_storage(tensor) and tensor.numel() and not tensors.overreaches(tensor):
                    by_storage[tensor.untyped_storage()._cdata].append(place)
            for places in by_storage.values():
                for a, b in itertools.combinations(places[:4] + places[4:][-8:], 2):
                    self.seen.shared[a, b] = _overlap(self.tensors[a], self.tensors[b])
        return self.seen

    def _visit(self, place: str, thing: Any, depth: int) -> None:
        for inner, held in self._describe(place, thing) if depth < _MAX_DEPTH else ():
            self._visit(inner, held, depth + 1)

    def _describe_tensor(self, place: str, tensor: torch.Tensor) -> Iterator[tuple[str, Any]]:
        parts = self.seen.parts
        self.tensors[place] = tensor
        if not self.reads_values:
            return
        if self._with_grad:
            parts[f"{place}.requires_grad"] = tensor.requires_grad
        if tensor.is_leaf and tensor.requires_grad:
            yield f"{place}.grad", tensor.grad
        if frames.is_in_dual_level():
            yield f"torch.autograd.forward_ad.unpack_dual({place}).tangent", frames.tangent_of(tensor)
        if tensors.is_plain(tensor):
            self.seen.strides[place] = tuple(
                step * (size > 1) for size, step in zip(tensor.shape, tensor.stride(), strict=True)
            )
            if tensors.overreaches(tensor):
                parts[place] = "a view that reaches past its storage"
            elif tensor._is_zerotensor() or tensor.untyped_storage()._cdata not in self.unchanged:
                plain = tensor.detach().as_subclass(torch.Tensor)
                large = plain.nbytes >= spill.LARGE
                copy = (
                    spill.on_disk(plain.numel(), plain.dtype, self.folder).view(plain.shape)
                    if large
                    else None
                )
                parts[place] = plain.to("cpu", copy=True) if copy is None else copy.copy_(plain)
        elif tensor.is_sparse or tensor.is_sparse_csr:
            parts[f"{place}.to_dense()"] = tensor.detach().to_dense().cpu()
        for name, held in attributes(tensor).items():
            if not name.startswith("_") or isinstance(held, torch.Tensor):
                yield f"{place}.{name}", held

    def _describe(self, place: str, thing: Any) -> Iterator[tuple[str, Any]]:
        """Notes what the thing itself is, and gives what it holds."""
        kind, parts = type(thing), self.seen.parts
        if kind.__module__ == "numpy" and hasattr(thing, "dtype") and thing.dtype.kind in "biufc":
            # Dynamo gives an array without axes for a NumPy scalar.
            parts[f"torch.as_tensor({place})"] = torch.tensor(thing.reshape(-1).copy(), device="cpu").view(
                thing.shape
            )
            parts[f"type({place}).__module__"] = "numpy"
            return
        parts[f"type({place}).__name__"] = kind.__name__
        parts[f"type({place}).__module__"] = kind.__module__
        if kind in (float, complex):
            parts[place] = thing
        elif kind in state.ATOMS or issubclass(kind, enum.Enum):
            parts[f"repr({place})"] = repr(thing)
        elif issubclass(kind, torch.Tensor):
            yield from self._describe_tensor(place, thing)
        elif issubclass(kind, tuple):
            yield from self._describe_holder(place, thing)
        elif id(thing) in self._places:
            parts[f"{place} is {self._places[id(thing)][0]}"] = True
        else:
            self._places[id(thing)] = place, thing
            yield from self._describe_holder(place, thing)

    def _describe_holder(self, place: str, thing: Any) -> Iterator[tuple[str, Any]]:
        kind, parts = type(thing), self.seen.parts
        if kind in _CALLABLES or issubclass(kind, type):
            yield from _held_by_code(place, thing)
            return
        if issubclass(kind, types.ModuleType) or state.is_closed(thing):
            return
        for sequence in list, tuple, collections.deque:
            if issubclass(kind, sequence):
                parts[f"len({place})"] = sequence.__len__(thing)
                yield from (
                    (f"{place}[{index}]", item) for index, item in enumerate(sequence.__iter__(thing))
                )
        if issubclass(kind, (set, frozenset)):
            parts[f"len({place})"] = len(thing)
            if all(type(item) in state.ATOMS for item in thing):
                parts[f"sorted(map(repr, {place}))"] = sorted(map(repr, thing))
        if issubclass(kind, dict):
            items = list(
                (collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict).items(thing)
            )
            is_plain = all(type(key) in (str, int, bool) for key, _ in items)
            parts[f"list({place})" if is_plain else f"len({place})"] = (
                [key for key, _ in items] if is_plain else len(items)
            )
            for index, (key, held) in enumerate(items):
                if key is not None and not (isinstance(key, str) and _COMPILERS_OWN.match(key)):
                    yield f"{place}[{key!r}]" if is_plain else f"list({place}.values())[{index}]", held
        if issubclass(kind, BaseException):
            yield f"{place}.args", thing.args
        own = attributes(thing)
        parts[f"vars({place})"] = Names(place, frozenset(own))
        # An empty table of hooks is not worth a place, and every module has a dozen.
        yield from ((attribute_of(place, name), held) for name, held in own.items() if "_hooks" not in name)
        if owners.of_class(kind) == "user":
            yield f"type({place})", kind


def is_data(thing: Any) -> bool:
    """Whether it is a value that a program may change, rather than a function, a class or a module."""
    kind = type(thing)
    if issubclass(kind, (type, types.ModuleType)) or hasattr(kind, "__get__") or state.is_closed(thing):
        return False
    return kind not in (types.BuiltinFunctionType, types.MethodType)
