"""Puts gnaw between the program and its compiles and backward passes."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import torch

from gnaw.capture import aoti
from gnaw.capture.calls import CheckedGraph
from gnaw.capture.process import Process
from gnaw.internals import cudagraphs, dynamo, gpu, inductor
from gnaw.internals.canaries import Canaries
from gnaw.native import Json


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
        if not process or process.checker is not None or torch.compiler.is_compiling():
            return run(*args, **kwargs)
        if len(process.waiting) == process.waiting.maxlen:
            process.note(
                f"gradients are checked in only the last {len(process.waiting)} calls before backward()"
            )
        checked = bool(process.waiting) and process.may_check()
        while checked and process.waiting:
            check, case = process.waiting[0]
            torch.compiler.disable(check)(case)
            process.waiting.popleft()
        before = process.job_dir.phase
        process.job_dir.enter("backward")
        process.note_unchecked_work(True)
        gradients = run(*args, **kwargs)  # if it raises, the job_dir says where
        if checked:
            process.may_check()
        process.job_dir.enter(before)
        return gradients

    inductor.prepare()
    cudagraphs.install()
    canaries = Canaries()
    dynamo.intercept(compile)
    dynamo.intercept_backward(backward)
    aoti.intercept(lambda: process_of(os.getpid()))
