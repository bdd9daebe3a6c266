"""Lets a check use the program's own GPU tensors, when there is no memory for copies of the weights."""

import collections
import contextlib
import weakref
from collections.abc import Iterable
from typing import Any

import torch

from gnaw.case import tensors
from gnaw.native import Json


class Loans:
    """A storage is lent only if its hash still matches the saved one, so one that the graph has mutated is
    copied instead. When a `with` block ends, any lent storage that was changed is restored."""

    def __init__(self, store: str = "", values: Iterable[Json] = (), inputs: Iterable[Any] = ()) -> None:
        self._store = store
        self._offered = collections.defaultdict[tuple[str, str], list[weakref.ref[Any]]](list)
        self._lent: dict[int, tuple[torch.UntypedStorage, str]] = {}
        for value, given in zip(values, inputs, strict=True):
            if "device" in value and "data" in value:
                self._offered[value["data"], value["device"]].append(weakref.ref(given.untyped_storage()))

    def borrow(self, value: Json) -> torch.UntypedStorage | None:
        offered = self._offered.get((value["data"], value.get("device", "cpu")), [])
        for storage in [reference() for reference in offered]:
            # Reading a CUDA graph's output raises once a later replay has reused its memory.
            with contextlib.suppress(RuntimeError):
                if (
                    storage is not None
                    and id(storage) not in self._lent
                    and tensors.put(storage, None) == value["data"]
                ):
                    self._lent[id(storage)] = storage, value["data"]
                    return storage
        return None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: Any) -> None:
        lent, self._lent = self._lent, {}
        for storage, name in lent.values():
            if tensors.put(storage, None) != name:
                saved = tensors.map_storage(self._store, name)
                if storage.nbytes() != saved.nbytes():
                    storage.resize_(saved.nbytes())
                storage.copy_(saved)
