"""Timing a step of each compiled function, and counting its ops; src/fix/timing.c adds that up.

It runs in the program instead of gnaw's checks. GNAW_PLAN is the folder to write in.
"""

import contextlib
import functools
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from gnaw import native
from gnaw.internals import cudagraphs, dynamo, frames, gpu
from gnaw.native import Json
from gnaw.source import effects
from gnaw.source.rehearsal import FORWARD_ONLY, Backward, Call, Rehearsal
from gnaw.source.state import Irreversible

_GRAPH = "gnaw graph"


class _Meter:
    def __init__(self) -> None:
        self.seconds = 0.0
        self.is_busy = self.is_counting = self._is_timing = False

    def timed(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self._is_timing or not self.is_busy:
            return function(*args, **kwargs)
        self._is_timing, start = True, time.perf_counter()
        try:
            returned = function(*args, **kwargs)
            gpu.synchronize()
            return returned
        finally:
            self._is_timing = False
            self.seconds += time.perf_counter() - start

    def compile(self, request: dynamo.CompileRequest) -> Callable[..., Any]:
        eager, compiled = dynamo.forward_as_it_is(request.module), request.compile()

        def call(*inputs: Any) -> Any:
            if not self.is_counting:
                return compiled(*inputs)
            with torch.profiler.record_function(_GRAPH):
                return eager(*inputs)

        return call

    def time_step(
        self, rehearsal: Rehearsal, function: Callable[..., Any], backward: Backward
    ) -> float | None:
        seconds = []
        for _ in range(native.GNAW_TIMED_STEPS):
            self.seconds = 0.0
            if rehearsal.compiled(functools.partial(self.timed, function), backward).error:
                return None
            seconds.append(self.seconds)
        return statistics.median(seconds)

    def count_ops(self, rehearsal: Rehearsal, compiled: Callable[..., Any]) -> Json:
        """With the graphs run op by op, the profiler sees those inside and outside them alike."""
        profile = torch.autograd.profiler.profile()

        def profiled(*args: Any, **kwargs: Any) -> Any:
            with profile:
                return compiled(*args, **kwargs)

        def callers(event: Any) -> Iterator[str]:
            while event := event.cpu_parent:
                yield event.name

        self.is_counting = True
        error = rehearsal.compiled(profiled).error
        self.is_counting = False
        stacks = [list(callers(event)) for event in profile.function_events if "::" in event.name]
        ops = [stack for stack in stacks if not any("::" in name for name in stack)]
        return {} if error else {"ops": len(ops), "compiled_ops": sum(_GRAPH in stack for stack in ops)}


class _TimedFunction:
    def __init__(self, meter: _Meter, model: Any, function: Callable[..., Any]) -> None:
        self.meter, self.model, self.function, self.calls = meter, model, function, 0
        self.folder = Path(os.environ["GNAW_PLAN"])

    def _eagerly(self, *args: Any, **kwargs: Any) -> Any:
        with effects.without_compiler():
            return self.model(*args, **kwargs)

    def _measure(self, compiled: Callable[..., Any], call: Call) -> Json:
        rehearsal = Rehearsal(call, str(self.folder))
        rehearsal.eagerly()
        backward = Backward(1) if call.modes["grad"] and rehearsal.has_gradients() else FORWARD_ONLY
        return {
            "compiled": self.meter.time_step(rehearsal, compiled, backward),
            "eager": self.meter.time_step(rehearsal, self._eagerly, backward),
        } | self.meter.count_ops(rehearsal, compiled)

    def __call__(self, compiled: Callable[..., Any], args: tuple[Any, ...], kwargs: Json) -> Any:
        if effects.is_without_compiler():
            return self.function(*args, **kwargs)
        self.calls += not self.meter.is_busy
        if self.calls == 1 and not self.meter.is_busy:
            self.meter.is_busy, step = True, {}
            # A step that cannot be repeated has no figures, and gnaw says so.
            with contextlib.suppress(Exception, Irreversible), cudagraphs.bypassed():
                step = self._measure(compiled, Call(self.model, args, kwargs))
            self.meter.is_busy = False
            with open(self.folder / "steps", "a") as file:
                print(json.dumps(step), file=file)
        elif self.calls == native.GNAW_CALLS_BEFORE_END:
            (self.folder / "ended").touch()
        return compiled(*args, **kwargs)


def install() -> None:
    meter = _Meter()
    cudagraphs.install()
    dynamo.intercept(meter.compile)
    dynamo.intercept_backward(meter.timed)
    frames.intercept(
        lambda request, function: _TimedFunction(meter, request.model, function) if request else None
    )
