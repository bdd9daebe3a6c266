"""What gnaw keeps in one process of the program."""

import atexit
import collections
import contextlib
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import torch

from gnaw import native
from gnaw.capture import ending
from gnaw.capture.coverage import Coverage
from gnaw.capture.saved_cases import SavedCases
from gnaw.case import Case, settings
from gnaw.errors import CANNOT, GnawError, private_api
from gnaw.internals import dynamo, gpu
from gnaw.internals.canaries import Canaries
from gnaw.internals.kernels import Kernels
from gnaw.native import Json
from gnaw.run.findings import Found
from gnaw.run.job_dir import JobDir
from gnaw.run.trial import Trial

_FAILS_EAGERLY = "_gnaw_fails_eagerly"
_FIRST_PID = os.getpid()


class _Reported(BaseException):
    """Ends a check whose finding gnaw has been given."""


class WaitingCall(NamedTuple):
    """A checked call whose gradients are checked if the program takes them."""

    function: Any
    number: int  # among that function's calls
    mark: int
    check: Callable[[int, set[str]], None]  # takes the highest order, and the places of the results


class Process:
    def __init__(self, plan: Json, canaries: Canaries, kernels: Kernels) -> None:
        self.plan, self.kernels, self.pid = plan, kernels, os.getpid()
        self.job_dir = JobDir(os.path.join(plan["folder"], str(self.pid)), by_thread=True)
        self.trial = Trial(self.job_dir, canaries, plan["rules"])
        self.coverage, self.saved = Coverage(self.job_dir), SavedCases(self.job_dir)
        # Checks that are made when a backward pass starts, and when it has ended.
        self.waiting = collections.deque[tuple[Callable[[Case], None], Case]](maxlen=plan["waiting"])
        self.after_backward: list[Callable[[], None]] = []
        self.backward_passes = 0
        self.notes: list[str] = []
        self.graph_numbers, self._failure_numbers = itertools.count(), itertools.count()
        self.failures_met = 0  # rises with each failure, and each call of a graph that has had one
        self.is_over = False  # gnaw is ending the program
        self.checkers: set[int] = set()  # the threads that are running a check
        self._one_check, self._files = threading.RLock(), threading.Lock()
        self.keeps_graph = False  # whether the backward pass that is being checked for has retain_graph
        self._gpu: Json = {}
        self._call_code: Json = {}
        atexit.register(self._note_fault)

        self.source_store = os.path.join(self.job_dir.folder, "source-tensors")
        os.makedirs(self.source_store, exist_ok=True)
        # For each thread that is in a compiled call, the number of that call.
        self.calling: dict[int, int | None] = {}
        # Writes the cases of the call that is being checked.
        self.sources: Callable[[], list[Json]] | None = None
        self.checked_call = 0  # counts those, so that a graph can tell one from the next
        self.graphs_were_judged = self.graphs_run_eagerly = False
        self.waiting_calls = collections.deque[WaitingCall](maxlen=native.GNAW_CALLS_WAITING)
        # Differences that matter only if the program fails: the finding, the call, and what writes its cases.
        self.doubts: dict[str, tuple[Json, Json, Callable[[], list[Json]]]] = {}
        ending.note_uncaught(self.job_dir, self._explain_ending)

    def is_checking(self) -> bool:
        return threading.get_ident() in self.checkers

    def begin_checked_call(self) -> None:
        self.checked_call += 1
        self.graphs_were_judged = True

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
    def in_call(self, number: int | None) -> Iterator[None]:
        thread = threading.get_ident()
        outer = self.calling.get(thread), self.sources
        self.calling[thread], self.sources = number, None
        try:
            yield
        finally:
            self.calling[thread], self.sources = outer
            if outer[0] is None:
                del self.calling[thread]

    @property
    def call_number(self) -> int | None:
        return self.calling.get(threading.get_ident())

    @contextlib.contextmanager
    def running_graphs_eagerly(self) -> Iterator[None]:
        self.graphs_run_eagerly = True
        try:
            yield
        finally:
            self.graphs_run_eagerly = False

    def describe_call(self) -> Json:
        number, thread = self.call_number, threading.current_thread()
        test = os.environ.get("PYTEST_CURRENT_TEST", "")
        known = {
            "number": number,
            "test": (test if test != self.plan["outer_test"] else "").rpartition(" (")[0] or None,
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
        self.is_over = self.is_over or ending.is_ordered(self.plan)
        if gpu.is_capturing():
            self.note("calls that the program captures into a CUDA graph of its own are not checked")
            return False
        if self.is_over or self._note_fault():
            return False
        self.note_unchecked_work(False)
        return True

    def note_call_code(self, code: Json) -> None:
        if code != self._call_code:
            self._call_code = code
            self.job_dir.write("code.json", code)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.job_dir.write("notes.json", self.notes)

    def report(self, finding: Json) -> None:
        """Hands gnaw a failure, or an error of its own. Unless the program is to go on after a failure, gnaw
        answers by interrupting it, so this returns only if the program does not raise on that."""
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                stream.flush()
        self.failures_met += 1
        name, graph = f"finding-{next(self._failure_numbers)}.json", self.job_dir.graph
        if self.is_over:
            return
        self.is_over = "error" in finding or not self.plan["keep_going"]
        try:
            self.job_dir.enter("stopping")
            if "error" not in finding:
                finding = {"result": finding, "graph": graph, "call": self.describe_call()}
                finding |= self._write_sources(self.sources)
            self.job_dir.write(name, finding)
        except OSError as error:
            sys.exit(f"gnaw cannot write in {self.job_dir.folder}: {error.strerror}")
        # gnaw removes the file once it has taken the case.
        while os.path.exists(os.path.join(self.job_dir.folder, name)):
            time.sleep(0.01)

    def stop(self, finding: Json) -> NoReturn:
        """Reports, and leaves the block of `checking`."""
        self.report(finding)
        raise _Reported

    def prune(self) -> None:
        with self._files:
            if self.checkers <= {threading.get_ident()}:  # or else another may have just saved its inputs
                self.saved.prune([case for _, case in list(self.waiting)])

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """A block for runs that the program is not to notice, in torch's default modes."""
        with dynamo.unseen_by_the_program(), settings.no_modes(), self.within_threads():
            yield

    @contextlib.contextmanager
    def within_threads(self) -> Iterator[None]:
        """OpenMP hangs in a forked process if its parent has used it, so a check there has one thread."""
        threads = torch.get_num_threads()
        is_limited = self.pid != _FIRST_PID and threads > 1
        if is_limited:
            torch.set_num_threads(1)
        try:
            yield
        finally:
            if is_limited:
                torch.set_num_threads(threads)

    @contextlib.contextmanager
    def checking(self, number: int, compiles: bool = False) -> Iterator[None]:
        """What is found in the block is reported, and ends it. Threads take turns, except one that
        `compiles`: that holds Dynamo's lock, which the others may need."""
        thread, was_checking = threading.get_ident(), self.is_checking()
        with self.job_dir.during("eager", number), contextlib.nullcontext() if compiles else self._one_check:
            with self._files:
                self.checkers.add(thread)
            try:
                with private_api():
                    yield
                if fault := gpu.fault():
                    cause = "a call faults on the GPU in eager mode, so it fails without the compiler too"
                    raise GnawError(f"{cause}: {fault}")
            except _Reported:
                pass
            except Found as found:
                self.report(found.finding)
            except OSError as error:
                if not str(error.filename or self.job_dir.folder).startswith(self.job_dir.folder):
                    raise
                self.report(GnawError(f"cannot write in {self.job_dir.folder}: {error}", CANNOT).as_answer())
            except GnawError as error:
                self.report(error.as_answer())
            finally:
                if not was_checking:
                    self.checkers.discard(thread)
