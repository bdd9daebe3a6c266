"""The witnesses of docs/judging.md: runs of a case in float64, plain and nudged."""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_map

from gnaw import native
from gnaw.case import Case, randomness, retrace, to_fx, triton_kernels
from gnaw.errors import CANNOT, GnawError
from gnaw.internals import gpu
from gnaw.native import Json
from gnaw.run import observe, spill, wide

_CASTS = {".float", ".half", ".bfloat16"}


@dataclass
class _UsualRun:
    """What an op does in the ordinary eager run."""

    takes: wide.Types
    gives: wide.Types
    random: bool


class _Survey:
    def __init__(self) -> None:
        self.ops: dict[int, _UsualRun] = {}
        # Whether it rounds floats to integers. As indices those could land out of range in another run.
        self.truncates = False
        self.is_continuous = True

    def __call__(self, op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        state, operands = randomness.state(), wide.tensors_in(args, kwargs)
        result = function(*args, **kwargs)
        results = wide.tensors_in(result)
        self.ops[id(op)] = _UsualRun(
            wide.types_of(operands), wide.types_of(results), randomness.state() != state
        )
        if operands and len(results) == 1 and results[0].dtype in (torch.int32, torch.int64):
            self.truncates |= operands[0].is_floating_point() and operands[0].shape == results[0].shape
        if any(tensor.is_floating_point() or tensor.is_complex() for tensor in operands):
            rounds = not all(tensor.is_floating_point() for tensor in results)
            self.is_continuous &= not rounds and native.gnaw_is_continuous(op["target"])
        self.is_continuous &= not wide.leaves_unset(op["target"])
        return result


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().new_empty(0).set_(tensor.untyped_storage())


class _InFloat64:
    def __init__(self, survey: _Survey, probe: int | None, on_cpu: bool) -> None:
        self.survey, self.probe, self.on_cpu = survey, probe, on_cpu

    def __call__(self, op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        target, usual = op["target"], self.survey.ops.get(id(op), _UsualRun([], [], False))
        if target.endswith("._enter_autocast"):
            return function(args[0] if args else kwargs["device_type"], None, False)
        if triton_kernels.is_launch(op):
            return self._launch(usual, function, args, kwargs)
        reinterprets = "view" in target and any(isinstance(arg, torch.dtype) for arg in args)
        if target in _CASTS:
            result = args[0].double()
        elif reinterprets or (usual.random and "higher_order" not in target):
            result = self._as_usual(usual, function, args, kwargs)
        else:
            try:
                result = wide.call(target, function, args, kwargs, usual.gives, self.probe)
            except Exception as error:
                if gpu.is_out_of_memory(error):
                    raise
                result = self._as_usual(usual, function, args, kwargs)
        if any(self._widen(tensor) is not tensor for tensor in wide.tensors_in(result)):
            result = tree_map(self._widen, result)
        wide.disturb(target, result, (args, kwargs), usual.gives, self.probe)
        return result

    def _widen(self, thing: Any) -> Any:
        return wide.widen(thing.cpu() if self.on_cpu and isinstance(thing, torch.Tensor) else thing)

    def _as_usual(self, usual: _UsualRun, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        operands = wide.tensors_in(args, kwargs)
        narrow = {id(tensor): tensor.to(*kind) for tensor, kind in zip(operands, usual.takes, strict=True)}
        versions = {key: tensor._version for key, tensor in narrow.items()}
        args, kwargs = tree_map(lambda thing: narrow.get(id(thing), thing), (args, kwargs))
        result = function(*args, **kwargs)
        for tensor in operands:
            copy = narrow[id(tensor)]
            if copy is not tensor and copy._version != versions[id(tensor)]:
                tensor.copy_(copy)
                result = tensor if result is copy else result
        return result

    def _launch(self, usual: _UsualRun, function: Callable[..., Any], args: list[Any], kwargs: Json) -> None:
        """A Triton kernel works out its own addresses, so it gets whole storages in their usual form."""
        wholes: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        views = {}
        for tensor, kind in zip(wide.tensors_in(args, kwargs), usual.takes, strict=True):
            key = tensor.untyped_storage()._cdata
            wholes[key] = wholes.get(key) or (_flat(tensor), _flat(tensor).to(*kind))
            views[id(tensor)] = wholes[key][1].as_strided(
                tensor.shape, tensor.stride(), tensor.storage_offset()
            )
        args, kwargs = tree_map(lambda thing: views.get(id(thing), thing), (args, kwargs))
        function(*args, **kwargs)
        for whole, narrow in wholes.values():
            after = narrow.to(whole)
            whole.copy_(whole.where(after == whole.to(narrow.dtype).to(whole.dtype), after))


def _widen_inputs(inputs: list[Any], folder: str) -> list[Any]:
    """Views of one storage stay so."""
    copies: dict[tuple[int, torch.dtype], torch.Tensor] = {}

    def widen(given: Any) -> Any:
        if isinstance(given, to_fx.Deferred):
            return to_fx.Deferred(lambda: wide.widen(given()))
        if not isinstance(given, torch.Tensor) or given.dtype == wide.dtype_for(given.dtype):
            return given
        if given.is_conj() or given.is_neg() or given._is_zerotensor():
            return wide.widen(given)
        storage, dtype = given.untyped_storage(), wide.dtype_for(given.dtype)
        key = storage._cdata, given.dtype
        if key not in copies:
            flat = given.new_empty(0).set_(storage)
            large = flat.is_cpu and flat.nbytes >= spill.LARGE
            copies[key] = spill.on_disk(len(flat), dtype, folder).copy_(flat) if large else flat.to(dtype)
        return copies[key].as_strided(given.shape, given.stride(), given.storage_offset()).detach()

    return [widen(given) for given in inputs]


def _with_inputs_on_cpu(case: Case) -> Case:
    inputs = [
        node | {"value": {key: part for key, part in node["value"].items() if key != "device"}}
        for node in case.graph["inputs"]
    ]
    return dataclasses.replace(case, json=case.json | {"graph": case.graph | {"inputs": inputs}})


def _fits_on_gpu(case: Case) -> bool:
    """The inputs in float64, and as much again for their gradients and for the values between them."""
    values = [node["value"] for node in case.graph["inputs"] if "device" in node["value"]]
    needed = 3 * 8 * sum(math.prod(value["shape"]) for value in values)
    return all(needed < gpu.free_bytes(index) for index in case.gpus)


def witnesses(case: Case, deferred: Collection[int], folder: str) -> Iterator[observe.Observation]:
    """Without end. Raises GnawError if there can be none, on the case's own device or on the CPU."""
    case = case.with_settings({key: setting for key, setting in case.settings.items() if key != "inference"})
    survey, probe, plain = _Survey(), None, None

    def run(on_cpu: bool) -> observe.Observation:
        wider = (_with_inputs_on_cpu(case) if on_cpu else case).with_settings(
            case.settings | {"autocast": {}}
        )
        inputs = _widen_inputs(observe.load(wider, deferred), folder)
        return observe.eagerly(wider, inputs, folder, _InFloat64(survey, probe, on_cpu))

    with retrace.errors_mean_cannot(
        "make the run in float64 that would tell a wrong result from rounding", "gnaw"
    ):
        observe.eagerly(case, observe.load(case, deferred), folder, survey)
        # On a GPU an index that is out of range would leave the whole process unable to use it.
        on_gpu = bool(case.gpus) and not survey.truncates and _fits_on_gpu(case)
        while True:
            try:
                witness = run(on_cpu=not on_gpu and bool(case.gpus))
            except Exception as error:
                if gpu.fault() or (isinstance(error, GnawError) and error.code == CANNOT):
                    raise
                if on_gpu:
                    on_gpu = False
                    continue
                if plain is None or gpu.is_out_of_memory(error):
                    raise
                witness = plain  # the nudge has made the graph's inputs unfit for one of its ops
            plain = plain or witness
            # The gradient of a continuous op may jump.
            witness.is_continuous = survey.is_continuous and not case.settings.get("backward")
            yield witness
            probe = 0 if probe is None else probe + 1
