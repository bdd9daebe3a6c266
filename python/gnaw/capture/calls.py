"""Standing between the program and one of its compiled graphs. src/api/checks.c decides what is checked."""

import contextlib
import functools
import json
import os
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from gnaw import native
from gnaw.capture import side_effects
from gnaw.capture.graph import Graph
from gnaw.capture.process import Process
from gnaw.case import Case, randomness, settings, tensors
from gnaw.errors import CANNOT, GnawError, raise_if_moved
from gnaw.internals import cudagraphs, dynamo, gpu, kernels
from gnaw.native import Json
from gnaw.run import observe
from gnaw.run.findings import Found, describe_failure
from gnaw.run.harness import Harness
from gnaw.source import effects


def _with_eager_randomness(case: Case) -> Case:
    with case.pointer() as pointer:
        return case.with_settings(json.loads(native.gnaw_checks_judgeable(pointer)))


def _versions(inputs: Sequence[Any]) -> list[int]:
    return [
        given._version for given in inputs if isinstance(given, torch.Tensor) and not given.is_inference()
    ]


def _has_updated(case: Case, seen: observe.Observation) -> bool:
    """Batch norm updates its statistics without raising their versions."""
    values = [node["value"] for node in case.graph["inputs"]]
    left = ((values[place.path[0]], after) for place, after in seen.values.items() if place.what == "input")
    saved = (({key: part for key, part in value.items() if key != "device"}, after) for value, after in left)
    return not all(
        torch.equal(tensors.load_inputs([value], case.store)[0], after.cpu()) for value, after in saved
    )


def with_backward(case: Case) -> Case:
    return case.with_settings(case.settings | {"backward": True})


def describe_own_error(error: Exception) -> str:
    """Why a check has come to nothing."""
    if gpu.is_out_of_memory(error):
        return "its check does not fit in memory"
    if isinstance(error, ImportError) or isinstance(getattr(error, "obj", None), types.ModuleType):
        raise_if_moved(error)
    return f"gnaw cannot follow it ({type(error).__name__}: {str(error)[:100]})"


