"""Puts gnaw between the program and its compiles and backward passes."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import torch

from gnaw.capture import aoti, exports, reach
from gnaw.capture.calls import CheckedGraph
from gnaw.capture.process import Process
from gnaw.capture.whole_call import CheckedFunction
from gnaw.internals import cudagraphs, dynamo, frames, gpu, inductor
from gnaw.internals.canaries import Canaries
from gnaw.native import Json
from gnaw.source import effects


def _call_unwatched(compiled: Callable[..., Any], args: tuple[Any, ...], kwargs: Json) -> Any:
    with effects.paused():
        return compiled(*args, **kwargs)


def _check_calls(process: Process, roots: Any, order: int) -> None:
    reached = reach.find(roots)
    for waiting in [waiting for waiting in process.waiting_calls if waiting.mark in reached]:
        process.drop_call(waiting.mark)
        waiting.check(order, reached[waiting.mark])


def install(plan: Json) -> None:
    process_of = functools.cache(lambda pid: Process(plan, canaries))

    def compile(request: dynamo.CompileRequest) -> Callable[..., Any]:
        process = process_of(os.getpid())
        if process.checker == threading.get_ident():
            with process.job_dir.during(
                "compile" if process.job_dir.phase == "run" else process.job_dir.phase
            ):
                return request.compile()
        if not process.may_check() and not gpu.is_capturing():
            return request.compile()
        with process.checking(process.count):
            checked = CheckedGraph(process, request)
        return checked.compile(request)

    def backward(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        process = process_of(os.getpid()) if process_of.cache_info().currsize else None
        if process and process.checker is not None and process.keeps_graph:
            # The first backward pass decides for good whether the compiled one may overwrite what it saved.
            args = (*args[:2], True, *args[3:])
        if not process or process.checker is not None or torch.compiler.is_compiling():
            return run(*args, **kwargs)
        if len(process.waiting) == process.waiting.maxlen:
            process.note(
                f"gradients are checked in only the last {len(process.waiting)} calls before backward()"
            )
        checked = bool(process.waiting or process.waiting_calls) and process.may_check()
        process.keeps_graph, makes_graph = args[2:4]
        while checked and process.waiting:
            check, case = process.waiting[0]
            torch.compiler.disable(check)(case)
            process.waiting.popleft()
        if checked and process.waiting_calls:
            torch.compiler.disable(_check_calls)(process, args[0], 2 if makes_graph else 1)
        before, process.keeps_graph = process.job_dir.phase, False
        process.job_dir.enter("backward")
        process.note_unchecked_work(True)
        gradients = run(*args, **kwargs)  # if it raises, the job_dir says where
        if checked:
            process.may_check()
        process.job_dir.enter(before)
        return gradients

    def handler_for(request: frames.Request | None, function: Callable[..., Any]) -> frames.Handler | None:
        if not request:
            return _call_unwatched if effects.is_without_compiler() else None
        is_replaced = (
            "test" in plan["rules"] or plan["settings"].get("backend", request.backend) != request.backend
        )
        return count if is_replaced else CheckedFunction(this_process, request, function)

    def count(compiled: Callable[..., Any], args: tuple[Any, ...], kwargs: Json) -> Any:
        this_process().coverage["calls_seen"] += 1
        return compiled(*args, **kwargs)

    def this_process() -> Process:
        return process_of(os.getpid())

    frames.intercept(handler_for)
    exports.intercept(this_process)
    inductor.prepare()
    cudagraphs.install()
    canaries = Canaries()
    dynamo.intercept(compile)
    dynamo.intercept_backward(backward)
    aoti.intercept(this_process)
