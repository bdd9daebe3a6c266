"""Standing between the program and one of its compiled graphs. src/api/checks.c decides what is checked."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from gnaw import native
from gnaw.capture.graph import Graph
from gnaw.capture.process import Process
from gnaw.case import Case, randomness, settings
from gnaw.errors import CANNOT, GnawError
from gnaw.internals import cudagraphs, dynamo, gpu
from gnaw.native import Json
from gnaw.run import observe
from gnaw.run.findings import Found, describe_failure
from gnaw.run.harness import Harness


def _with_eager_randomness(case: Case) -> Case:
    with case.pointer() as pointer:
        return case.with_settings(json.loads(native.gnaw_checks_judgeable(pointer)))


class CheckedGraph:
    """A graph of the program: compiles it, and checks its first calls."""

    def __init__(
        self, process: Process, request: dynamo.CompileRequest, graph: Callable[..., Graph] = Graph
    ) -> None:
        self.process, self.number = process, process.count
        process.count += 1
        self.graph = graph(request, process.plan["settings"], process.store)
        self.checks = native.gnaw_checks_new(process.plan["every_call"], self.graph.collective)
        # The program itself runs eagerly when another compiler is under test.
        self.bypassed = self.graph.replaced or "test" in process.plan["rules"]
        self.compiled: Callable[..., Any] = request.module.forward
        self._eager = dynamo.forward_as_it_is(request.module)
        self._replays: dict[str, Harness] = {}
        self._first: Case | None = None

    def save(self, inputs: Sequence[Any]) -> Case | None:
        """The case of a call. It is on disk before the compiler gets to see it."""
        try:
            case = self.graph.case(inputs)
            if self.graph.collective and (self._first or dynamo.is_recompiling()):
                # The other ranks would not join in another run.
                raise GnawError("it has collectives, and only their first run is recorded")
            self.publish(self.graph.portable(case))
        except GnawError as error:
            if error.code == CANNOT:
                raise
            self.process.note(f"a graph cannot be saved, so it is not checked: {error}")
            self.process.job_dir.write(f"{self.number}.json", {"unsaved": str(error)})
            self.checks.calls_left = 0
            return None
        return case

    def publish(self, case: Case) -> None:
        self.process.cases[self.number] = case
        self.process.job_dir.write(
            f"{self.number}.json", {"case": case.json, "lost": self.graph.describe_foreign()}
        )

    def compile(self, request: dynamo.CompileRequest) -> Callable[..., Any]:
        with self.process.checking(self.number):
            with dynamo.outside_tracing():
                if not gpu.is_capturing():
                    self._first = self.save(request.inputs) and self.process.cases[self.number]
            try:
                with self.process.job_dir.during("compile"):
                    self.compiled = self.compiled if self.bypassed else request.compile()
            except Exception as error:
                if dynamo.asks_to_restart(error) or (isinstance(error, GnawError) and error.code == CANNOT):
                    raise
                if gpu.is_out_of_memory(error):
                    raise
                raise Found(describe_failure(error, True)) from None

        def call(*inputs: Any) -> Any:
            if self.process.graphs_run_eagerly and self.process.checker == threading.get_ident():
                return self._eager(*inputs)
            returned = self._call(inputs)
            self.process.graphs_were_judged &= self.checks.status in (
                native.GNAW_CHECKED,
                native.GNAW_POSTPONED,
            )
            return returned

        return call

    def _call(self, inputs: Sequence[Any]) -> Any:
        process = self.process
        if process.pid != os.getpid() or process.checker == threading.get_ident():
            return self.compiled(*inputs)
        whole_call = process.checked_call if process.sources else 0
        if not (
            (self.checks.calls_left or whole_call)
            and process.may_check()
            and native.gnaw_checks_take_call(self.checks, whole_call)
        ):
            return self._call_unchecked(inputs)
        if self.graph.collective:
            with process.checking(self.number), settings.no_modes():
                self._conclude(self._replay(process.cases[self.number]))
            return self._call_unchecked(inputs)
        with process.checking(self.number):
            case = self.save(inputs)
            outcome = self._call_checked(case, inputs) if case else None
            process.prune()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome[0] if outcome else self._call_unchecked(inputs)

    def _call_unchecked(self, inputs: Sequence[Any]) -> Any:
        try:
            self.process.note_unchecked_work(True)
            with self.process.job_dir.during("unchecked", self.number):
                return self.compiled(*inputs)
        except Exception as error:
            if gpu.is_out_of_memory(error) or not self.process.may_check():
                raise
            with self.process.checking(self.number), settings.no_modes():
                case = None if self.bypassed or self.graph.collective else self.save(inputs)
                if case and self._runs_eagerly(case):
                    raise Found(describe_failure(error, False)) from None
            raise

    def _expect(self, case: Case) -> observe.Observation:
        return self.process.trial.expect(case)

    def _runs_eagerly(self, case: Case) -> bool:
        try:
            self._expect(case)
        except Found:
            return False
        return True

    def _call_checked(self, case: Case, inputs: Sequence[Any]) -> tuple[Any] | BaseException | None:
        """What the program's call returned or raised; None if it is still to be made."""
        if self.bypassed:
            with settings.no_modes():
                self._conclude(self._replay(case))
            self._await_backward(case)
            return None
        before = randomness.state()
        try:
            returned = self.process.trial.guarded("run", self.compiled, *inputs)
        except Found as found:
            with settings.no_modes():
                if found.__cause__ is None or (
                    not gpu.is_out_of_memory(found.__cause__) and self._runs_eagerly(case)
                ):
                    raise
            return found.__cause__
        values = observe.visible(case.graph, returned, inputs)
        values = {place: thing for place, thing in values.items() if not self._is_float(place)}
        drew = randomness.state() != before
        with settings.no_modes():
            try:
                expected = self._expect(case)
            except Found as found:
                self._conclude(found.finding, compiled_ran=True)
                if self.checks.status == native.GNAW_POSTPONED:
                    self._await_backward(case)
                return (returned,)
            if drew or expected.drawn:
                del expected
                case = _with_eager_randomness(case)
                self._conclude(self._replay(case))
            else:
                self._conclude(self.process.trial.judge(case, observe.Observation(values), expected))
        self._await_backward(case)
        return (returned,)

    def _is_float(self, place: observe.Place) -> bool:
        return place.what == "input" and place.path[0] in self.graph.floats

    def _await_backward(self, case: Case) -> None:
        with case.pointer() as pointer:
            needed = native.gnaw_checks_want_gradients(pointer)
        if needed:
            self.process.waiting.append(
                (self.check_gradients, case.with_settings(case.settings | {"backward": True}))
            )

    def check_gradients(self, case: Case) -> None:
        if self.checks.status == native.GNAW_POSTPONED:
            return self.publish(case) if not self.graph.foreign else None
        with self.process.checking(self.number), settings.no_modes(), cudagraphs.bypassed():
            # Dynamo hands a graph its streams anew before each call.
            if self._replays or self.graph.converter.lost_streams:
                return self._conclude(self._replay(case))
            self.publish(self.graph.portable(case))
            self._conclude(self.process.trial.replay(case, self._call_on_copies))

    def _call_on_copies(self, *inputs: Any) -> Any:
        return self.compiled(*self.graph.arguments(inputs))

    @cudagraphs.bypassed()
    @dynamo.keeping_streams()
    def _replay(self, case: Case) -> Json:
        """Compiles the case itself, once for each set of input types."""
        case = case if self.graph.collective else self.graph.portable(case)
        self.publish(case)
        try:
            settings.import_modules(case.settings)
        except GnawError as error:
            self.process.stop(error.as_answer())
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
        harness = self._replays.setdefault(str(harness.parts["reuse_key"]), harness)
        return trial.replay(case, harness.call_on, harness.parts["held"])

    def _conclude(self, finding: Json, compiled_ran: bool = False) -> None:
        native.gnaw_checks_conclude(
            self.checks, json.dumps(finding).replace("\\u0000", "\\u0020"), compiled_ran
        )
        if self.checks.stops:
            raise Found(finding)
        if self.checks.note:
            self.process.note(self.checks.note.decode(errors="replace"))
        self.process.job_dir.write(f"{self.number}.status", self.checks.status)
