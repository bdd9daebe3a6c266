"""Running a module on XLA by the harness of its repro, and judging the results."""

import functools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy

from gnaw import mlir, native
from gnaw.errors import GnawError
from gnaw.modules import arrays, rewriting
from gnaw.native import Json

_SAMPLE = 256  # how many elements around the worst one a report gets to show


@dataclass(frozen=True)
class Module:
    json: Json  # of its case
    store: str

    @property
    def graph(self) -> Json:
        return self.json["graph"]

    def with_graph(self, graph: Json) -> "Module":
        return Module(self.json | {"graph": graph}, self.store)

    def _printed(self, function: Any) -> str:
        text = json.dumps(self.json)
        pointer = native.gnaw_case_parse(text, len(text), self.store)
        try:
            return function(pointer)
        finally:
            native.gnaw_case_unref(pointer)

    @functools.cached_property
    def parsed(self) -> Any:
        return mlir.parse(self._printed(native.gnaw_module_text), "it is not valid StableHLO")

    @property
    def static(self) -> bytes:
        """With the sizes of its inputs, as XLA needs it."""
        return mlir.refine(
            mlir.bytecode(self.parsed), tuple(tuple(node["value"]["shape"]) for node in self.graph["inputs"])
        )

    @functools.cached_property
    def harness(self) -> Json:
        names: Json = {"INPUTS": Path(self.store)}
        exec(compile(self._printed(native.gnaw_module_harness_text), "<harness>", "exec"), names)
        return names

    def unoptimised(self, other: "Module | None" = None) -> Any:
        """A function from inputs to results, for this module or for another form of it."""
        executable = self.harness["build"]((other or self).static, **self.harness["UNOPTIMISED"])
        return functools.partial(self.harness["call"], executable)


def _witnesses(module: Module) -> Iterator[list[Any]]:
    """A run in float64, and then runs whose inputs are nudged by their rounding error."""
    wide = module.with_graph(rewriting.widened(module.graph))
    try:
        run = module.unoptimised(wide)
    except (GnawError, RuntimeError) as error:
        raise GnawError(
            f"its results differ, but it cannot run in float64 to tell that from rounding; "
            f"give --rtol or --atol ({error})"
        ) from None
    for probe in range(-1, native.GNAW_PROBES):
        inputs = []
        for given, node in zip(module.harness["inputs"], wide.graph["inputs"], strict=True):
            inputs.append(given.astype(node["value"]["dtype"]))
            if probe >= 0 and inputs[-1].dtype == numpy.float64:
                # The nudge leaves alone a number that the narrow type holds exactly.
                inputs[-1] *= numpy.where(inputs[-1] == inputs[-1].round(), 1, 1 + 2.0**-50)
                native.gnaw_tensor_nudge(
                    inputs[-1].ctypes.data, given.size, native.gnaw_dtype_find(given.dtype.name), 1, probe
                )
        yield run(inputs)


def _encode(number: Any) -> Any:
    if isinstance(number, complex):
        return {"complex": [_encode(number.real), _encode(number.imag)]}
    if isinstance(number, float) and not math.isfinite(number):
        return {"float": str(number)}
    return {"int": str(number)} if isinstance(number, int) and number >= 2**63 else number


def _describe(position: int, actual: Any, expected: Any, found: Any) -> Json:
    start = max(0, min(found.worst - _SAMPLE // 2, expected.size - _SAMPLE))
    described = {"what": "output", "path": [position], "in": "values", "unoptimised": True}
    for key, array in ("actual", actual), ("expected", expected):
        sample = list(map(_encode, array.reshape(-1)[start : start + _SAMPLE].tolist()))
        described[key] = {
            "dtype": array.dtype.name,
            "shape": list(array.shape),
            "worst": _encode(getattr(found, key)),
            "sample": sample,
        }
    allowed = {"rtol": found.allowed.rtol, "atol": min(found.allowed.atol, 1e300)}
    return described | {"wrong": found.wrong, "worst": found.worst, "sample_start": start} | allowed


def first_difference(module: Module, actual: list[Any], tolerance: Json) -> Json | None:
    expected = module.unoptimised()(module.harness["inputs"])
    doubtful = [position for position, array in enumerate(actual) if native.gnaw_dtype_find(array.dtype.name)]
    witnesses, runs = list[list[Any]](), _witnesses(module)
    while True:
        for position in list(doubtful):
            views = [arrays.view(results[position]) for results in (actual, expected, *witnesses)]
            others = (native.GnawTensor * len(witnesses))(*views[2:])
            found = native.gnaw_tensor_compare(
                *views[:2], others, len(witnesses), native.GnawTolerance(**tolerance)
            )
            if not found.outcome:
                doubtful.remove(position)
            elif found.final:
                return _describe(position, actual[position], expected[position], found)
        if not doubtful:
            return None
        witnesses.append(next(runs))
