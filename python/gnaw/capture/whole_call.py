"""Standing between the program and one of its compiled functions, to compare whole calls with eager mode.

src/api/checks.c decides which calls. The graphs within a call are checked too, by calls.py, and they have the
last word on rounding.
"""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import torch

from gnaw import native
from gnaw.capture import call_code, graph, reach
from gnaw.capture.calls import describe_own_error
from gnaw.capture.process import Process, WaitingCall
from gnaw.errors import GnawError
from gnaw.internals import cudagraphs, dynamo, frames, gpu
from gnaw.native import Json
from gnaw.source import effects, errors, lookup
from gnaw.source.difference import Judge
from gnaw.source.rehearsal import FORWARD_ONLY, Backward, Call, Rehearsal
from gnaw.source.script import Codes, Script
from gnaw.source.state import Irreversible
from gnaw.source.visible import Observer, Visible

# What autograd knows of a tensor, which no check of a graph looks at.
_AUTOGRAD = r"\.requires_grad$|^type\(.*\.grad\)"


class CheckedFunction:
    """It lives as long as the compiled function does, and keeps nothing of a call's but text."""

    def __init__(self, process_of: Callable[[], Process], request: frames.Request, function: Any) -> None:
        self.process_of, self.request, self.function = process_of, request, function
        self.calls = native.GnawCalls()
        self.history = Script(request.options, request.backend == "export")  # the calls that have compiled
        self.codes: Codes = {}
        self.site = call_code.find_site()
        self.has_failed = False  # its failure is known, and the program has gone on

    @property
    def _written(self) -> Any:
        model = self.request.model
        return lookup.unwrapped(type(model).forward if isinstance(model, torch.nn.Module) else model)

    @property
    def where(self) -> str:
        found, model = self._written, self.request.model
        code = found.__code__ if found else None
        return f"{code.co_filename}:{code.co_firstlineno}" if code else type(model).__name__

    def __call__(self, compiled: Callable[..., Any], args: tuple[Any, ...], kwargs: Json) -> Any:
        process, thread = self.process_of(), threading.get_ident()
        if effects.is_without_compiler():
            return self.function(*args, **kwargs)
        if thread in process.checkers or thread in process.calling or dynamo.is_recomputing():
            return compiled(*args, **kwargs)
        process.coverage.count(calls=1)
        is_due = native.gnaw_calls_take(self.calls, process.plan["every_call"], process.plan["call"])
        process.calling[thread], compiles = self.calls.count, frames.count_compiles()
        failures = process.failures_met
        try:
            if process.waiting_calls:
                process.drop_old_calls(self, self.calls.count)
            if is_due and not self.has_failed and not frames.is_being_traced() and process.may_check():
                return self._call_checked(process, compiled, self.make_call(args, kwargs))
            return self._call_unchecked(process, compiled, args, kwargs, compiles)
        finally:
            del process.calling[thread]
            process.sources = None
            self.has_failed |= process.failures_met != failures
            if frames.count_compiles() != compiles:
                native.gnaw_calls_note_compile(self.calls)

    def note_code(self, process: Process) -> None:
        process.note_call_code(call_code.describe(self.site, self.codes))

    def make_call(self, args: tuple[Any, ...], kwargs: Json) -> Call:
        return Call(self.request.model, args, kwargs)

    @contextlib.contextmanager
    def checking(self, process: Process) -> Iterator[None]:
        """What stops a check in the block does not stop the program."""
        with (
            process.checking(process.job_dir.graph),
            process.within_threads(),
            cudagraphs.bypassed(),
            dynamo.keeping_streams(),
        ):
            try:
                yield
            except Irreversible as why:
                process.coverage.skip("call", str(why), self.where)
            except GnawError:
                raise
            except Exception as error:
                if gpu.fault():
                    return  # `process.checking` ends the program
                process.coverage.skip("call", describe_own_error(error), self.where)

    def _call_unchecked(
        self, process: Process, compiled: Callable[..., Any], args: Any, kwargs: Json, compiles: int
    ) -> Any:
        failures = process.failures_met
        try:
            output = compiled(*args, **kwargs)
        except Exception as error:
            is_known = self.has_failed or process.failures_met != failures
            if (
                not (is_known or gpu.is_out_of_memory(error) or frames.is_being_traced())
                and process.may_check()
            ):
                with self.checking(process):
                    self._check_again(process, compiled, self.make_call(args, kwargs), error)
            raise
        is_kept = self.codes and self.history.count < native.GNAW_CALLS_KEPT
        if frames.count_compiles() != compiles and is_kept and process.may_check():
            with self.checking(process):
                self.history.add(self.make_call(args, kwargs), self.codes, [])
        return output

    def _check_again(
        self, process: Process, compiled: Callable[..., Any], call: Call, error: Exception
    ) -> None:
        """For a call that has raised unwatched. Its state may have changed since, so both runs are made."""
        rehearsal = Rehearsal(call, process.job_dir.folder)
        if rehearsal.eagerly().error:
            process.blame_program(error)
        elif type(rehearsal.compiled(compiled).error) is type(error):
            self.conclude_error(process, rehearsal, error)

    def _call_checked(self, process: Process, compiled: Callable[..., Any], call: Call) -> Any:
        expected, compiles, failures = None, frames.count_compiles(), process.failures_met
        with self.checking(process):
            rehearsal = Rehearsal(call, process.job_dir.folder)
            expected = rehearsal.eagerly()
            self.codes = rehearsal.watcher.codes
        self.note_code(process)
        if expected is None:
            return compiled(*call.args, **call.kwargs)
        process.sources = functools.partial(self.write, process, rehearsal)
        process.begin_checked_call()
        try:
            with process.job_dir.during("call"):
                output = compiled(*call.args, **call.kwargs)
        except Exception as error:
            if expected.error:
                process.blame_program(error)
                process.coverage.count(checked_calls=1)
            elif process.failures_met != failures:
                process.coverage.count(checked_calls=1)
            elif not gpu.is_out_of_memory(error) and process.may_check():
                with self.checking(process):
                    self.conclude_error(process, rehearsal, error)
            raise
        if process.failures_met != failures or process.is_over:
            process.coverage.count(checked_calls=1)
            return output
        if not process.may_check():  # a graph that was not checked may have faulted
            return output
        with self.checking(process):
            self._judge_call(process, rehearsal, compiled, expected, output)
            process.coverage.count(checked_calls=1)
            if not self.calls.is_extra:
                self._await_backward(process, rehearsal, compiled, output)
            if frames.count_compiles() != compiles and self.history.count < native.GNAW_CALLS_KEPT:
                with (
                    rehearsal.snapshot.rewound()
                    if rehearsal.snapshot.can_rewind()
                    else contextlib.nullcontext()
                ):
                    self.history.add(call, self.codes, rehearsal.changed)
        return output

    def conclude_error(self, process: Process, rehearsal: Rehearsal, error: Exception) -> None:
        if not rehearsal.raises_while_compiling(error):
            self.fail(process, rehearsal, errors.only_compiled(error))
        process.blame_program(error)

    def _judge_call(
        self, process: Process, rehearsal: Rehearsal, compiled: Any, expected: Visible, output: Any
    ) -> None:
        tolerance = process.plan["rules"]["tolerance"]
        judge, quick = rehearsal.judge(expected, tolerance), Judge(expected, tolerance)
        actual = rehearsal.observe(output)
        if expected.error or quick.values(actual) or quick.aliasing(actual):
            if not rehearsal.snapshot.can_rewind():
                raise Irreversible(
                    "it differs from eager mode, but cannot be run again to tell that from rounding"
                )
            if expected.error and judge.repeated().error:
                self.fail(process, rehearsal, errors.only_eager(expected.error), "raises")
            is_judged = process.graphs_were_judged and not frames.is_in_dual_level()
            if found := self._find_difference(process, rehearsal, compiled, judge, actual, is_judged):
                self.fail(process, rehearsal, {"difference": found})
        if (
            "strides" not in process.doubts
            and (found := quick.strides(actual))
            and rehearsal.snapshot.can_rewind()
        ):
            self._doubt(process, rehearsal, "strides", FORWARD_ONLY, {"difference": found})

    def _find_difference(
        self,
        process: Process,
        rehearsal: Rehearsal,
        compiled: Any,
        judge: Judge,
        actual: Visible,
        is_judged: bool,
        backward: Backward = FORWARD_ONLY,
    ) -> Json | None:
        """With its graphs run op by op, Dynamo's code rounds and draws random numbers as eager mode does."""
        if rehearsal.draws_from_numpy:
            return judge.values(actual, _AUTOGRAD)
        with process.running_graphs_eagerly():
            traced = rehearsal.compiled(compiled, backward)
        found = None if traced.error else judge.values(traced)
        found = found or judge.values(actual, _AUTOGRAD if is_judged or rehearsal.draws else "")
        return found or judge.aliasing(actual)

    def _await_backward(self, process: Process, rehearsal: Rehearsal, compiled: Any, output: Any) -> None:
        results = Observer(process.job_dir.folder, reads_values=False)
        results.add({"output": output})
        outputs = {place: tensor for place, tensor in results.tensors.items() if tensor.requires_grad}
        if not outputs or not rehearsal.call.modes["grad"]:
            return
        mark = reach.Mark(outputs, process.checked_call)
        failures = process.failures_met
        number, is_judged, places = self.calls.count, process.graphs_were_judged, set(outputs)

        def check(most: int, reached: set[str]) -> None:
            # A library's model gives many results by design. That the parameters of an unused one get zeros
            # for None is not worth an alarm.
            is_partly = reached != places and lookup.owner_of(self._written) == "user"
            if process.failures_met != failures:
                return
            with self.checking(process), process.in_call(number):
                if not rehearsal.snapshot.can_rewind():
                    raise Irreversible(
                        "its tensors have changed before the backward pass, so its gradients are left out"
                    )
                for order in range(1, most + 1):
                    backward = Backward(order, tuple(sorted(reached)) if is_partly else ())
                    self._check_gradients(process, rehearsal, compiled, is_judged and order == 1, backward)

        process.waiting_calls.append(WaitingCall(self, number, mark.call, check))
        weakref.finalize(mark, process.drop_call, mark.call).atexit = False

    def _check_gradients(
        self, process: Process, rehearsal: Rehearsal, compiled: Any, is_judged: bool, backward: Backward
    ) -> None:
        tolerance = process.plan["rules"]["tolerance"]
        expected = rehearsal.eagerly(backward)
        actual = expected if expected.error else rehearsal.compiled(compiled, backward)
        if actual.error and not expected.error:
            # It is no failure unless the program takes such a gradient itself.
            self._doubt(process, rehearsal, "results", backward, errors.only_compiled(actual.error))
        elif Judge(expected, tolerance).values(actual):
            judge = rehearsal.judge(expected, tolerance, backward)
            if found := self._find_difference(
                process, rehearsal, compiled, judge, actual, is_judged, backward
            ):
                self.fail(process, rehearsal, {"difference": found | {"what": "gradient"}}, backward=backward)

    def scripts(self, rehearsal: Rehearsal) -> list[Script]:
        """The call by itself, and after those that have compiled."""
        scripts = [Script(self.request.options, self.history.exports)]
        scripts += [self.history.copy()] * bool(self.history.count)
        with rehearsal.snapshot.rewound():
            for script in scripts:
                script.add(rehearsal.call, rehearsal.watcher.codes, rehearsal.changed)
        return scripts

    def write(
        self,
        process: Process,
        rehearsal: Rehearsal,
        check: str = "results",
        backward: Backward = FORWARD_ONLY,
    ) -> list[Json]:
        scripts = self.scripts(rehearsal)
        with rehearsal.snapshot.rewound():
            settings = graph.source_settings(self.request.backend, rehearsal.draws)
            return [script.case(process.source_store, settings, check, backward) for script in scripts]

    def _doubt(
        self, process: Process, rehearsal: Rehearsal, check: str, backward: Backward, finding: Json
    ) -> None:
        """Notes a difference that matters only if the program fails later."""
        if check in process.doubts:
            return
        scripts, settings = (
            self.scripts(rehearsal),
            graph.source_settings(self.request.backend, rehearsal.draws),
        )
        write = lambda: [script.case(process.source_store, settings, check, backward) for script in scripts]  # noqa: E731
        process.doubts[check] = finding, process.describe_call(), write

    def fail(
        self,
        process: Process,
        rehearsal: Rehearsal,
        finding: Json,
        check: str = "results",
        backward: Backward = FORWARD_ONLY,
    ) -> NoReturn:
        process.sources = functools.partial(self.write, process, rehearsal, check, backward)
        process.coverage.count(checked_calls=1)
        self.has_failed, self.codes = True, rehearsal.watcher.codes
        self.note_code(process)
        process.stop(finding | {"whole_call": True})
