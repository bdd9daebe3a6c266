"""Having libgnaw compare two runs, and describing the first difference."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from gnaw import native
from gnaw.case import arguments, tensors
from gnaw.native import Json
from gnaw.run.observe import Observation, Place

_OUTCOMES = (None, "dtype", "shape", "values")
# How many elements around the worst one a report gets to show.
_SAMPLE = 256


def _comparable(thing: Any, like: Any) -> torch.Tensor | None:
    """A gradient that is absent is all zeros."""
    if isinstance(thing, (bool, int, float, complex)):
        return torch.tensor(thing, dtype=torch.float64 if isinstance(thing, float) else None, device="cpu")
    if thing is None and isinstance(like, torch.Tensor):
        return torch.zeros((), dtype=like.dtype, device="cpu").expand(like.shape)
    if not isinstance(thing, torch.Tensor) or thing.is_nested:
        return None
    thing = thing if thing.layout == torch.strided else thing.to_dense()
    return thing if tensors.is_plain(thing) else None


def _compare_one(
    actual: torch.Tensor, expected: torch.Tensor, others: Sequence[torch.Tensor], tolerance: Json
) -> Any:
    views = [tensors.view(tensor) for tensor in (actual, expected, *others)]
    array = (native.GnawTensor * len(others))(*views[2:])
    return native.gnaw_tensor_compare(
        views[0], views[1], array, len(others), native.GnawTolerance(**tolerance)
    )


def is_close(actual: Any, expected: Any, tolerance: Json) -> bool:
    """Whether it takes no witness to tell that they differ by rounding at most."""
    got, wanted = _comparable(actual, expected), _comparable(expected, actual)
    if got is None or wanted is None:
        return got is wanted
    return not tensors.overreaches(got) and not _compare_one(got, wanted, (), tolerance).outcome


def _sample(tensor: torch.Tensor, start: int) -> list[Any]:
    positions = torch.arange(start, min(start + _SAMPLE, tensor.numel()), device="cpu")
    picked = tensor[torch.unravel_index(positions, tensor.shape)] if tensor.dim() else tensor[None]
    return arguments.encode(picked.tolist())


def _describe(place: Place, actual: torch.Tensor, expected: torch.Tensor, found: Any) -> Json:
    described: Json = {"what": place.what, "path": list(place.path), "in": _OUTCOMES[found.outcome]}
    start = max(0, min(found.worst - _SAMPLE // 2, expected.numel() - _SAMPLE))
    for key, tensor in ("actual", actual), ("expected", expected):
        described[key] = {"dtype": tensors.dtype_name(tensor.dtype), "shape": list(tensor.shape)}
        if described["in"] == "values":
            described[key] |= {
                "worst": arguments.encode(getattr(found, key)),
                "sample": _sample(tensor, start),
            }
    if described["in"] == "values":
        described |= {"wrong": found.wrong, "worst": found.worst, "sample_start": start}
        described |= {"rtol": found.allowed.rtol, "atol": min(found.allowed.atol, 1e300)}
    return described


def first_difference(
    actual: Observation, expected: Observation, witnesses: Iterator[Observation], tolerance: Json
) -> Json | None:
    """Witnesses are run only while libgnaw wants more of them."""
    doubtful: dict[Place, tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]] = {}
    for place, wanted in expected.values.items():
        got = actual.values.get(place)
        if place.what != "gradient" and got is None:
            if place.what == "input" or wanted is None:
                continue
            return {"what": place.what, "path": list(place.path), "in": "presence"}
        if tensors.overreaches(got):
            return {"what": place.what, "path": list(place.path), "in": "storage"}
        got, wanted = _comparable(got, wanted), _comparable(wanted, got)
        if got is not None and wanted is not None:
            doubtful[place] = got, wanted, []
    is_continuous = False
    while True:
        for place, (got, wanted, others) in list(doubtful.items()):
            found = _compare_one(got, wanted, others, tolerance)
            if not found.outcome:
                del doubtful[place]
            elif found.final or (found.is_gross and is_continuous):
                return _describe(place, got, wanted, found)
        if not doubtful:
            return None
        witness = next(witnesses)
        for place, (_, wanted, others) in doubtful.items():
            other = _comparable(witness.values.get(place), wanted)
            others.append(wanted if other is None else other)
        is_continuous = witness.is_continuous
        del witness
