"""The first thing that a caller could see differ between two runs. libgnaw compares the numbers."""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from gnaw.case import tensors
from gnaw.native import Json
from gnaw.run import compare, wide
from gnaw.run.observe import Observation, Place
from gnaw.source import state
from gnaw.source.visible import Names, Visible

_ONLY = Place("output", (0,))


class OtherRounding(TorchDispatchMode):
    """Gives each op the result that it has in float64, nudged by its rounding error."""

    def __init__(self, probe: int) -> None:
        super().__init__()
        self.probe = probe

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        rounded = [t for t in wide.tensors_in(result) if t.is_floating_point() or t.is_complex()]
        aliases = op._schema.is_mutable or any(part.alias_info for part in op._schema.returns)
        if aliases or not rounded or op.namespace != "aten" or torch.Tag.nondeterministic_seeded in op.tags:
            return result
        target = f"torch.ops.{op}"
        try:
            # Copies, since batch norm updates operands that its schema calls constant.
            copies, named = tree_map(
                lambda x: x.clone() if isinstance(x, torch.Tensor) else x, (args, kwargs or {})
            )
            wider = wide.call(target, op, copies, named, wide.types_of(result), self.probe)
        except (RuntimeError, TypeError):
            return result
        wide.disturb(target, wider, (), wide.types_of(result), self.probe)
        operands = {t.untyped_storage()._cdata for t in wide.tensors_in(args) if state.has_storage(t)}
        for narrow, moved in zip(wide.tensors_in(result), wide.tensors_in(wider), strict=False):
            is_new = state.has_storage(narrow) and narrow.untyped_storage()._cdata not in operands
            if is_new and narrow.shape == moved.shape and any(narrow is t for t in rounded):
                narrow.copy_(moved)
        return result


def _numbers(part: Any) -> Observation | None:
    """A Python float may have come from a float32 tensor, so it is allowed as much."""
    if type(part) in (float, complex):
        exact = torch.tensor(
            part, dtype=torch.float64 if type(part) is float else torch.complex128, device="cpu"
        )
        narrow = exact.to(torch.float32 if type(part) is float else torch.complex64)
        part = narrow if narrow.isfinite() else exact
    return Observation({_ONLY: part}) if isinstance(part, torch.Tensor) else None


def _show(part: Any) -> str:
    if isinstance(part, torch.Tensor):
        return f"{tensors.dtype_name(part.dtype)}{list(part.shape)}"
    return part[:200] if isinstance(part, str) else repr(part)[:200]


def _unequal(expression: str, actual: Any, expected: Any, aspect: str = "equality") -> Json:
    shown = {"actual": {"repr": _show(actual)}, "expected": {"repr": _show(expected)}}
    return {"what": "output", "path": [0], "in": aspect, "expression": expression} | shown


class Judge:
    """Holds the run in eager mode, and makes the other runs that a difference calls for.

    `repeat` gives a second run in eager mode: what differs in that is not judged. `round_otherwise` gives
    one under a mode. Without them, any difference counts.
    """

    def __init__(
        self,
        expected: Visible,
        tolerance: Json,
        repeat: Callable[[], Visible] | None = None,
        round_otherwise: Callable[[OtherRounding], Visible] | None = None,
    ) -> None:
        self.expected, self.tolerance = expected, tolerance
        self._repeat, self._round_otherwise = repeat, round_otherwise
        self._repeated: Visible | None = None
        self._witnesses: list[Visible] = []

    def repeated(self) -> Visible:
        self._repeated = self._repeated or (self._repeat() if self._repeat else self.expected)
        return self._repeated

    def _witness_parts(self, place: str) -> Iterator[Any]:
        for probe in itertools.count():
            if probe == len(self._witnesses):
                self._witnesses.append(
                    self._round_otherwise(OtherRounding(probe)) if self._round_otherwise else self.expected
                )
            yield self._witnesses[probe].parts.get(place, self.expected.parts[place])

    def _compare(self, place: str, part: Any, witnesses: Iterator[Any]) -> Json | None:
        wanted = self.expected.parts[place]
        got, expected = _numbers(part), _numbers(wanted)
        if got and expected:
            others = (_numbers(witness) or expected for witness in witnesses)
            found = compare.first_difference(got, expected, others, self.tolerance)
            return found and found | {"expression": place}
        if (
            not got
            and not expected
            and (
                part == wanted or any(w != wanted for w in itertools.islice(witnesses, 2) if not _numbers(w))
            )
        ):
            return None
        if isinstance(part, Names) and isinstance(wanted, Names):
            name = min(part.names ^ wanted.names)
            return _unequal(f"hasattr({part.place}, {name!r})", name in part.names, name in wanted.names)
        return _unequal(place, part, wanted)

    def _differs(self, place: str, other: Visible) -> bool:
        wanted = self.expected.parts[place]
        return bool(self._compare(place, other.parts.get(place, False), itertools.repeat(wanted)))

    def _is_there(self, place: str, other: Visible) -> bool:
        """Of the parts that say that two places hold one object, only the true ones are noted."""
        first, is_identity, _ = place.partition(" is ")
        return place in other.parts or (bool(is_identity) and f"type({first}).__name__" in other.parts)

    def values(self, actual: Visible, only: str = "") -> Json | None:
        """Of the places that match the pattern `only`."""
        for place in filter(re.compile(only).search, self.expected.parts):
            if not self._is_there(place, actual) or not self._differs(place, actual):
                continue
            if place not in self.repeated().parts or self._differs(place, self.repeated()):
                continue
            if found := self._compare(place, actual.parts.get(place, False), self._witness_parts(place)):
                return found
        return None

    def aliasing(self, actual: Visible) -> Json | None:
        """A pair of tensors that overlap in one run, and do not even share a storage in the other."""
        for pair in [*self.expected.shared, *actual.shared]:
            got, wanted = actual.shared.get(pair), self.expected.shared.get(pair)
            are_there = all(place in run.strides for place in pair for run in (actual, self.expected))
            if {got, wanted} == {True, None} and are_there and self.repeated().shared.get(pair) == wanted:
                test = " == ".join(f"{place}.untyped_storage().data_ptr()" for place in pair)
                return _unequal(test, bool(got), bool(wanted), "aliasing")
        return None

    def strides(self, actual: Visible) -> Json | None:
        for place, wanted in self.expected.strides.items():
            if (got := actual.strides.get(place, wanted)) != wanted:
                return _unequal(f"{place}.stride()", got, wanted, "strides")
        return None
