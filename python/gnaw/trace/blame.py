"""Compares each kernel's outputs with the result of running the same ops eagerly on the same inputs.

Later checks start from the kernel's output, not eager mode's, so rounding errors do not accumulate.
"""

import ctypes
import functools
import json
import threading
import uuid
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch._inductor import scheduler
from torch._inductor.virtualized import V
from torch._prims_common import clone_preserve_strides

from gnaw import native
from gnaw.case import tensors
from gnaw.internals import around, gpu, inductor
from gnaw.native import Json
from gnaw.trace import claims, eager, hooks, lineage, runtime, sites, wrappers
from gnaw.trace.eager import Unknown
from gnaw.trace.plan import Output, Plan, Planner, Step


def _difference(actual: torch.Tensor, expected: torch.Tensor, witnesses: list[torch.Tensor]) -> Json | None:
    views = [tensors.view(tensor) for tensor in (actual, expected, *witnesses)]
    array = (native.GnawTensor * len(witnesses))(*views[2:])
    text = native.gnaw_difference_text(views[0], views[1], array, len(witnesses), _Call.tolerance)
    return json.loads(text) if text else None


class _Call:
    """One call of a compiled graph."""

    tolerance: Any = None

    def __init__(self, plan: Plan, given: Sequence[Any]) -> None:
        self.plan = plan
        self.sizes: dict[sympy.Symbol, int] = {}
        self.launches: dict[int, int] = {}  # by step
        self.bind(plan.symbols, given)
        self.known: eager.Values = {}
        for (name, op), value in zip(plan.inputs.items(), given, strict=False):
            if value is not None and op in plan.last_read:
                self.known[op] = clone_preserve_strides(value) if name in plan.overwritten else value

    def bind(self, symbols: list[list[Any]], given: Sequence[Any]) -> None:
        for shape, value in zip(symbols, given, strict=True):
            sizes = value.shape if isinstance(value, torch.Tensor) else [value]
            for symbol, size in zip(shape, sizes, strict=False):
                if isinstance(symbol, sympy.Symbol) and size is not None:
                    self.sizes.setdefault(symbol, size)

    def evaluate(self, size: Any) -> int:
        number = sympy.sympify(size).xreplace({s: sympy.Integer(n) for s, n in self.sizes.items()})
        if number.free_symbols:
            raise Unknown(f"the size {size} is not known")
        return int(number)

    def actual(self, output: Output, given: Sequence[Any]) -> torch.Tensor | Unknown:
        tensor = given[output.position]
        if not output.claim:
            return Unknown("it holds no op's whole result")
        if not runtime.is_readable(tensor):
            return Unknown("it is not a plain tensor")
        if not output.claim.view:
            return tensor
        shape, stride, offset = output.claim.view
        try:
            shape, stride = [*map(self.evaluate, shape)], [*map(self.evaluate, stride)]
            return tensor.as_strided(shape, stride, tensor.storage_offset() + self.evaluate(offset))
        except Unknown as reason:
            return reason

    def check(self, step: Step, actuals: list[Any], values: eager.Values) -> list[Json]:
        @functools.cache
        def witness(index: int) -> eager.Values:
            return eager.witness(step.to_run, values, self.evaluate, index - 1 if index else None)

        checks, right = [], set(step.reads)
        for output, actual in zip(step.outputs, actuals, strict=True):
            check: Json = {"tensor": output.name}
            checks.append(check)
            if not output.claim or isinstance(actual, Unknown):
                check["unknown"] = str(actual)
                continue
            op, expected = output.claim.op, values[output.claim.op]
            if not runtime.is_readable(expected) or (expected.shape, expected.dtype) != (
                actual.shape,
                actual.dtype,
            ):
                check["unknown"] = (
                    str(expected) if isinstance(expected, Unknown) else "its op gives another type"
                )
                continue
            witnesses: list[torch.Tensor] = []
            difference = _difference(actual, expected, witnesses)
            while difference and "open" in difference:
                wide = witness(len(witnesses))[op]
                if isinstance(wide, Unknown) and gpu.is_out_of_memory(str(wide)):
                    check["unknown"], difference = "there is no memory for its run in float64", None
                    break
                witnesses.append(wide if runtime.is_readable(wide) else expected)
                difference = _difference(actual, expected, witnesses)
            if difference:
                ops = sites.describe_ops(eager.ancestry([op], right)[0])
                suspects = sorted(self.launches[s] for s in output.suspects if s in self.launches)
                check |= {"difference": difference, "ops": ops, "suspects": suspects}
            elif "unknown" not in check:
                right.add(op)
        return checks

    def step(self, number: int, launch: int | None, given: Sequence[Any]) -> list[Json]:
        step = self.plan.steps[number]
        self.bind(step.symbols, given)
        actuals = [self.actual(output, given) for output in step.outputs]
        checks, values = [], {}
        if launch:
            self.launches[number] = native.gnaw_launch_number(launch)
            missing = Unknown("one of its inputs cannot be read")
            values = eager.run(
                step.to_run, {op: self.known.get(op, missing) for op in step.reads}, self.evaluate
            )
            checks = self.check(step, actuals, values)
        for output, actual in zip(step.outputs, actuals, strict=True):
            if output.claim and output.claim.op not in step.reads:
                self.known[output.claim.op] = _kept(actual, values.get(output.claim.op))
        self.known = {op: value for op, value in self.known.items() if self.plan.last_read[op] > number}
        return checks


