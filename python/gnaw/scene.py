"""What a process leaves behind for gnaw to read, however it ends. src/oracle/scene.h describes the files."""

import contextlib
import faulthandler
import json
import os
import re
import signal
import time
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from gnaw import lib
from gnaw.internals import dynamo, sources
from gnaw.lib import Json

_NUL = re.compile(r"(\\\\)|\\u0000")  # which C does not take, as against a backslash before "u0000"
_WHERE_ARE_YOU = signal.SIGRTMIN + 5
_delay_death = lib.function("gnaw_scene_delay_death", None)


def _suspects(innermost_first: Iterable[FrameType]) -> list[str]:
    """The ops that the innermost frames which hold any were working on."""
    for frame in innermost_first:
        things = [] if frame.f_code.co_name == "<module>" else list(frame.f_locals.values())
        things += [item for held in things if type(held) in (list, tuple) and len(held) < 32 for item in held]
        nodes = [node for thing in things for node in sources.source_nodes(thing)]
        if names := [sources.dynamo_name(node) for node in nodes if node.op.startswith("call")]:
            return list(dict.fromkeys(names))
    return []


def describe_exception(error: BaseException, compiling: bool) -> Json:
    """The finding for what a compiler, or its code, raised."""
    compiling |= dynamo.is_compile_error(error)
    while isinstance(getattr(error, "inner_exception", None), BaseException):
        error = error.inner_exception  # type: ignore[attr-defined]
    stack = list(traceback.walk_tb(error.__traceback__))[::-1]
    frames = [
        {"file": frame.f_code.co_filename, "line": line, "function": frame.f_code.co_name}
        for frame, line in stack
        if not frame.f_globals.get("__name__", "").startswith("gnaw.internals")
    ]
    described = {"type": type(error).__name__, "message": str(error)[:20000], "compiling": compiling}
    return {"exception": described, "frames": frames, "suspects": _suspects(frame for frame, _ in stack)}


class Scene:
    current: "Scene"  # a process has one

    def __init__(self, folder: str) -> None:
        Scene.current = self
        os.makedirs(folder, exist_ok=True)
        self.folder = folder
        self._state = os.open(os.path.join(folder, "state"), os.O_WRONLY | os.O_CREAT, 0o666)
        self._stack = os.open(os.path.join(folder, "stack"), os.O_WRONLY | os.O_CREAT, 0o666)
        self.phase, self.graph = "idle", 0
        with contextlib.suppress(ValueError):  # off the main thread
            signal.signal(_WHERE_ARE_YOU, self._note_suspects)
        faulthandler.register(_WHERE_ARE_YOU, self._stack, chain=callable(signal.getsignal(_WHERE_ARE_YOU)))
        _delay_death()
        faulthandler.enable(self._stack)
        self.enter("idle")

    def _note_suspects(self, _: int, frame: FrameType | None) -> None:
        self.write("suspects.json", _suspects(outer for outer, _ in traceback.walk_stack(frame)))

    def enter(self, phase: str, graph: int | None = None) -> None:
        self.phase, self.graph = phase, self.graph if graph is None else graph
        os.pwrite(self._state, f"{phase} {self.graph} {time.monotonic():.3f}".ljust(48).encode(), 0)

    @contextlib.contextmanager
    def during(self, phase: str, graph: int | None = None) -> Iterator[None]:
        before = self.phase, self.graph
        self.enter(phase, graph)
        try:
            yield
        finally:
            self.enter(*before)

    def write(self, name: str, content: Any) -> None:
        path = os.path.join(self.folder, name)
        with open(f"{path}.partial", "w", encoding="utf-8", errors="replace") as file:
            file.write(_NUL.sub(lambda found: found[1] or " ", json.dumps(content, ensure_ascii=False)))
        os.replace(f"{path}.partial", path)
