"""What gnaw keeps in one process of the program."""

import atexit
import collections
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import torch

from gnaw import native
from gnaw.capture import ending
from gnaw.case import Case
from gnaw.errors import CANNOT, GnawError, private_api
from gnaw.internals import gpu
from gnaw.internals.canaries import Canaries
from gnaw.native import Json
from gnaw.run.findings import Found
from gnaw.run.job_dir import JobDir
from gnaw.run.trial import Trial

_FAILS_EAGERLY = "_gnaw_fails_eagerly"


class WaitingCall(NamedTuple):
    """A checked call whose gradients are checked if the program takes them."""

    function: Any
    number: int  # among that function's calls
    mark: int
    check: Callable[[int, set[str]], None]  # takes the highest order, and the places of the results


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
        self.keeps_graph = False  # whether the backward pass that is being checked for has retain_graph
        self._gpu: Json = {}
        atexit.register(self._note_fault)

        self.source_store = os.path.join(self.job_dir.folder, "source-tensors")
        os.makedirs(self.source_store, exist_ok=True)
        self.calling: dict[
            int, int
        ] = {}  # for each thread that is in a compiled call, the number of that call
        self.sources: Callable[[], list[Json]] | None = (
            None  # writes the cases of the call that is being checked
        )
        self.checked_call = 0  # counts those, so that a graph can tell one from the next
        self.graphs_were_judged = self.graphs_run_eagerly = False
        self.waiting_calls = collections.deque[WaitingCall](maxlen=native.GNAW_CALLS_WAITING)
        # Differences that matter only if the program fails: the finding, the call, and what writes its cases.
        self.doubts: dict[str, tuple[Json, Json, Callable[[], list[Json]]]] = {}
        self.coverage: Json = {"calls_seen": 0, "calls_checked": 0, "skipped": []}
        atexit.register(self._write_coverage)
        ending.note_uncaught(self.job_dir, self._explain_ending)

    def _write_coverage(self) -> None:
        if self.pid == os.getpid():
            self.job_dir.write("coverage.json", self.coverage)

    def begin_checked_call(self) -> None:
        self.checked_call += 1
        self.graphs_were_judged = True
        self._write_coverage()

    def count_checked_call(self) -> None:
        self.coverage["calls_checked"] += 1
        self._write_coverage()

    def skip(self, reason: str, where: str) -> None:
        """Counts a call that cannot be checked as a whole."""
        same = [
            entry
            for entry in self.coverage["skipped"]
            if (entry["reason"], entry["where"]) == (reason, where)
        ]
        if not same:
            self.coverage["skipped"].append({"reason": reason, "count": 0, "where": where})
            self.note(f"only the graphs of the function at {where} are checked, not its whole call: {reason}")
        (same or self.coverage["skipped"])[-1]["count"] += 1
        self._write_coverage()

    def drop_call(self, mark: int) -> None:
        for waiting in list(self.waiting_calls):
            if waiting.mark == mark:
                self.waiting_calls.remove(waiting)

    def drop_old_calls(self, function: Any, number: int) -> None:
        """A call that no backward pass follows soon must not keep its arguments alive."""
        for waiting in list(self.waiting_calls):
            if waiting.function is function and number - waiting.number >= native.GNAW_CALLS_WAITING:
                self.waiting_calls.remove(waiting)

    @contextlib.contextmanager
    def in_call(self, number: int) -> Iterator[None]:
        thread = threading.get_ident()
        outer, self.calling[thread] = self.calling.get(thread), number
        try:
            yield
        finally:
            self.sources = None
            if outer is None:
                del self.calling[thread]
            else:
                self.calling[thread] = outer

    @contextlib.contextmanager
    def running_graphs_eagerly(self) -> Iterator[None]:
        self.graphs_run_eagerly = True
        try:
            yield
        finally:
            self.graphs_run_eagerly = False

    def describe_call(self) -> Json:
        number, thread = self.calling.get(threading.get_ident()), threading.current_thread()
        known = {
            "number": number,
            "test": os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or None,
            "rank": torch.distributed.get_rank()
            if torch.distributed.is_available() and torch.distributed.is_initialized()
            else None,
            "thread": None if thread is threading.main_thread() else thread.name,
        }
        return {key: part for key, part in known.items() if part is not None}

    def blame_program(self, error: BaseException) -> None:
        """Notes that the call which has raised this fails in eager mode too."""
        vars(error)[_FAILS_EAGERLY] = True

    def _write_sources(self, write: Callable[[], list[Json]] | None) -> Json:
        try:
            return {"sources": write() if write else []}
        except Exception as error:
            return {"unwritten": f"{type(error).__name__}: {error}"}

    def _explain_ending(self, error: BaseException) -> Json:
        chain = (error, error.__cause__, error.__context__)
        doubts = [
            {"check": check, "finding": finding, "call": call} | self._write_sources(write)
            for check, (finding, call, write) in self.doubts.items()
        ]
        return {
            "fails_eagerly": any(getattr(link, _FAILS_EAGERLY, False) for link in chain),
            "doubts": doubts,
        }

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
            self._write_coverage()
            self.job_dir.enter("stopping")
            more = (
                {}
                if "error" in finding
                else {"call": self.describe_call()} | self._write_sources(self.sources)
            )
            self.job_dir.write("answer.json", finding if "error" in finding else {"result": finding} | more)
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
            outer, self.checker = self.checker, threading.get_ident()
            try:
                with private_api():
                    yield
                if fault := gpu.fault():
                    cause = "a call faults on the GPU in eager mode, so it fails without the compiler too"
                    raise GnawError(f"{cause}: {fault}")
            except Found as found:
                self.stop(found.finding)
            except OSError as error:
                if not str(error.filename or self.job_dir.folder).startswith(self.job_dir.folder):
                    raise
                self.stop(GnawError(f"cannot write in {self.job_dir.folder}: {error}", CANNOT).as_answer())
            except GnawError as error:
                self.stop(error.as_answer())
            finally:
                self.checker = outer
