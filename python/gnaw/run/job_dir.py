"""What a process leaves for gnaw to read, however it ends. src/oracle/job_dir.h describes the files."""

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

from gnaw import native
from gnaw.internals import sources

_NUL = re.compile(r"(\\\\)|\\u0000")  # which C does not take, as against a backslash before "u0000"
_WHERE_ARE_YOU = signal.SIGRTMIN + 5


def find_suspects(innermost_first: Iterable[FrameType]) -> list[str]:
    """The ops that the innermost frames which hold any were working on."""
    for frame in innermost_first:
        things = [] if frame.f_code.co_name == "<module>" else list(frame.f_locals.values())
        things += [item for held in things if type(held) in (list, tuple) and len(held) < 32 for item in held]
        nodes = [node for thing in things for node in sources.source_nodes(thing)]
        if names := [sources.dynamo_name(node) for node in nodes if node.op.startswith("call")]:
            return list(dict.fromkeys(names))
    return []


class JobDir:
    def __init__(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)
        self.folder = folder
        self._state = os.open(os.path.join(folder, "state"), os.O_WRONLY | os.O_CREAT, 0o666)
        self._stack = os.open(os.path.join(folder, "stack"), os.O_WRONLY | os.O_CREAT, 0o666)
        self.phase, self.graph = "idle", 0
        with contextlib.suppress(ValueError):  # off the main thread
            signal.signal(_WHERE_ARE_YOU, self._note_suspects)
        faulthandler.register(_WHERE_ARE_YOU, self._stack, chain=callable(signal.getsignal(_WHERE_ARE_YOU)))
        native.gnaw_delay_fatal_signals()
        faulthandler.enable(self._stack)
        self.enter("idle")

    def _note_suspects(self, _: int, frame: FrameType | None) -> None:
        self.write("suspects.json", find_suspects(outer for outer, _ in traceback.walk_stack(frame)))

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
