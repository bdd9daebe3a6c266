"""What a process leaves for gnaw to read, however it ends. src/oracle/job_dir.h describes the files."""

import collections
import contextlib
import faulthandler
import itertools
import json
import mmap
import os
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from gnaw import native

_NUL = re.compile(r"(\\\\)|\\u0000")  # which C does not take, as against a backslash before "u0000"
_MOST_THREADS = 1024  # that have a line of their own in the file `state`
_WHERE_ARE_YOU = signal.SIGRTMIN + 5


def find_suspects(innermost_first: Iterable[FrameType]) -> list[str]:
    """The ops that the innermost frames which hold any were working on."""
    if "torch" not in sys.modules:
        return []
    from gnaw.internals import sources

    for frame in innermost_first:
        things = [] if frame.f_code.co_name == "<module>" else list(frame.f_locals.values())
        things += [item for held in things if type(held) in (list, tuple) and len(held) < 32 for item in held]
        nodes = [node for thing in things for node in sources.source_nodes(thing)]
        if names := [sources.dynamo_name(node) for node in nodes if node.op.startswith("call")]:
            return list(dict.fromkeys(names))
    return []


@dataclass
class _Slot:
    offset: int  # of its line in the file `state`
    phase: str = "idle"
    graph: int = 0


class JobDir:
    def __init__(self, folder: str, by_thread: bool = False) -> None:
        """With `by_thread`, each thread has a phase of its own."""
        os.makedirs(folder, exist_ok=True)
        self.folder = folder
        self._state = self.map("state", _MOST_THREADS * native.GNAW_STATE_LINE)
        self._stack = os.open(os.path.join(folder, "stack"), os.O_WRONLY | os.O_CREAT, 0o666)
        self._thread = threading.get_ident if by_thread else int
        self._slots = collections.defaultdict[int, _Slot](
            map(_Slot, itertools.cycle(range(0, len(self._state), native.GNAW_STATE_LINE))).__next__
        )
        with contextlib.suppress(ValueError):  # off the main thread
            signal.signal(_WHERE_ARE_YOU, self._note_suspects)
        faulthandler.register(_WHERE_ARE_YOU, self._stack, chain=callable(signal.getsignal(_WHERE_ARE_YOU)))
        native.gnaw_delay_fatal_signals()
        faulthandler.enable(self._stack)
        self.enter("idle")

    def map(self, name: str, size: int) -> mmap.mmap:
        """A new file of spaces, for what is written too often to afford a system call."""
        with open(os.path.join(self.folder, name), "w+b") as file:
            file.write(b" " * size)
            file.flush()
            return mmap.mmap(file.fileno(), size)

    def _note_suspects(self, _: int, frame: FrameType | None) -> None:
        self.write("suspects.json", find_suspects(outer for outer, _ in traceback.walk_stack(frame)))

    @property
    def phase(self) -> str:
        return self._slots[self._thread()].phase

    @property
    def graph(self) -> int:
        return self._slots[self._thread()].graph

    def enter(self, phase: str, graph: int | None = None) -> tuple[str, int]:
        """Returns the phase and the graph that it leaves."""
        slot = self._slots[self._thread()]
        before = slot.phase, slot.graph
        slot.phase, slot.graph = phase, slot.graph if graph is None else graph
        line = f"{phase} {slot.graph} {time.monotonic():.3f}".ljust(native.GNAW_STATE_LINE)
        self._state[slot.offset : slot.offset + native.GNAW_STATE_LINE] = line.encode()
        return before

    @contextlib.contextmanager
    def during(self, phase: str, graph: int | None = None) -> Iterator[None]:
        before = self.enter(phase, graph)
        try:
            yield
        finally:
            self.enter(*before)

    def write(self, name: str, content: Any) -> None:
        path = os.path.join(self.folder, name)
        partial = f"{path}.{threading.get_ident()}.partial"
        with open(partial, "w", encoding="utf-8", errors="replace") as file:
            file.write(_NUL.sub(lambda found: found[1] or " ", json.dumps(content, ensure_ascii=False)))
        os.replace(partial, path)