class CheckedGraph:
    """A graph of the program: compiles it, and checks some of its calls."""

    def __init__(
        self,
        process_of: Callable[[], Process],
        request: dynamo.CompileRequest,
        graph: Callable[..., Graph] = Graph,
    ) -> None:
        self._process_of = process_of
        self._join(process_of())
        self.graph = graph(request, self.process.plan["settings"])
        # The program itself runs eagerly when another compiler is under test.
        self.bypassed = self.graph.replaced or "test" in self.process.plan["rules"]
        self.compiled: Callable[..., Any] = request.module.forward
        self.eager = dynamo.forward_as_it_is(request.module)
        self._replays: dict[str, Harness] = {}
        self._draws: bool | None = None
        self.is_pure = False  # in its last check it has neither updated an input nor drawn a random number
        self.first: Case | None = None  # the case of the inputs that it was compiled for

    def _join(self, process: Process) -> None:
        """A forked worker has data of its own, so there the checks start again."""
        self.process, self.number = process, next(process.graph_numbers)
        self.checks = native.gnaw_checks_new(process.plan["every_call"])
        self.has_failed = False
        process.job_dir.write(f"{self.number}.json", {"unsaved": "it has not been called"})
        process.coverage.count(graphs=1)

    def skip(self, reason: str, what: str = "graph", option: str | None = None) -> None:
        self.process.coverage.skip(what, reason, self.graph.where, option)

    def save(self, inputs: Sequence[Any]) -> Case | None:
        """The case of a call. It is on disk before the compiler gets to see it."""
        try:
            with self.process.within_threads():
                case = self.graph.case(inputs, self.process.saved.store)
                self.publish(self.graph.portable(case))
        except GnawError as error:
            if error.code == CANNOT:
                raise
            self.process.job_dir.write(f"{self.number}.json", {"unsaved": str(error)})
            if not any(map(dynamo.is_fake, inputs)):
                self.skip(f"it cannot be saved: {str(error).partition(chr(10))[0][:300]}")
                self.checks.is_closed = True
            return None
        return case

    def publish(self, case: Case) -> None:
        self.process.saved.publish(self.number, case, self.graph.describe_foreign())

    @contextlib.contextmanager
    def checking(self, compiles: bool = False, prunes: bool = True) -> Iterator[None]:
        failures = self.process.failures_met
        try:
            with self.process.checking(self.number, compiles):
                try:
                    yield
                except (GnawError, OSError):
                    raise
                except Exception as error:  # it must not pass for the compiler's
                    if not gpu.fault():
                        self.skip(describe_own_error(error))
                if prunes:
                    self.process.prune()
        finally:
            if self.process.failures_met != failures:
                self.has_failed = self.checks.is_closed = True
                self.process.job_dir.write(f"{self.number}.status", native.GNAW_CHECKED)

    def compile(self, request: dynamo.CompileRequest) -> None:
        raised = None
        with self.checking(compiles=True), dynamo.outside_tracing():
            self.first = None if gpu.is_capturing() else self.save(request.inputs)
        with self.checking(compiles=True):
            try:
                with self.process.job_dir.during("compile"), self._batching(self.first):
                    self.compiled = self.compiled if self.bypassed else request.compile()
            except Exception as error:
                raised = error
                if dynamo.asks_to_restart(error):
                    self.process.job_dir.write(f"{self.number}.status", native.GNAW_DROPPED)
                elif isinstance(error, GnawError) and error.code == CANNOT:
                    raise
                elif not gpu.is_out_of_memory(error):
                    raise Found(describe_failure(error, True)) from None
        if raised:
            raise raised

    def _batching(self, case: Case | None) -> contextlib.AbstractContextManager[None]:
        """A block in which kernels are built together, if that gets to a failure sooner."""
        ops = len(case.graph["ops"]) if case and not (self.graph.is_indirect or self.bypassed) else 0
        return self.process.kernels.batching(native.gnaw_checks_may_batch(ops, kernels.count_threads()))

    def _check_without_batches(self, case: Case | None) -> None:
        """A bug may show only in kernels that Inductor has built itself. The program goes on with those."""
        if self.process.kernels.has_batch and self.process.may_check():
            with self.checking():
                self.process.trial.guarded("compile", self.process.kernels.replace_batches)
                if case and not self.checks.is_closed and self.checks.status == native.GNAW_CHECKED:
                    self.check_on_copies(case)

    def process_here(self) -> Process:
        if self.process.pid != os.getpid():
            self._join(self._process_of())
        return self.process

    def is_due(self, has_news: bool = False) -> bool:
        """Whether to check the call that is starting, which `has_news` if its inputs call for that."""
        process = self.process_here()
        whole_call = process.checked_call if process.sources else 0
        is_wanted = has_news or process.call_number == process.plan["call"]
        return native.gnaw_checks_take_call(self.checks, whole_call, is_wanted) and process.may_check()

    def passes_through(self) -> bool:
        """Whether the call is none of the program's own: it is traced, recomputed, or part of a check."""
        return (
            threading.get_ident() in self._process_of().checkers
            or dynamo.is_tracing()
            or dynamo.is_recomputing()
        )

    def call_aside(self, inputs: Sequence[Any]) -> Any:
        process = self._process_of()
        return (self.eager if process.graphs_run_eagerly and process.is_checking() else self.compiled)(
            *inputs
        )

    def call(self, inputs: Sequence[Any], is_due: bool) -> Any:
        process = self.process
        outcome: list[Any] = []
        case = None
        if is_due:
            with self.checking(prunes=not process.kernels.has_batch):
                case = self.save(inputs)
                if case and self.graph.is_indirect:
                    self._call_and_replay(case, inputs, outcome)
                elif case:
                    with self._beside_threads(case) as can_check:
                        if can_check:
                            self._call_checked(case, inputs, outcome)
        self._check_without_batches(case)
        process.failures_met += self.has_failed
        process.graphs_were_judged &= not self.graph.is_indirect and self.checks.status in (
            native.GNAW_CHECKED,
            native.GNAW_POSTPONED,
        )
        if outcome and isinstance(outcome[0], BaseException):
            raise outcome[0]
        return outcome[0] if outcome else self._call_unchecked(inputs)

    @contextlib.contextmanager
    def _beside_threads(self, case: Case) -> Iterator[bool]:
        """Yields whether a check can be made now. Other threads share torch's random generators."""
        if threading.active_count() == 1 or not effects.other_thread_runs_program():
            yield True
            return
        if self._draws is None:
            with self.process.aside(), randomness.left_alone():
                self._draws = side_effects.may_draw(self.graph.portable(case), self.process.job_dir.folder)
        if self._draws and not self.checks.is_closed:
            self._conclude({"invalid": "it draws random numbers beside other threads", "postponed": True})
        with randomness.left_alone():
            yield not self._draws

    def _call_unchecked(self, inputs: Sequence[Any]) -> Any:
        job_dir = self.process.job_dir
        self.process.note_unchecked_work(True)
        before = job_dir.enter("unchecked", self.number)
        try:
            return self.compiled(*inputs)
        except Exception as error:
            if (
                not (self.has_failed or self.bypassed or gpu.is_out_of_memory(error))
                and self.process.may_check()
            ):
                with self.checking():
                    if case := self.save(inputs):
                        self._judge_error(case, describe_failure(error, False))
            raise
        finally:
            job_dir.enter(*before)

    def _expect(self, case: Case) -> observe.Observation:
        return self.process.trial.expect(case)

    def _judge_error(self, case: Case, finding: Json) -> None:
        """It is no failure if eager mode has one too. Another rank may cause that of an indirect graph."""
        with self.process.aside():
            if self.graph.is_indirect:
                return self._conclude(self._replay(case))
            with contextlib.suppress(Found):
                self._expect(case)
                self.process.stop(finding)

    def _call_and_replay(self, case: Case, inputs: Sequence[Any], outcome: list[Any]) -> None:
        results = side_effects.Results()
        try:
            with results.recording(self.graph.with_effects), self.process.job_dir.during("unchecked"):
                outcome.append(self.compiled(*inputs))
        except Exception as error:
            outcome.append(error)
        for name in self.graph.with_effects if self.checks.status == native.GNAW_NOT_YET_CHECKED else ():
            reason = f"{side_effects.known[name]}, so it is not run again, and its recorded results are used"
            self.process.coverage.skip("op", reason, name)
        try:
            case = self.graph.portable(case, results)
        except GnawError as error:
            return self._conclude({"invalid": str(error)})
        self.check_on_copies(case)
        self._await_backward(case)

    def _call_checked(self, case: Case, inputs: Sequence[Any], outcome: list[Any]) -> None:
        """Adds to `outcome` what the program's call returned or raised, unless that is still to be made."""
        if self.bypassed:
            with self.process.aside():
                self._conclude(self._replay(case))
            return self._await_backward(case)
        before, self.is_pure, versions = randomness.state(), False, _versions(inputs)
        try:
            outcome.append(self.process.trial.guarded("run", self.compiled, *inputs))
        except Found as found:
            outcome.append(found.__cause__ or RuntimeError("gnaw has stopped a faulty kernel"))
            if found.__cause__ is None:
                raise
            return None if gpu.is_out_of_memory(found.__cause__) else self._judge_error(case, found.finding)
        values = observe.visible(case.graph, outcome[0], inputs)
        values = {place: thing for place, thing in values.items() if not self._is_float(place)}
        drew = randomness.state() != before
        with self.process.aside():
            try:
                expected = self._expect(case)
            except Found as found:
                self._conclude(found.finding, compiled_ran=True)
                return self._await_backward(case) if self.checks.status == native.GNAW_POSTPONED else None
            if drew or expected.drawn:
                del expected
                case = _with_eager_randomness(case)
                self._conclude(self._replay(case))
            else:
                self._conclude(self.process.trial.judge(case, observe.Observation(values), expected))
                is_asked = self.process.plan["every_call"] and _versions(inputs) == versions
                self.is_pure = is_asked and not _has_updated(case, expected)
        self._await_backward(case)

    def _is_float(self, place: observe.Place) -> bool:
        return place.what == "input" and place.path[0] in self.graph.floats

    def _await_backward(self, case: Case) -> None:
        with case.pointer() as pointer:
            needed = native.gnaw_checks_want_gradients(pointer)
        if needed:
            check = functools.partial(self._check_gradients, self.process.call_number)
            self.process.waiting.append((check, with_backward(case)))

    def check_again(self, inputs: Sequence[Any]) -> None:
        """For the call that has just returned, and has not updated its inputs."""
        with self.checking():
            if case := self.save(inputs):
                self.check_on_copies(case)
                self._await_backward(case)

    def _check_gradients(self, call_number: int | None, case: Case) -> None:
        if self.has_failed:
            return
        if self.checks.status == native.GNAW_POSTPONED:
            if not self.graph.foreign:
                self.publish(case)
                self.process.saved.keep(self.number)
            return
        with self.process.in_call(call_number):
            with self.checking(), self._batching(case):
                self.check_on_copies(case)
            self._check_without_batches(case)

    def check_on_copies(self, case: Case) -> None:
        with self._beside_threads(case) as can_check, self.process.aside(), cudagraphs.bypassed():
            if not can_check:
                return
            # Dynamo hands a graph its streams anew before each call.
            if self._replays or self.graph.is_indirect or self.graph.converter.lost_streams:
                return self._conclude(self._replay(case))
            self.publish(self.graph.portable(case))
            finding = self.process.trial.replay(case, self._call_on_copies)
            self._conclude(self._replay(case) if "unjudged" in finding else finding)

    def _call_on_copies(self, *inputs: Any) -> Any:
        return self.compiled(*self.graph.arguments(inputs))

    @cudagraphs.bypassed()
    @dynamo.keeping_streams()
    def _replay(self, case: Case) -> Json:
        """Compiles the case itself, once for each set of input types."""
        case = self.graph.portable(case)
        self.publish(case)
        settings.import_modules(case.settings)
        finding, judgeable = self._run_harness(case), _with_eager_randomness(case)
        if "unjudged" not in finding or judgeable.settings == case.settings:
            return finding
        self.publish(judgeable)
        return self._run_harness(judgeable)

    def _run_harness(self, case: Case) -> Json:
        trial = self.process.trial
        harness = Harness(case, trial.job_dir, trial.rules, is_whole=False)
        if harness.parts["ask"]:
            return trial.query(harness)
        # The graph that stands for an indirect one has the sizes of one call in its ops.
        key = harness.parts["reuse_key"], self.graph.is_indirect and harness.parts["definitions"]
        harness = self._replays.setdefault(str(key), harness)
        return trial.replay(case, harness.call_on, harness.parts["held"])

    def _conclude(self, finding: Json, compiled_ran: bool = False) -> None:
        native.gnaw_checks_conclude(
            self.checks, json.dumps(finding).replace("\\u0000", "\\u0020"), compiled_ran
        )
        if self.checks.stops:
            self.process.stop(finding)
        if self.checks.status == native.GNAW_POSTPONED:
            self.process.note(self.checks.note.decode(errors="replace"))
            self.process.saved.keep(self.number)
        elif self.checks.note:
            self.skip(self.checks.note.decode(errors="replace"))
        self.process.job_dir.write(f"{self.number}.status", self.checks.status)
