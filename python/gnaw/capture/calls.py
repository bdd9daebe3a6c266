"""Standing between the program and one of its compiled graphs."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from gnaw import backends, gpu, randomness, settings
from gnaw.capture.graph import Graph
from gnaw.capture.process import Watch
from gnaw.case import Case
from gnaw.errors import CANNOT, GnawError
from gnaw.internals import cudagraphs, dynamo
from gnaw.judge import command, observe
from gnaw.judge.trial import Found, describe_failure
from gnaw.lib import Json


def _with_eager_randomness(case: Case) -> Case:
    return case.with_settings(settings.with_eager_randomness(case.settings))


def _lacks_memory(finding: Json) -> bool:
    error = finding.get("exception")
    return gpu.is_out_of_memory(
        f"{error['type']}: {error['message']}" if error else finding.get("invalid", "")
    )


class Watched:
    """A graph of the program: compiles it, and checks its first calls."""

    def __init__(self, watch: Watch, handover: dynamo.Handover, graph: Callable[..., Graph] = Graph) -> None:
        self.watch, self.number = watch, watch.count
        watch.count += 1
        self.graph = graph(handover, watch.plan["settings"], watch.store)
        self.calls_left = watch.plan["calls"]
        # The program itself runs eagerly when another compiler is under test.
        self.bypassed = self.graph.replaced or "test" in watch.plan["rules"]
        self.compiled: Callable[..., Any] = handover.module.forward
        self._replays: dict[str, Any] = {}
        self._first: Case | None = None
        self._status = ""  # see src/oracle/capture.c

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
            self.watch.note(f"a graph cannot be saved, so it is not checked: {error}")
            self.watch.scene.write(f"{self.number}.json", {"unsaved": str(error)})
            self.calls_left = 0
            return None
        return case

    def publish(self, case: Case) -> None:
        self.watch.cases[self.number] = case
        self.watch.scene.write(
            f"{self.number}.json", {"case": case.json, "lost": self.graph.describe_foreign()}
        )

    def compile(self, handover: dynamo.Handover) -> Callable[..., Any]:
        with self.watch.checking(self.number):
            with dynamo.outside_tracing():
                if not gpu.is_capturing():
                    self._first = self.save(handover.inputs) and self.watch.cases[self.number]
            try:
                with self.watch.scene.during("compile"):
                    self.compiled = self.compiled if self.bypassed else handover.compile()
            except Exception as error:
                if dynamo.is_request(error) or (isinstance(error, GnawError) and error.code == CANNOT):
                    raise
                finding = describe_failure(error, True)
                if _lacks_memory(finding):
                    raise
                raise Found(finding) from None

        def call(*inputs: Any) -> Any:
            return self._call(inputs)

        return call

    def _call(self, inputs: Sequence[Any]) -> Any:
        watch = self.watch
        if watch.pid != os.getpid() or watch.checker == threading.get_ident():
            return self.compiled(*inputs)
        if self.calls_left == 0 or not watch.may_check():
            return self._call_unchecked(inputs)
        self.calls_left -= 1
        if self.graph.collective:
            self.calls_left = 0
            with watch.checking(self.number), settings.no_modes():
                self._conclude(self._replay(watch.cases[self.number]))
            return self._call_unchecked(inputs)
        with watch.checking(self.number):
            case = self.save(inputs)
            outcome = self._call_checked(case, inputs) if case else None
            watch.prune()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome[0] if outcome else self._call_unchecked(inputs)

    def _call_unchecked(self, inputs: Sequence[Any]) -> Any:
        try:
            self.watch.note_unchecked_work(True)
            with self.watch.scene.during("unchecked", self.number):
                return self.compiled(*inputs)
        except Exception as error:
            if gpu.is_out_of_memory(error) or not self.watch.may_check():
                raise
            with self.watch.checking(self.number), settings.no_modes():
                case = None if self.bypassed or self.graph.collective else self.save(inputs)
                if case and self._runs_eagerly(case):
                    raise Found(describe_failure(error, False)) from None
            raise

    def _expect(self, case: Case) -> observe.Observation:
        return self.watch.trial.expect(case)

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
            returned = self.watch.trial.guarded("run", self.compiled, *inputs)
        except Found as found:
            with settings.no_modes():
                if found.__cause__ is None or (not _lacks_memory(found.finding) and self._runs_eagerly(case)):
                    raise
            return found.__cause__
        values = observe.visible(case.graph, returned, inputs)
        values = {place: thing for place, thing in values.items() if not self._is_float(place)}
        drew = randomness.state() != before
        with settings.no_modes():
            try:
                expected = self._expect(case)
            except Found as found:
                self._skip(found.finding)
                if self._status == "postponed":
                    self._await_backward(case)
                return (returned,)
            if drew or expected.drawn:
                del expected
                case = _with_eager_randomness(case)
                self._conclude(self._replay(case))
            else:
                self._conclude(self.watch.trial.judge(case, observe.Observation(values), expected))
        self._await_backward(case)
        return (returned,)

    def _is_float(self, place: observe.Place) -> bool:
        return place.what == "input" and place.path[0] in self.graph.floats

    def _await_backward(self, case: Case) -> None:
        needed = any(node["value"].get("requires_grad") for node in case.graph["inputs"])
        if needed and case.settings.get("grad") and backends.has_gradients(case):
            self.watch.waiting.append(
                (self.check_gradients, case.with_settings(case.settings | {"backward": True}))
            )

    def check_gradients(self, case: Case) -> None:
        if self._status == "postponed":
            return self.publish(case) if not self.graph.foreign else None
        with self.watch.checking(self.number), settings.no_modes(), cudagraphs.bypassed():
            # Dynamo hands a graph its streams anew before each call.
            if self._replays or self.graph.converter.lost_streams:
                return self._conclude(self._replay(case))
            self.publish(self.graph.portable(case))
            self._conclude(self.watch.trial.replay(case, lambda _: self._call_on_copies))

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
            self.watch.stop(error.as_answer())

        def build(case: Case) -> Any:
            key = f"{case.settings.get('config')} {backends.reuse_key(case)}"
            if key not in self._replays:
                self._replays[key] = backends.build(case)
            return self._replays[key]

        finding, judgeable = self.watch.trial.replay(case, build), _with_eager_randomness(case)
        if "unjudged" not in finding or judgeable.settings == case.settings:
            return finding
        self.publish(judgeable)
        return self.watch.trial.replay(judgeable, build)

    def _set_status(self, status: str) -> None:
        if self._status not in (status, "postponed") and (self._status, status) != ("checked", "skipped"):
            self._status = status
            self.watch.scene.write(f"{self.number}.status", status)

    def _skip(self, finding: Json) -> None:
        if _lacks_memory(finding):
            self.watch.note(
                "a graph's check does not fit beside the program, so it is made once that has ended"
            )
            self._set_status("postponed")
            self.calls_left = 0
            return
        reason = finding["invalid"].replace(":\n  ", ": ").splitlines()[0]
        self.watch.note(f"a graph is not checked: {reason}")
        self._set_status("skipped")

    def _conclude(self, finding: Json) -> None:
        if _lacks_memory(finding) or ("invalid" in finding and not finding["eager"]):
            self._skip(finding)
        elif "unjudged" in finding:
            self.watch.note("a graph's values are not checked: it draws other random numbers than eager mode")
        elif "invalid" not in finding:
            if finding and not command.passes(finding):
                raise Found(finding)
            self._set_status("checked")
