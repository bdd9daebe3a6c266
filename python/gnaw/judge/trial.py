"""The findings that src/oracle/verdict.c turns into verdicts."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from gnaw import backends, settings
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
                return function(*args)
        except Overrun as overrun:
            raise Found({"overrun": True, "frames": [overrun.frame]}) from None
        except GnawError as error:
            raise Found(invalid(error)) from None
        except Exception as error:
            raise Found(describe_exception(error, phase == "compile")) from error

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
            difference = compare.first_difference(actual, expected, witnesses, self.rules["tolerance"])
        return {"difference": difference} if difference else {}

    def replay(self, case: Case, build: Callable[[Case], Any] = backends.build) -> Json:
        """Runs a case both ways, on fresh inputs."""
        deferred = printed.loaded_inputs(case)
        try:
            expected = self.expect(case, deferred)
            if "test" in self.rules:
                return command.ask(case, self.rules, self.scene)
            with settings.compiler_config(case.settings):
                compiled, inputs = self.guarded("compile", build, case), observe.load(case, deferred)
                actual = self.guarded("run", observe.observe, case, compiled, inputs, self.scene.folder)
            return self.judge(case, actual, expected, deferred)
        except Found as found:
            return found.finding
        except GnawError as error:
            return invalid(error)
