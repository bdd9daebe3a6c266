"""The findings that src/oracle/verdict.c turns into verdicts."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import torch

from gnaw import backends, gpu, settings
from gnaw.backends import printed
from gnaw.case import Case
from gnaw.errors import CANNOT, GnawError
from gnaw.internals.canaries import Canaries, Overrun
from gnaw.judge import command, compare, observe, reference
from gnaw.lib import Json
from gnaw.scene import Scene, describe_exception


class Found(BaseException):
    """Ends a trial, whoever catches exceptions on the way."""

    def __init__(self, finding: Json) -> None:
        self.finding = finding


def invalid(error: BaseException) -> Json:
    if isinstance(error, GnawError) and error.code == CANNOT:
        raise error
    own = isinstance(error, GnawError)
    return {"invalid": str(error) if own else f"{type(error).__name__}: {error}"[:2000], "eager": not own}


def describe_failure(error: BaseException, compiling: bool) -> Json:
    """The finding for what the code under test raised. After a kernel's fault any call may raise anything."""
    finding = describe_exception(error, compiling)
    fault = gpu.fault()
    return {"gpu_fault": fault, "frames": finding["frames"]} if fault else finding


@dataclass
class Trial:
    scene: Scene
    canaries: Canaries
    rules: Json  # "tolerance", and maybe "test" and "test_format"

    def expect(self, case: Case, deferred: Collection[int] = ()) -> observe.Observation:
        with self.scene.during("eager"):
            try:
                return observe.eagerly(case, observe.load(case, deferred), self.scene.folder)
            except Exception as error:
                raise Found(invalid(error)) from None

    def guarded(self, phase: str, function: Callable[..., Any], *args: Any) -> Any:
        """Calls the code under test."""
        try:
            with self.scene.during(phase), self.canaries.watching():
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
        with self.scene.during("judge"):
            witnesses = reference.witnesses(case, deferred, self.scene.folder)
            try:
                difference = compare.first_difference(actual, expected, witnesses, self.rules["tolerance"])
            except Exception as error:
                if not isinstance(error, GnawError) and not gpu.is_out_of_memory(error):
                    raise
                return invalid(error)
        return {"difference": difference} if difference else {}

    def _run(
        self, case: Case, compiled: Callable[..., Any], deferred: Collection[int]
    ) -> observe.Observation:
        return observe.observe(case, compiled, observe.load(case, deferred), self.scene.folder)

    def replay(self, case: Case, build: Callable[[Case], Any] = backends.build, calls: int = 1) -> Json:
        """Runs a case both ways. Each of the compiled `calls` gets fresh inputs, and is judged."""
        deferred = printed.loaded_inputs(case)
        try:
            expected = self.expect(case, deferred)
            if "test" in self.rules:
                return command.ask(case, self.rules, self.scene)
            with settings.compiler_config(case.settings):
                compiled = self.guarded("compile", build, case)
                for _ in range(calls):
                    if calls > 1:
                        torch.compiler.cudagraph_mark_step_begin()
                    actual = self.guarded("run", self._run, case, compiled, deferred)
                    if finding := self.judge(case, actual, expected, deferred):
                        return finding
            return {}
        except Found as found:
            return found.finding
        except GnawError as error:
            return invalid(error)
