"""Puts gnaw between the program and its compiles and backward passes."""

import functools
import os
from collections.abc import Callable
from typing import Any

import torch

from gnaw.capture import aoti, ending, exports, reach
from gnaw.capture.calls import CheckedGraph, describe_own_error
from gnaw.capture.process import Process
from gnaw.capture.watched_calls import WatchedCalls
from gnaw.capture.whole_call import CheckedFunction
from gnaw.errors import GnawError
from gnaw.internals import cudagraphs, dynamo, frames, gpu, inductor, uncompiled_code
from gnaw.internals.canaries import Canaries
from gnaw.internals.kernels import Kernels
from gnaw.native import Json
from gnaw.source import effects


def _call_unwatched(compiled: Callable[..., Any], args: tuple[Any, ...], kwargs: Json) -> Any:
    with effects.paused():
        return compiled(*args, **kwargs)


def _check_gradients(process: Process, roots: Any, keeps_graph: bool, makes_graph: bool) -> None:
    if len(process.waiting) == process.waiting.maxlen:
        process.note(f"gradients are checked in only the last {len(process.waiting)} calls before backward()")
    process.keeps_graph = keeps_graph
    # The graphs that DistributedDataParallel has split must compile their backward passes in this order.
    with process.checking(process.job_dir.graph):
        while process.waiting and not process.is_over:
            check, case = process.waiting[-1]
            check(case)
            process.waiting.pop()
    reached = reach.find(roots) if process.waiting_calls else {}
    for waiting in [waiting for waiting in process.waiting_calls if waiting.mark in reached]:
        process.drop_call(waiting.mark)
        waiting.check(2 if makes_graph else 1, reached[waiting.mark])
    process.keeps_graph = False


def _watch_uncompiled_code(process_of: Callable[[], Process]) -> None:
    def note(what: str, where: str, reason: str) -> None:
        if not process_of().is_checking():
            process_of().coverage.note_uncompiled(what, where, reason)

    uncompiled_code.on_graph_break(functools.partial(note, "graph-break"))
    uncompiled_code.on_recompile_limit(functools.partial(note, "recompile-limit"))


def install(plan: Json) -> None:
    process_of = functools.cache(lambda pid: Process(plan, canaries, kernels))

    def compile(request: dynamo.CompileRequest) -> Callable[..., Any]:
        process, checked = this_process(), None
        if process.is_checking():
            phase = process.job_dir.phase
            with process.job_dir.during("compile" if phase == "run" else phase):
                return request.compile()
        if process.may_check() or gpu.is_capturing():
            with process.checking(process.job_dir.graph, compiles=True):
                try:
                    checked = CheckedGraph(this_process, request)
                except (GnawError, OSError):
                    raise
                except Exception as error:
                    process.coverage.skip("graph", describe_own_error(error), "")
        if not checked:
            return request.compile()
        checked.compile(request)
        calls = WatchedCalls(checked)
        return lambda *inputs: calls.call(*inputs)  # Dynamo sets attributes on it

    def backward(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        process = this_process() if process_of.cache_info().currsize else None
        if process and process.is_checking() and process.keeps_graph:
            # The first backward pass decides for good whether the compiled one may overwrite what it saved.
            args = (*args[:2], True, *args[3:])
        if not process or process.is_checking() or torch.compiler.is_compiling():
            return run(*args, **kwargs)
        checked = bool(process.waiting or process.waiting_calls) and process.may_check()
        if checked:
            torch.compiler.disable(_check_gradients)(process, args[0], *args[2:4])
        before = process.job_dir.enter("backward")
        process.note_unchecked_work(True)
        gradients = run(*args, **kwargs)  # if it raises, the job_dir says where
        if checked:
            process.may_check()
        process.job_dir.enter(*before)
        while process.after_backward:
            torch.compiler.disable(process.after_backward.pop())()
        process.backward_passes += 1
        return gradients

    def handler_for(request: frames.Request | None, function: Callable[..., Any]) -> frames.Handler | None:
        if not request:
            return _call_unwatched if effects.is_without_compiler() else None
        is_replaced = (
            "test" in plan["rules"] or plan["settings"].get("backend", request.backend) != request.backend
        )
        return count if is_replaced else CheckedFunction(this_process, request, function)

    def count(compiled: Callable[..., Any], args: tuple[Any, ...], kwargs: Json) -> Any:
        this_process().coverage.count(calls=1)
        return compiled(*args, **kwargs)

    def this_process() -> Process:
        return process_of(os.getpid())

    frames.intercept(handler_for)
    exports.intercept(this_process)
    _watch_uncompiled_code(this_process)
    ending.hide_interrupt(plan)
    inductor.prepare()
    cudagraphs.install()
    canaries, kernels = Canaries(), Kernels()
    dynamo.intercept(compile)
    dynamo.intercept_backward(backward)
    aoti.intercept(this_process)
