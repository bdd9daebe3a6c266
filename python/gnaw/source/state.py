"""All that a call can reach and change, saved so that it can be put back."""

import collections
import contextlib
import functools
import operator
import os
import random
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from gnaw import native
from gnaw.case import randomness, tensors
from gnaw.internals import dynamo, frames
from gnaw.run import spill
from gnaw.source import owners

ABSENT = object()
ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
ATOMS += (torch.dtype, torch.device, torch.layout, torch.memory_format, torch.Size)  # type: ignore[assignment]

# Using an object of one of these modules has effects outside the process, or in other threads.
_OUTSIDE = {"_io", "io", "socket", "_socket", "sqlite3", "mmap", "queue", "_queue", "_csv", "subprocess"}
_OUTSIDE |= {"multiprocessing", "concurrent", "asyncio", "tempfile"}
# Nothing inside these is the call's to change.
_CLOSED = ("logging", "threading", "torch._dynamo", "torch._inductor", "torch._functorch", "torch._ops")
_CLOSED += (
    "torch.fx.graph",
    "torch.fx.node",
    "torch._library",
    "torch.library",
    "gnaw.",
    "typing",
    "_pytest",
)  # type: ignore[assignment]


class Irreversible(BaseException):
    """The call does, or may do, something that cannot be undone. The argument says what."""


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """A block in which none of the program's modes and subclasses sees what gnaw does to tensors."""
    with torch._C.DisableTorchFunction(), frames.no_dispatch_modes(), torch.no_grad():
        yield


def is_closed(thing: Any) -> bool:
    kind = type(thing)
    return not issubclass(kind, torch.nn.Module) and str(kind.__module__).startswith(_CLOSED)


def is_array(thing: Any) -> bool:
    return "numpy" in sys.modules and issubclass(type(thing), sys.modules["numpy"].ndarray)


