"""All that a call can reach and change, saved so that it can be put back."""

import collections
import contextlib
import functools
import gc
import operator
import os
import random
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from gnaw import native
from gnaw.case import randomness
from gnaw.internals import dynamo, frames
from gnaw.source import owners
from gnaw.source.parts import (
    Part,
    class_part,
    dict_part,
    generator_part,
    global_part,
    items_part,
    set_environment,
    slot_part,
    storage_part,
    tensor_parts,
)
from gnaw.source.state import (
    ABSENT,
    ATOMS,
    Irreversible,
    has_storage,
    is_array,
    is_closed,
    is_closed_module,
    is_sparse,
    names_in,
    own_dict,
    plain_torch,
    slots_of,
)

# Using an object of one of these modules has effects outside the process, or in other threads.
_OUTSIDE = {"_io", "io", "socket", "_socket", "sqlite3", "mmap", "queue", "_queue", "_csv", "subprocess"}
_OUTSIDE |= {"multiprocessing", "concurrent", "asyncio", "tempfile"}


def _cached_by(function: Any) -> list[Any]:
    """The results that an lru_cache holds, without its own table, which is not to be put back."""
    held = gc.get_referents(function)
    table = next(part for part in reversed(held) if type(part) is dict and part is not vars(function))
    return [*table.values(), *(part for part in held if part is not table)]


class Snapshot:
    """It holds the objects that it has seen, so it should not live longer than they would."""

    def __init__(self, roots: Any, folder: str) -> None:
        """Copies of large tensors go in `folder`."""
        self.folder = folder
        self.tensors: list[torch.Tensor] = []
        self.with_history: list[torch.Tensor] = []  # those that were no leaves of autograd
        self.globals: dict[
            tuple[int, str], dict[str, Any]
        ] = {}  # by the id of the module's names, and a name
        self.viewed: set[int] = set()  # the storages of views that need no gradient
        self.copied: set[int] = set()  # storages, by their address
        self.uncopied: dict[int, torch.UntypedStorage] = {}
        self._parts: list[tuple[Part, Any]] = []
        self._modules: list[dict[str, Any]] = []
        self._seen: dict[int, Any] = {}
        self._room = native.GNAW_STATE_BYTES
        numpy = sys.modules.get("numpy.random")
        self.generators = [*randomness.generators(), *([numpy.rand.__self__] if numpy else [])]
        self._keep(Part(torch, torch.is_grad_enabled, torch._C._set_grad_enabled))
        self._keep(Part(torch, torch.get_default_dtype, torch.set_default_dtype))
        self._keep(Part(os, os.environ.copy, set_environment, operator.eq))
        self.add([*self.generators, random.random.__self__, roots])  # type: ignore[attr-defined]

    def _keep(self, part: Part) -> Any:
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
        wanted = sorted(names_in(code))
        # A function may import a module itself, or be given one.
        imported = (own_dict(sys.modules.get(name)) for name in wanted)
        modules = [
            names,
            *self._modules,
            *(module for module in imported if owners.of_globals(module) == "user"),
        ]
        for module in modules:
            for name in wanted:
                if (id(module), name) not in self.globals:
                    self.globals[id(module), name] = module
                    self.add([self._keep(global_part(module, name))])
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
                self._keep(storage_part(storage, self.folder))

    def _save_tensor(self, tensor: torch.Tensor) -> list[Any]:
        if torch.nn.parameter.is_lazy(tensor):
            raise Irreversible("it has a lazy module")
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            raise Irreversible("it runs under a transform of torch.func")
        self.tensors.append(tensor)
        self.with_history += [] if tensor.is_leaf else [tensor]
        reached = [self._keep(part) for part in tensor_parts(tensor)][
            has_storage(tensor) or is_sparse(tensor) :
        ]
        if tensor._is_view() and not tensor.requires_grad and has_storage(tensor):
            self.viewed.add(tensor.untyped_storage()._cdata)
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
            Part(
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
            held = [] if owner == "platform" else [*self._keep(class_part(thing)), *thing.__bases__]
            # A library's methods are many, and keep nothing of the program's.
            return held if owner == "user" else [part for part in held if not hasattr(type(part), "__get__")]
        if kind is types.FunctionType:
            inner = dynamo.uncompiled(thing)
            if inner is not thing or is_closed_module(thing.__globals__.get("__name__")):
                return [inner]
            for name in "__code__", "__defaults__":
                self._keep(
                    Part(
                        thing,
                        functools.partial(getattr, thing, name),
                        functools.partial(setattr, thing, name),
                    )
                )
            return [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, vars(thing)]
        if kind is types.CellType:
            return [self._keep(slot_part(thing, vars(kind)["cell_contents"]))]
        if kind in (types.MethodType, types.BuiltinMethodType, staticmethod, classmethod, property):
            return [getattr(thing, name, None) for name in ("__self__", "__func__", "fget", "fset")]
        if issubclass(kind, types.ModuleType) and owners.of_globals(own_dict(thing)) == "user":
            self._modules.append(own_dict(thing))
        if (
            kind.__name__ == "_lru_cache_wrapper"
            and owners.of_globals(getattr(thing.__wrapped__, "__globals__", {})) == "user"
        ):
            return _cached_by(thing)
        if issubclass(kind, types.ModuleType) or is_closed(thing):
            return []
        if kind.__module__ == "contextlib" and hasattr(thing, "func"):
            return [thing.func]  # as a decorator, it makes a new generator for each call
        if generator := generator_part(thing):
            self._keep(generator)
            return []
        if str(kind.__module__).partition(".")[0] in _OUTSIDE:
            raise Irreversible("it can reach an open file, a queue or a connection")
        if type(getattr(kind, "__next__", None)) is types.WrapperDescriptorType:
            raise Irreversible("it can reach an iterator")
        if is_array(thing):
            self._save_array(thing)
        reached = [kind, *(self._keep(slot_part(thing, slot)) for slot in slots_of(kind))]
        if kind.__dictoffset__ or own_dict(thing) or issubclass(kind, threading.local):
            reached.append(own_dict(thing))
        if issubclass(kind, dict):
            reached += self._keep(dict_part(thing))
        for container in list, set, collections.deque, bytearray:
            reached += self._keep(items_part(thing, container)) if issubclass(kind, container) else []
        if issubclass(kind, (tuple, frozenset)):
            reached += tuple.__iter__(thing) if issubclass(kind, tuple) else thing
        return reached + ([thing.func, thing.args, thing.keywords] if kind is functools.partial else [])

    def _set(self, parts: Iterable[tuple[Part, Any]]) -> list[tuple[Part, Any]]:
        """Returns the parts that had to change, with what they held."""
        undone = []
        with torch._C.DisableTorchFunction():
            for part, wanted in parts:
                if not part.same((part.peek or part.get)(), wanted):
                    undone.append((part, part.get()))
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
