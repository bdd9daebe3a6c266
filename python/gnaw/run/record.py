"""The eager run that src/graph/recording.h describes."""

import contextlib
import inspect
import os
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from gnaw import internals
from gnaw.case import Case, arguments, randomness, settings, tensors, to_fx, triton_kernels
from gnaw.internals import gpu
from gnaw.native import Json
from gnaw.run import observe, spill, wide


def _stored_tensors(*things: Any) -> list[torch.Tensor]:
    found = (thing for thing in tree_leaves(things) if isinstance(thing, torch.Tensor))
    return [tensor for tensor in found if tensors.is_plain(tensor) and not tensor._is_zerotensor()]


def _version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _signature(op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
    """[name] or [name, default] for each positional parameter of a public op, or None."""
    name = op["target"].rpartition(".")[2]
    if name.startswith("_") or not op["target"].startswith((".", "torch.")):
        return None
    with contextlib.suppress(AttributeError, RuntimeError, TypeError):
        if op["target"].startswith("torch.") and inspect.isfunction(function):
            named = [
                p
                for p in inspect.signature(function).parameters.values()
                if p.kind == p.POSITIONAL_OR_KEYWORD
            ]
            if named:
                return arguments.encode([[p.name] + [p.default] * (p.default is not p.empty) for p in named])
        overload = internals.find("torch._C:_jit_resolve_packet")(f"aten::{name}", *args, **kwargs)
        schema = getattr(getattr(torch.ops.aten, name), overload)._schema
        positional = [p for p in schema.arguments if not p.kwarg_only]
        return arguments.encode([[p.name] + [p.default_value] * p.has_default_value() for p in positional])
    return None


class _Enough(BaseException):
    """All that was asked for has been saved."""


class _Recorder:
    def __init__(self, case: Case, wanted: list[Json] | None, budget: int) -> None:
        self.store, self.budget = case.store, budget
        self.wanted = {(version["storage"], version["node"]) for version in wanted or []}
        self.ends_early = bool(wanted)
        self.values: list[Json] = []
        self.signatures: list[Any] = [None] * len(case.graph["inputs"])
        self.is_small = len(case.graph["ops"]) <= 16
        self.storages: list[list[Json]] = []
        self._numbers: dict[StorageWeakRef, int] = {}

    def _add_version(self, number: int, tensor: torch.Tensor, known: Json | None = None) -> None:
        storage, key = tensor.untyped_storage(), (number, len(self.values))
        version: Json = {"node": len(self.values), "bytes": storage.nbytes()}
        if known and "data" in known:
            version["data"] = known["data"]
        elif key in self.wanted or storage.nbytes() <= self.budget:
            self.budget -= storage.nbytes()
            version["data"] = tensors.put(storage, self.store)
        self.wanted.discard(key)
        self.storages[number].append(version)

    def _number(self, tensor: torch.Tensor, known: Json | None = None) -> int:
        number = self._numbers.setdefault(StorageWeakRef(tensor.untyped_storage()), len(self.storages))
        if number == len(self.storages):
            self.storages.append([])
            self._add_version(number, tensor, known)
        return number

    def _describe(self, thing: Any, known: Json | None = None) -> Json:
        if isinstance(thing, torch.Tensor) and tensors.is_plain(thing):
            place = {} if thing._is_zerotensor() else {"storage": self._number(thing, known)}
            return tensors.describe(thing) | place
        if isinstance(thing, (list, tuple)) and not all(isinstance(item, (int, float)) for item in thing):
            return {"items": [self._describe(item) for item in thing]}
        plain = (bool, int, float, complex, str, list, tuple, torch.dtype, torch.device)
        return {"scalar": arguments.encode(thing)} if thing is None or isinstance(thing, plain) else {}

    def add_input(self, given: Any, value: Json) -> Any:
        self.values.append(self._describe(given, value))
        return given

    def defer_input(self, load: Callable[[], Any], value: Json) -> to_fx.Deferred:
        """The input gets its place now, and its storage when it is loaded."""
        number, size = len(self.storages), os.path.getsize(os.path.join(self.store, value["data"]))
        self.storages.append([{"node": len(self.values), "data": value["data"], "bytes": size}])
        self.values.append({key: part for key, part in value.items() if key != "data"} | {"storage": number})

        def load_now() -> torch.Tensor:
            tensor = load()
            self._numbers[StorageWeakRef(tensor.untyped_storage())] = number
            return tensor

        return to_fx.Deferred(load_now)

    def __call__(self, op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        if self.ends_early and not self.wanted:
            raise _Enough
        before = [(tensor, _version(tensor)) for tensor in _stored_tensors(args, kwargs)]
        self.signatures.append(_signature(op, function, args, kwargs) if self.is_small else None)
        result = function(*args, **kwargs)
        if "_c10d_functional" in op["target"]:  # a collective fills its result in the background
            for tensor in _stored_tensors(result):
                torch.ops._c10d_functional.wait_tensor(tensor)
        if wide.leaves_unset(op["target"]):  # so that each recording gives the same cuts
            for tensor in _stored_tensors(result):
                tensor.untyped_storage().fill_(0)
        unseen = triton_kernels.is_launch(op)
        updated = {
            self._number(given): given for given, version in before if unseen or _version(given) != version
        }
        for number, tensor in updated.items():
            if self.storages[number][-1]["node"] != len(self.values):
                self._add_version(number, tensor)
        self.values.append(self._describe(result))
        return result


def record(case: Case, wanted: list[Json] | None, budget: int, deferred: Collection[int] = ()) -> Json:
    """Saves up to `budget` bytes of values as they come. With `wanted`, it saves those, and then stops."""
    recorder = _Recorder(case, wanted, budget)
    inputs = observe.load(case, deferred)
    observe.ask_for_gradients(case.graph, inputs)
    inputs = [
        (recorder.defer_input if index in deferred else recorder.add_input)(given, node["value"])
        for index, (given, node) in enumerate(zip(inputs, case.graph["inputs"], strict=True))
    ]
    # Tensors of inference mode would not tell that they were updated.
    modes = settings.modes(case.settings | {"inference": False})
    forgetting = spill.saving_for_backward(case.graph, lambda tensor: tensor.new_empty(0))
    with case.loans, contextlib.suppress(_Enough), randomness.seeded(), modes, forgetting:
        to_fx.run(case.graph, inputs, recorder)
    gpu.synchronize()
    return {"values": recorder.values, "storages": recorder.storages, "signatures": recorder.signatures}
