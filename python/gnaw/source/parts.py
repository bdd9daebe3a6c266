"""The things that a call can change, each with the way to read it and to put it back."""

import collections
import functools
import operator
import os
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from gnaw import native
from gnaw.internals import frames
from gnaw.run import spill
from gnaw.source.state import (
    ABSENT,
    as_bytes,
    has_storage,
    is_sparse,
    read,
)


@dataclass
class Part:
    """One thing that can change: how to read it, how to set it, and how to tell that it has not changed."""

    owner: Any
    get: Callable[[], Any]
    put: Callable[[Any], Any]
    same: Callable[[Any, Any], bool] = operator.is_
    peek: Callable[[], Any] | None = None  # for `same` alone, where `get` would make a copy


def _same_items(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def _flat(items: Iterable[tuple[Any, Any]]) -> list[Any]:
    return [part for item in items for part in item]


def dict_part(mapping: Any) -> Part:
    kind: Any = collections.OrderedDict if isinstance(mapping, collections.OrderedDict) else dict

    def put(flat: list[Any]) -> None:
        if not _same_items(list(kind.keys(mapping)), flat[::2]):
            kind.clear(mapping)  # not otherwise, since the caller may be looping over it
        for key, held in zip(flat[::2], flat[1::2], strict=True):
            kind.__setitem__(mapping, key, held)

    return Part(mapping, lambda: _flat(kind.items(mapping)), put, _same_items)


def items_part(items: Any, kind: Any) -> Part:
    def put(old: list[Any]) -> None:
        kind.clear(items)
        (kind.update if kind is set else kind.extend)(items, old)

    return Part(items, lambda: list(kind.__iter__(items)), put, _same_items)


def class_part(kind: type) -> Part:
    def put(flat: list[Any]) -> None:
        old = dict(zip(flat[::2], flat[1::2], strict=True))
        for name in vars(kind).keys() - old.keys():
            type.__delattr__(kind, name)
        for name, held in old.items():
            if vars(kind).get(name, ABSENT) is not held:
                type.__setattr__(kind, name, held)

    return Part(kind, lambda: _flat(vars(kind).items()), put, _same_items)


def slot_part(thing: Any, slot: Any) -> Part:
    return Part(
        thing,
        lambda: read(slot.__get__, thing),
        lambda held: slot.__delete__(thing) if held is ABSENT else slot.__set__(thing, held),
    )


def global_part(names: dict[str, Any], name: str) -> Part:
    return Part(
        (id(names), name),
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


def tensor_parts(tensor: torch.Tensor) -> Iterator[Part]:
    def attribute(name: str, same: Callable[[Any, Any], bool] = operator.is_) -> Part:
        return Part(tensor, lambda: getattr(tensor, name), lambda held: setattr(tensor, name, held), same)

    def put_sparse(old: tuple[int, torch.Tensor]) -> None:
        with torch.no_grad():
            (tensor if tensor.is_sparse else tensor.resize_as_sparse_(old[1])).copy_(old[1])

    def put_leaf(needs_grad: bool | None) -> None:
        # An update with a value that needs a gradient has given it a history. A view has that of its base.
        if needs_grad is not None and (tensor.is_leaf or not tensor._is_view()):
            (tensor if tensor.is_leaf else tensor.detach_()).requires_grad_(needs_grad)

    if has_storage(tensor):
        yield attribute("data", lambda a, b: _layout(a) == _layout(b))
    elif is_sparse(tensor) and not tensor.is_inference():
        yield Part(
            tensor, lambda: (tensor._version, tensor.detach().clone()), put_sparse, lambda a, b: a[0] == b[0]
        )
    if not tensor.is_inference():
        yield Part(
            tensor, lambda: tensor._version, functools.partial(frames.set_version, tensor), operator.eq
        )
    if tensor.is_leaf:
        yield Part(tensor, lambda: tensor.requires_grad if tensor.is_leaf else None, put_leaf)
        yield Part(tensor, lambda: tensor.grad if tensor.is_leaf else None, attribute("grad").put)
    if tensor.requires_grad:
        hooks = lambda: _flat((tensor._backward_hooks or {}).items())  # noqa: E731
        yield Part(tensor, hooks, lambda old: dict_part(tensor._backward_hooks).put(old), _same_items)


def storage_part(storage: torch.UntypedStorage, folder: str) -> Part:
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

    def same(now: torch.UntypedStorage, old: torch.Tensor) -> bool:
        on_host = now.cpu()
        return on_host.nbytes() == len(old) and native.gnaw_same_bytes(
            on_host.data_ptr(), old.data_ptr(), len(old)
        )

    return Part(storage, get, put, same, lambda: storage)


def set_environment(old: dict[str, str]) -> None:
    for name in os.environ.keys() - old.keys():
        del os.environ[name]
    os.environ.update(old)


def generator_part(thing: Any) -> Part | None:
    """For a source of random numbers."""
    numpy = sys.modules.get("numpy.random")
    if isinstance(thing, torch.Generator):
        return Part(thing, thing.get_state, thing.set_state, torch.equal)
    if type(thing) is random.Random:
        return Part(thing, thing.getstate, thing.setstate, operator.eq)
    if numpy and isinstance(thing, numpy.RandomState):
        return Part(
            thing, thing.get_state, thing.set_state, lambda a, b: a[2:] == b[2:] and (a[1] == b[1]).all()
        )
    if numpy and isinstance(thing, numpy.Generator):
        bits = thing.bit_generator
        return Part(
            thing, lambda: bits.state, lambda old: setattr(bits, "state", old), lambda a, b: str(a) == str(b)
        )
    return None
