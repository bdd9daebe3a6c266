"""The witnesses of docs/judging.md: runs of a case in float64, plain and nudged."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from gnaw import randomness, tensors, to_fx
from gnaw.case import Case
from gnaw.errors import CANNOT, GnawError
from gnaw.judge import observe, spill, wide
from gnaw.lib import Json

_CASTS = {".float", ".half", ".bfloat16"}


def _tensors_in(*things: Any) -> list[torch.Tensor]:
    return [thing for thing in tree_leaves(things) if isinstance(thing, torch.Tensor)]


@dataclass
class _Habit:
    """What an op does in the ordinary eager run."""

    takes: list[torch.dtype]
    gives: list[torch.dtype]
    random: bool


class _Survey(dict[int, _Habit]):
    def __call__(self, op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        state = randomness.state()
        result = function(*args, **kwargs)
        takes, gives = ([tensor.dtype for tensor in _tensors_in(part)] for part in ((args, kwargs), result))
        self[id(op)] = _Habit(takes, gives, randomness.state() != state)
        return result


class _InFloat64:
    def __init__(self, survey: _Survey, probe: int | None) -> None:
        self.survey, self.probe = survey, probe

    def __call__(self, op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        target, habit = op["target"], self.survey.get(id(op), _Habit([], [], False))
        if target.endswith("._enter_autocast"):
            return function(args[0] if args else kwargs["device_type"], None, False)
        reinterprets = "view" in target and any(isinstance(arg, torch.dtype) for arg in args)
        if target in _CASTS:
            result = args[0].double()
        elif reinterprets or (habit.random and "higher_order" not in target):
            result = self._as_usual(habit, function, args, kwargs)
        else:
            try:
                result = function(*tree_map(wide.widen, args), **tree_map(wide.widen, kwargs))
            except Exception:
                result = self._as_usual(habit, function, args, kwargs)
        if any(tensor.dtype != wide.dtype_for(tensor.dtype) for tensor in _tensors_in(result)):
            result = tree_map(wide.widen, result)
        self._disturb(target, habit, _tensors_in(result), _tensors_in(args, kwargs))
        return result

    def _as_usual(self, habit: _Habit, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        operands = _tensors_in(args, kwargs)
        narrow = {id(tensor): tensor.to(dtype) for tensor, dtype in zip(operands, habit.takes, strict=True)}
        versions = {key: tensor._version for key, tensor in narrow.items()}
        args, kwargs = tree_map(lambda thing: narrow.get(id(thing), thing), (args, kwargs))
        result = function(*args, **kwargs)
        for tensor in operands:
            copy = narrow[id(tensor)]
            if copy is not tensor and copy._version != versions[id(tensor)]:
                tensor.copy_(copy)
                result = tensor if result is copy else result
        return result

    def _disturb(self, target: str, habit: _Habit, results: list[Any], operands: list[Any]) -> None:
        old = {operand.untyped_storage()._cdata for operand in operands if tensors.is_plain(operand)}
        for result, dtype in zip(results, habit.gives, strict=False):
            if not tensors.is_plain(result) or result.untyped_storage()._cdata in old:
                continue
            inexact = dtype.is_floating_point or dtype.is_complex
            if wide.leaves_unset(target):
                result.data.fill_(0 if self.probe is None else torch.nan if inexact else self.probe % 2)
            elif self.probe is not None and inexact and not result._is_zerotensor():
                wide.nudge(result, dtype, self.probe)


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


def witnesses(case: Case, deferred: Collection[int], folder: str) -> Iterator[observe.Observation | None]:
    """Without end. None stands for a run that failed."""
    load = functools.partial(observe.load, case, deferred)
    plain = {key: setting for key, setting in case.settings.items() if key != "inference"}
    survey, probe = _Survey(), None
    observe.eagerly(Case(case.json | {"settings": plain}, case.store), load(), folder, survey)
    case = Case(case.json | {"settings": plain | {"autocast": {}}}, case.store)
    while True:
        try:
            witness = observe.eagerly(case, _widen_inputs(load(), folder), folder, _InFloat64(survey, probe))
        except Exception as error:
            if isinstance(error, GnawError) and error.code == CANNOT:
                raise
            witness = None
        yield witness
        probe = 0 if probe is None else probe + 1
