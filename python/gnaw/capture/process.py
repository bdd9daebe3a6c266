"""What gnaw keeps in one process of the program."""

import atexit
import collections
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import NoReturn

from gnaw.case import Case
from gnaw.errors import CANNOT, GnawError, private_api
from gnaw.internals import gpu
from gnaw.internals.canaries import Canaries
from gnaw.native import Json
from gnaw.run.findings import Found
from gnaw.run.job_dir import JobDir
from gnaw.run.trial import Trial


class Process:
    def __init__(self, plan: Json, canaries: Canaries) -> None:
        self.plan, self.pid = plan, os.getpid()
        self.job_dir = JobDir(os.path.join(plan["folder"], str(self.pid)))
        self.trial = Trial(self.job_dir, canaries, plan["rules"])
        self.store = os.path.join(self.job_dir.folder, "tensors")
        os.makedirs(self.store, exist_ok=True)
        self.cases: dict[int, Case] = {}  # the last of each graph
        self.waiting = collections.deque[tuple[Callable[[Case], None], Case]](maxlen=plan["waiting"])
        self.notes: list[str] = []
        self.count = 0
        self.lock = threading.RLock()
        self.checker: int | None = None  # the thread that is running a check
        self._gpu: Json = {}
        atexit.register(self._note_fault)

    def note_unchecked_work(self, unchecked: bool) -> None:
        """Whether compiled code may have run on a GPU since it was last seen to be free of faults."""
        if self._gpu.get("unchecked") != unchecked and "fault" not in self._gpu and gpu.in_use():
            self._gpu["unchecked"] = unchecked
            self.job_dir.write("gpu.json", self._gpu)

    def _note_fault(self) -> bool:
        fault = self.pid == os.getpid() and gpu.fault()
        if fault:
            self._gpu["fault"] = fault
            self.job_dir.write("gpu.json", self._gpu)
        return bool(fault)

    def may_check(self) -> bool:
        """Not while a CUDA graph is being captured. Nor after a fault, which the program will meet itself."""
        if gpu.is_capturing():
            self.note("calls that the program captures into a CUDA graph of its own are not checked")
            return False
        if self._note_fault():
            return False
        self.note_unchecked_work(False)
        return True

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.job_dir.write("notes.json", self.notes)

    def stop(self, finding: Json) -> NoReturn:
        """gnaw ends the program once it has read this."""
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                stream.flush()
        try:
            self.job_dir.write("answer.json", finding if "error" in finding else {"result": finding})
        except OSError as error:
            sys.exit(f"gnaw cannot write in {self.job_dir.folder}: {error.strerror}")
        while True:
            signal.pause()

    def prune(self) -> None:
        cases = [*self.cases.values(), *(case for _, case in self.waiting)]
        kept = {node["value"].get("data") for case in cases for node in case.graph["inputs"]}
        for name in set(os.listdir(self.store)) - kept:
            if not name.startswith(".nfs"):  # a removed file that is still mapped
                os.unlink(os.path.join(self.store, name))

    @contextlib.contextmanager
    def checking(self, number: int) -> Iterator[None]:
        """What is found in the block ends the program, unless the graph fails in eager mode too."""
        with self.lock, self.job_dir.during("eager", number):
            self.checker = threading.get_ident()
            try:
                with private_api():
                    yield
                if fault := gpu.fault():
                    advice = "the program cannot go on with this GPU"
                    raise GnawError(f"a graph faults on the GPU in eager mode, so {advice}: {fault}")
            except Found as found:
                self.stop(found.finding)
            except OSError as error:
                if not str(error.filename or self.job_dir.folder).startswith(self.job_dir.folder):
                    raise
                self.stop(GnawError(f"cannot write in {self.job_dir.folder}: {error}", CANNOT).as_answer())
            except GnawError as error:
                self.stop(error.as_answer())
            finally:
                self.checker = None