def own_dict(thing: Any) -> dict[str, Any]:
    """Its __dict__, without running any code of its class."""
    try:
        found = object.__getattribute__(thing, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return found if isinstance(found, dict) else {}


@functools.lru_cache(maxsize=4096)
def _slots_of(kind: type) -> list[Any]:
    declared = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    return [slot for names in declared for slot in names.values() if type(slot) is types.MemberDescriptorType]


def _read(get: Callable[..., Any], *args: Any) -> Any:
    try:
        return get(*args)
    except (AttributeError, ValueError):
        return ABSENT


def slots(thing: Any) -> dict[str, Any]:
    found = {slot.__name__: _read(slot.__get__, thing) for slot in _slots_of(type(thing))}
    return {name: held for name, held in found.items() if held is not ABSENT}


def content(cell: types.CellType) -> Any:
    return _read(getattr, cell, "cell_contents")


def names_in(code: types.CodeType) -> set[str]:
    """The globals and attributes that the code and its inner functions name."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*inner)


def has_storage(tensor: torch.Tensor) -> bool:
    return tensors.is_plain(tensor) and not tensor._is_zerotensor()


def as_bytes(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


@dataclass
class _Part:
    """One thing that can change: how to read it, how to set it, and how to tell that it has not changed."""

    owner: Any
    get: Callable[[], Any]
    put: Callable[[Any], Any]
    same: Callable[[Any, Any], bool] = operator.is_


def _same_items(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def _flat(items: Iterable[tuple[Any, Any]]) -> list[Any]:
    return [part for item in items for part in item]


def _dict_part(mapping: Any) -> _Part:
    kind: Any = collections.OrderedDict if isinstance(mapping, collections.OrderedDict) else dict

    def put(flat: list[Any]) -> None:
        kind.clear(mapping)
        for key, held in zip(flat[::2], flat[1::2], strict=True):
            kind.__setitem__(mapping, key, held)

    return _Part(mapping, lambda: _flat(kind.items(mapping)), put, _same_items)


def _items_part(items: Any, kind: Any) -> _Part:
    def put(old: list[Any]) -> None:
        kind.clear(items)
        (kind.update if kind is set else kind.extend)(items, old)

    return _Part(items, lambda: list(kind.__iter__(items)), put, _same_items)


def _class_part(kind: type) -> _Part:
    def put(flat: list[Any]) -> None:
        old = dict(zip(flat[::2], flat[1::2], strict=True))
        for name in vars(kind).keys() - old.keys():
            type.__delattr__(kind, name)
        for name, held in old.items():
            if vars(kind).get(name, ABSENT) is not held:
                type.__setattr__(kind, name, held)

    return _Part(kind, lambda: _flat(vars(kind).items()), put, _same_items)


def _slot_part(thing: Any, slot: Any) -> _Part:
    return _Part(
        thing,
        lambda: _read(slot.__get__, thing),
        lambda held: slot.__delete__(thing) if held is ABSENT else slot.__set__(thing, held),
    )


def _global_part(names: dict[str, Any], name: str) -> _Part:
    return _Part(
        names,
        lambda: names.get(name, ABSENT),
        lambda held: names.pop(name) if held is ABSENT else names.__setitem__(name, held),
    )


def _layout(tensor: torch.Tensor) -> tuple[Any, ...]:
    return (
        tensor.untyped_storage()._cdata,
        tensor.storage_offset(),
        tensor.shape,
        tensor.stride(),
        tensor.dtype,
    )


def _tensor_parts(tensor: torch.Tensor) -> Iterator[_Part]:
    def attribute(name: str, same: Callable[[Any, Any], bool] = operator.is_) -> _Part:
        return _Part(tensor, lambda: getattr(tensor, name), lambda held: setattr(tensor, name, held), same)

    def put_leaf(needs_grad: bool | None) -> None:
        # An update with a value that needs a gradient has given it a history. A view has that of its base.
        if needs_grad is not None and (tensor.is_leaf or not tensor._is_view()):
            (tensor if tensor.is_leaf else tensor.detach_()).requires_grad_(needs_grad)

    if has_storage(tensor):
        yield attribute("data", lambda a, b: _layout(a) == _layout(b))
    if not tensor.is_inference():
        yield _Part(
            tensor, lambda: tensor._version, functools.partial(frames.set_version, tensor), operator.eq
        )
    if tensor.is_leaf:
        yield _Part(tensor, lambda: tensor.requires_grad if tensor.is_leaf else None, put_leaf)
        yield _Part(tensor, lambda: tensor.grad if tensor.is_leaf else None, attribute("grad").put)
    if tensor.requires_grad:
        hooks = lambda: _flat((tensor._backward_hooks or {}).items())  # noqa: E731
        yield _Part(tensor, hooks, lambda old: _dict_part(tensor._backward_hooks).put(old), _same_items)


def _storage_part(storage: torch.UntypedStorage, folder: str) -> _Part:
    def get() -> torch.Tensor:
        whole = as_bytes(storage)
        large = whole.nbytes >= spill.LARGE
        return (
            spill.on_disk(len(whole), torch.uint8, folder).copy_(whole)
            if large
            else whole.to("cpu", copy=True)
        )

    def put(old: torch.Tensor) -> None:
        if storage.nbytes() != len(old):
            storage.resize_(len(old))
        as_bytes(storage).copy_(old)

    return _Part(storage, get, put, torch.equal)


def _set_environment(old: dict[str, str]) -> None:
    for name in os.environ.keys() - old.keys():
        del os.environ[name]
    os.environ.update(old)


def _generator_part(thing: Any) -> _Part | None:
    """For a source of random numbers."""
    numpy = sys.modules.get("numpy.random")
    if isinstance(thing, torch.Generator):
        return _Part(thing, thing.get_state, thing.set_state, torch.equal)
    if type(thing) is random.Random:
        return _Part(thing, thing.getstate, thing.setstate, operator.eq)
    if numpy and isinstance(thing, numpy.RandomState):
        return _Part(
            thing, thing.get_state, thing.set_state, lambda a, b: a[2:] == b[2:] and (a[1] == b[1]).all()
        )
    if numpy and isinstance(thing, numpy.Generator):
        bits = thing.bit_generator
        return _Part(
            thing, lambda: bits.state, lambda old: setattr(bits, "state", old), lambda a, b: str(a) == str(b)
        )
    return None


class Snapshot:
    """It holds the objects that it has seen, so it should not live longer than they would."""

    def __init__(self, roots: Any, folder: str) -> None:
        """Copies of large tensors go in `folder`."""
        self.folder = folder
        self.tensors: list[torch.Tensor] = []
        self.globals: dict[
            tuple[int, str], dict[str, Any]
        ] = {}  # by the id of the module's names, and a name
        self.copied: set[int] = set()  # storages, by their address
        self.uncopied: dict[int, torch.UntypedStorage] = {}
        self._parts: list[tuple[_Part, Any]] = []
        self._seen: dict[int, Any] = {}
        self._room = native.GNAW_STATE_BYTES
        numpy = sys.modules.get("numpy.random")
        self.generators = [*randomness.generators(), *([numpy.rand.__self__] if numpy else [])]
        self._keep(_Part(torch, torch.is_grad_enabled, torch._C._set_grad_enabled))
        self._keep(_Part(torch, torch.get_default_dtype, torch.set_default_dtype))
        self._keep(_Part(os, os.environ.copy, _set_environment, operator.eq))
        self.add([*self.generators, random.random.__self__, roots])  # type: ignore[attr-defined]

    def _keep(self, part: _Part) -> Any:
        self._parts.append((part, part.get()))
        return self._parts[-1][1]

    def add(self, waiting: list[Any]) -> None:
        """Raises Irreversible at something that cannot be saved."""
        with plain_torch():
            while waiting:
                thing = waiting.pop()
                if type(thing) in ATOMS or thing is ABSENT or id(thing) in self._seen:
                    continue
                self._seen[id(thing)] = thing
                if len(self._seen) > native.GNAW_STATE_OBJECTS:
                    raise Irreversible(f"it can reach over {native.GNAW_STATE_OBJECTS} objects")
                waiting += self._save(thing)

    def add_globals(self, names: dict[str, Any], code: types.CodeType) -> None:
        """The globals that the code names, and the attributes of modules that it may."""
        wanted, modules = sorted(names_in(code)), [names]
        for module in modules:
            for name in wanted:
                if (id(module), name) not in self.globals:
                    self.globals[id(module), name] = module
                    self.add([self._keep(_global_part(module, name))])
                inner = (
                    own_dict(module[name]) if issubclass(type(module.get(name)), types.ModuleType) else None
                )
                if inner and owners.of_globals(inner) != "platform" and not any(inner is m for m in modules):
                    modules.append(inner)

    def copy_storage(self, storage: torch.UntypedStorage) -> None:
        if storage._cdata not in self.copied:
            self.copied.add(storage._cdata)
            self.uncopied.pop(storage._cdata, None)
            with plain_torch():
                self._keep(_storage_part(storage, self.folder))

    def _save_tensor(self, tensor: torch.Tensor) -> list[Any]:
        if torch.nn.parameter.is_lazy(tensor):
            raise Irreversible("it has a lazy module")
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            raise Irreversible("it runs under a transform of torch.func")
        self.tensors.append(tensor)
        reached = [self._keep(part) for part in _tensor_parts(tensor)][has_storage(tensor) :]
        if tensor.layout == torch.sparse_coo:
            reached.append(tensor._values())
        if has_storage(tensor) and (storage := tensor.untyped_storage())._cdata not in self.copied:
            if storage.nbytes() <= max(self._room, native.GNAW_SMALL_STORAGE):
                self._room -= storage.nbytes()
                self.copy_storage(storage)
            else:
                self.uncopied[storage._cdata] = storage
        return [*reached, tensor._base, own_dict(tensor), frames.tangent_of(tensor)]

    def _save_array(self, array: Any) -> None:
        if not array.flags.writeable:
            return
        self._room -= array.nbytes
        if self._room < 0 and array.nbytes > native.GNAW_SMALL_STORAGE:
            raise Irreversible("it can reach a large NumPy array")
        self._keep(
            _Part(
                array,
                array.copy,
                functools.partial(array.__setitem__, ...),
                lambda a, b: a.tobytes() == b.tobytes(),
            )
        )

    def _save(self, thing: Any) -> list[Any]:
        """Returns what can be reached from it."""
        kind = type(thing)
        if issubclass(kind, torch.Tensor):
            return [*self._save_tensor(thing), kind]
        if issubclass(kind, type):
            owner = owners.of_class(thing)
            held = [] if owner == "platform" else [*self._keep(_class_part(thing)), *thing.__bases__]
            # A library's methods are many, and keep nothing of the program's.
            return held if owner == "user" else [part for part in held if not hasattr(type(part), "__get__")]
        if kind is types.FunctionType:
            inner = dynamo.uncompiled(thing)
            if inner is not thing or str(thing.__globals__.get("__name__")).startswith(_CLOSED):
                return [inner]
            return [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, vars(thing)]
        if kind is types.CellType:
            return [self._keep(_slot_part(thing, vars(kind)["cell_contents"]))]
        if kind in (types.MethodType, types.BuiltinMethodType, staticmethod, classmethod, property):
            return [getattr(thing, name, None) for name in ("__self__", "__func__", "fget", "fset")]
        if issubclass(kind, types.ModuleType) or is_closed(thing):
            return []
        if kind.__module__ == "contextlib" and hasattr(thing, "func"):
            return [thing.func]  # as a decorator, it makes a new generator for each call
        if generator := _generator_part(thing):
            self._keep(generator)
            return []
        if str(kind.__module__).partition(".")[0] in _OUTSIDE:
            raise Irreversible("it can reach an open file, a queue or a connection")
        if type(getattr(kind, "__next__", None)) is types.WrapperDescriptorType:
            raise Irreversible("it can reach an iterator")
        if is_array(thing):
            self._save_array(thing)
        reached = [kind, *(self._keep(_slot_part(thing, slot)) for slot in _slots_of(kind))]
        if kind.__dictoffset__ or own_dict(thing):
            reached.append(own_dict(thing))
        if issubclass(kind, dict):
            reached += self._keep(_dict_part(thing))
        for container in list, set, collections.deque, bytearray:
            reached += self._keep(_items_part(thing, container)) if issubclass(kind, container) else []
        for container in tuple, frozenset:
            reached += container.__iter__(thing) if issubclass(kind, container) else []
        return reached + ([thing.func, thing.args, thing.keywords] if kind is functools.partial else [])

    def _set(self, parts: Iterable[tuple[_Part, Any]]) -> list[tuple[_Part, Any]]:
        """Returns the parts that had to change, with what they held."""
        undone = []
        for part, wanted in parts:
            with torch._C.DisableTorchFunction():
                now = part.get()
                if not part.same(now, wanted):
                    undone.append((part, now))
                    part.put(wanted)
        return undone

    def restore(self) -> list[Any]:
        """Returns the objects that had changed."""
        with frames.no_dispatch_modes():
            return [part.owner for part, _ in self._set(self._parts)]

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        """A block in which all is as it was saved. After it, all is again as it is now."""
        with frames.no_dispatch_modes():
            later = self._set(self._parts)
        try:
            yield
        finally:
            self.restore()
            with frames.no_dispatch_modes():
                self._set(later)

    def can_rewind(self) -> bool:
        """Not if a tensor has got a history since, which would be lost, or has changed without a copy."""
        for part, old in self._parts:
            tensor = part.owner
            if issubclass(type(tensor), torch.Tensor) and type(old) in (bool, int):
                with torch._C.DisableTorchFunction():
                    now = part.get()
                    if now != old and (
                        now is None
                        or (has_storage(tensor) and tensor.untyped_storage()._cdata in self.uncopied)
                    ):
                        return False
        return True
