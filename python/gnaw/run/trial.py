"""Running a case both ways, to a finding."""

import pkgutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import torch

from gnaw.case import Case, settings
from gnaw.errors import GnawError
from gnaw.internals import gpu
from gnaw.internals.canaries import Canaries, Overrun
from gnaw.native import Json
from gnaw.run import compare, observe, reference
from gnaw.run.findings import Found, describe_failure, invalid
from gnaw.run.harness import Harness
from gnaw.run.job_dir import JobDir


@dataclass
class Trial:
    job_dir: JobDir
    canaries: Canaries
    rules: Json  # "tolerance", and maybe "test" and "test_format"

    def expect(self, case: Case, harness: Harness | None = None) -> observe.Observation:
        """The run in eager mode: of the harness if there is one, or else of the graph, op by op."""
        folder = self.job_dir.folder
        with self.job_dir.during("eager"):
            try:
                expected = (
                    harness.observe_eagerly()
                    if harness
                    else observe.eagerly(case, observe.load(case), folder)
                )
            except Exception as error:
                raise Found(invalid(error)) from None
        self.job_dir.write("draws.json", bool(expected.drawn))
        return expected

    def guarded(self, phase: str, function: Callable[..., Any], *args: Any) -> Any:
        """Calls the code under test."""
        try:
            with self.job_dir.during(phase), self.canaries.watching():
                returned = function(*args)
                gpu.synchronize()
                return returned
        except Overrun as overrun:
            raise Found({"overrun": True, "frames": [overrun.frame]}) from None
        except GnawError as error:
            raise Found(invalid(error)) from None
        except Exception as error:
            finding = describe_failure(error, phase == "compile")
            raise Found(finding) from error if "exception" in finding else None

    def judge(
        self,
        case: Case,
        actual: observe.Observation,
        expected: observe.Observation,
        deferred: Collection[int] = (),
    ) -> Json:
        if actual.drawn != expected.drawn:
            return {"unjudged": True}
        with self.job_dir.during("judge"):
            witnesses = reference.witnesses(case, deferred, self.job_dir.folder)
            try:
                difference = compare.first_difference(actual, expected, witnesses, self.rules["tolerance"])
            except Exception as error:
                if not isinstance(error, GnawError) and not gpu.is_out_of_memory(error):
                    raise
                return invalid(error)
        return {"difference": difference} if difference else {}

    def replay(self, case: Case, compiled: Callable[..., Any], held: Collection[int] = ()) -> Json:
        """Inside the user's program, on inputs that borrow its memory. `compiled` takes all the case's
        inputs, and keeps its own copies of those that are `held`."""
        try:
            expected = self.expect(case)
            with settings.compiler_config(case.settings):
                actual = self.guarded(
                    "run", lambda: observe.observe(case, compiled, observe.load(case), self.job_dir.folder)
                )
            for index in held:
                del actual.values[observe.Place("input", (index,))]
            return self.judge(case, actual, expected)
        except Found as found:
            return found.finding
        except GnawError as error:
            return invalid(error)

    def query(self, harness: Harness) -> Json:
        """Runs the text that the case's repro would hold. Each compiled call is judged."""
        case, parts = harness.case, harness.parts
        try:
            with settings.compiler_config({} if parts["ask"] else case.settings):
                expected = self.expect(case, harness if harness.is_whole else None)
                if parts["ask"]:
                    return pkgutil.resolve_name(parts["ask"])(case, self.rules, self.job_dir)
                for _ in range(parts["calls"]):
                    if parts["calls"] > 1:
                        torch.compiler.cudagraph_mark_step_begin()
                    actual = self.guarded("run", harness.run, harness.compiled)
                    if finding := self.judge(case, actual, expected, parts["loaded"]):
                        return finding
            return {}
        except Found as found:
            return found.finding
        except GnawError as error:
            return invalid(error)