def _kept(actual: torch.Tensor | Unknown, expected: Any) -> Any:
    """A copy of the compiled code's value in eager mode's layout, on which ops such as as_strided depend."""
    if not isinstance(actual, torch.Tensor):
        return actual if expected is None else expected
    if not isinstance(expected, torch.Tensor) or (expected.shape, expected.dtype) != (
        actual.shape,
        actual.dtype,
    ):
        return actual.clone()
    is_dense = expected.permute(expected.dim_order()).is_contiguous()
    if expected.untyped_storage().nbytes() != expected.nbytes or not is_dense:
        return expected
    return torch.empty_like(expected).copy_(actual)


_plans: dict[str, Plan] = {}
_calls: dict[tuple[str, int], _Call] = {}  # by graph and thread


def observe(launch: int | None, key: str, given: Sequence[Any]) -> None:
    """Handles a hook's call, and ends the launch. `key` is "graph" on entry, or "graph:step" at a launch."""
    graph, _, step = key.partition(":")
    checks = None
    if graph in _plans and not gpu.is_capturing():  # no plan if another process built the package
        with torch.no_grad(), torch._C._DisableAutocast(), torch._C.DisableTorchFunction():
            if step:
                checks = sites.to_json(_calls[graph, threading.get_ident()].step(int(step), launch, given))
            else:
                _calls[graph, threading.get_ident()] = _Call(_plans[graph], given)
    if launch:
        native.gnaw_launch_end(launch, checks)


_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)


@native.GnawTapObserver
def _observe_tap(launch: int | None, key: bytes, handles: Any, count: int) -> None:
    take = torch._C._aoti.alloc_tensor_by_stealing_from_void_ptr
    observe(
        launch,
        key.decode(),
        [handle and take(_new_capsule(handle, None, None)) for handle in handles[:count]],
    )


def install(tolerance: Json | None = None) -> None:
    _Call.tolerance = native.GnawTolerance(**tolerance) if tolerance else None
    inductor.turn_off_graph_caches()  # a cached graph would have no plan
    planners: list[tuple[str, Planner]] = []  # a graph's, then those of the subgraphs being generated

    @around(scheduler.Scheduler, "codegen")
    def plan_graph(original: Any, graph_scheduler: Any) -> None:
        name, planner = uuid.uuid4().hex, Planner()
        _plans[name] = planner.plan
        wrappers.show_to_blame(V.graph.wrapper_code, name, planner.plan.variables)
        planners.append((name, planner))
        try:
            original(graph_scheduler)
        finally:
            planners.pop()

    lineage.install()
    claims.install()
    hooks.install(lambda site: f"{planners[-1][0]}:{planners[-1][1].add(site)}")
    native.gnaw_tap_observe(_observe_tap)
