"""Standing between the program and torch.export: around an export, and the calls of what it gives."""

import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch

from gnaw.capture import graph
from gnaw.capture.process import Process
from gnaw.capture.whole_call import CheckedFunction
from gnaw.internals import frames, gpu
from gnaw.native import Json
from gnaw.source import errors, owners
from gnaw.source.rehearsal import Call, Rehearsal
from gnaw.source.visible import Observer, Visible, is_data

by_program: weakref.WeakKeyDictionary[Any, "CheckedExport"] = weakref.WeakKeyDictionary()


def _updates_tensors_alone(rehearsal: Rehearsal) -> bool:
    """An exported program keeps the state that is in tensors. Python's is frozen by design."""
    changed = [thing for thing in rehearsal.changed if not isinstance(thing, torch.Generator)]
    return bool(changed) and all(isinstance(thing, (torch.Tensor, torch.UntypedStorage)) for thing in changed)


def _identify(module: Any) -> Any:
    """Changes if the program edits an exported module, or gives it hooks or other tensors."""
    held = [
        *module.parameters(),
        *module.buffers(),
        *module._forward_hooks.values(),
        *module._forward_pre_hooks.values(),
    ]
    return module.code, [*map(id, held)]


class CheckedExport(CheckedFunction):
    def __init__(self, process_of: Callable[[], Process], request: frames.Request) -> None:
        super().__init__(process_of, request, request.model)
        self.code = ""  # of the exported graph, to tell whether the program has edited that
        self.has_state = False
        self._frozen: Json | None = None  # the module's state at the export, if no call changes it
        self._settings: Json = {}

    def make_call(self, args: tuple[Any, ...], kwargs: Json) -> Call:
        return Call(self.request.model, args, kwargs, shows_state=False)

    def _describe_state(self, process: Process) -> Json:
        observer = Observer(process.job_dir.folder, reads_values=False)
        observer.add({"self": self.request.model})
        for names, name in ((names, name) for code, names in self.codes.items() for name in code.co_names):
            observer.add(
                {name: names[name]}
                if name in names and owners.of_globals(names) == "user" and is_data(names[name])
                else {}
            )
        return observer.seen.parts | {place: id(tensor) for place, tensor in observer.tensors.items()}

    def export(self, process: Process, call: Call, export: Callable[[], Any]) -> Any:
        expected = None
        process.coverage.count(calls=1)
        with self.checking(process):
            rehearsal = Rehearsal(call, process.job_dir.folder)
            expected = rehearsal.eagerly()
            self.codes = rehearsal.watcher.codes
        self.note_code(process)
        try:
            with process.job_dir.during("call" if expected else process.job_dir.phase):
                program = export()
        except Exception as error:
            if expected and expected.error:
                process.blame_program(error)
            elif expected and not gpu.is_out_of_memory(error):
                with self.checking(process):
                    CheckedFunction.conclude_error(self, process, rehearsal, error)
            raise
        with self.checking(process):
            if expected and not expected.error:
                self._check_examples(process, rehearsal, expected, program)
                by_program[program] = self
        return program

    def _check_examples(
        self, process: Process, rehearsal: Rehearsal, expected: Visible, program: Any
    ) -> None:
        module = program.module()
        self.has_state, self.code = _updates_tensors_alone(rehearsal), program.graph_module.code
        self._compare(process, rehearsal, expected, module)
        if self.has_state:
            rehearsal.call = dataclasses.replace(rehearsal.call, times=2)
            self._compare(process, rehearsal, rehearsal.eagerly(), module)
        process.coverage.count(checked_calls=1)
        self._settings = graph.source_settings(self.request.backend, False)
        (self.history,) = self.scripts(rehearsal)
        self._frozen = None if rehearsal.changed else self._describe_state(process)

    def _compare(self, process: Process, rehearsal: Rehearsal, expected: Visible, module: Any) -> None:
        actual = expected if expected.error else rehearsal.compiled(module)
        if actual.error and not expected.error:
            self.fail(process, rehearsal, errors.only_compiled(actual.error))
        if rehearsal.draws_from_numpy or rehearsal.draws_from_python:
            return  # an export keeps the numbers that were drawn while it was traced
        if found := rehearsal.judge(expected, process.plan["rules"]["tolerance"]).values(actual):
            self.fail(process, rehearsal, {"difference": found})

    def write_for_package(self, process: Process, options: Json) -> list[Json]:
        settings = self._settings | {"backend": "aoti"} | ({"options": options} if options else {})
        return [self.history.case(process.source_store, settings)]

    def check_package_state(self, process: Process, program: Any, load: Callable[[], Any]) -> None:
        """Calls a package of its own twice, since what a package keeps between calls cannot be seen."""
        args, kwargs = program.example_inputs
        with self.checking(process):
            rehearsal = Rehearsal(
                Call(program.module(), args, kwargs, shows_state=False, times=2),
                process.job_dir.folder,
            )
            expected = rehearsal.eagerly()
            actual = expected if expected.error or rehearsal.draws else rehearsal.compiled(load())
            judge = rehearsal.judge(expected, process.plan["rules"]["tolerance"])
            if found := judge.values(actual, r"^(?!type)(?!.*requires_grad$)"):
                process.stop({"difference": found, "whole_call": True})

    # Later calls of program.module(). They raise by design where their arguments break the export's guards.

    def conclude_error(self, process: Process, rehearsal: Rehearsal, error: Exception) -> None:
        pass

    def _await_backward(self, process: Process, rehearsal: Rehearsal, compiled: Any, output: Any) -> None:
        pass

    def _find_difference(
        self, process: Process, rehearsal: Rehearsal, compiled: Any, judge: Any, actual: Visible, *_: Any
    ) -> Json | None:
        return None if self._describe_state(process) != self._frozen else judge.values(actual)


def intercept(process_of: Callable[[], Process]) -> None:
    def export(request: frames.Request, args: tuple[Any, ...], kwargs: Json, run: Callable[[], Any]) -> Any:
        process, thread = process_of(), threading.get_ident()
        if thread in process.checkers or thread in process.calling:
            return run()
        checked = CheckedExport(process_of, request)
        with process.in_call(1):
            return checked.export(process, checked.make_call(args, kwargs), run)

    def handler_for(program: Any, module: Any) -> frames.Handler | None:
        checked = by_program.get(program)
        if not checked or checked._frozen is None or program.graph_module.code != checked.code:
            return None
        return functools.partial(handle, checked, _identify(module))

    def handle(
        checked: CheckedExport, identity: Any, compiled: Any, args: tuple[Any, ...], kwargs: Json
    ) -> Any:
        is_edited = _identify(compiled.args[0]) != identity
        return compiled(*args, **kwargs) if is_edited else checked(compiled, args, kwargs)

    frames.intercept_export(export)
    frames.intercept_exported_calls(handler_for)
