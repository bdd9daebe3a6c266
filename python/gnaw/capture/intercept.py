"""Puts gnaw between the program and its compiles and backward passes."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import torch

from gnaw import gpu
from gnaw.capture import aoti
from gnaw.capture.calls import Watched
from gnaw.capture.process import Watch
from gnaw.internals import cudagraphs, dynamo, inductor
from gnaw.internals.canaries import Canaries
from gnaw.lib import Json


def install(plan: Json) -> None:
    watch_of = functools.cache(lambda pid: Watch(plan, canaries))

    def compile(handover: dynamo.Handover) -> Callable[..., Any]:
        watch = watch_of(os.getpid())
        if watch.checker == threading.get_ident():
            with watch.scene.during("compile" if watch.scene.phase == "run" else watch.scene.phase):
                return handover.compile()
        if not watch.may_check() and not gpu.is_capturing():
            return handover.compile()
        with watch.checking(watch.count):
            watched = Watched(watch, handover)
        return watched.compile(handover)

    def backward(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        watch = watch_of(os.getpid()) if watch_of.cache_info().currsize else None
        if not watch or watch.checker is not None or torch.compiler.is_compiling():
            return run(*args, **kwargs)
        if len(watch.waiting) == watch.waiting.maxlen:
            watch.note(f"gradients are checked in only the last {len(watch.waiting)} calls before backward()")
        checked = bool(watch.waiting) and watch.may_check()
        while checked and watch.waiting:
            check, case = watch.waiting[0]
            torch.compiler.disable(check)(case)
            watch.waiting.popleft()
        before = watch.scene.phase
        watch.scene.enter("backward")
        watch.note_unchecked_work(True)
        gradients = run(*args, **kwargs)  # if it raises, the scene says where
        if checked:
            watch.may_check()
        watch.scene.enter(before)
        return gradients

    inductor.prepare()
    cudagraphs.install()
    canaries = Canaries()
    dynamo.intercept(compile)
    dynamo.intercept_backward(backward)
    aoti.intercept(lambda: watch_of(os.getpid()))
