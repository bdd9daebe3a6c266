"""Runs the text that src/harness prints for a case, which is the text of its repro."""

import json
import linecache
import pathlib
import pkgutil
import sys
import tempfile
import types
from collections.abc import Callable
from typing import Any

import torch

from gnaw import native
from gnaw.case import Case, randomness, retrace, to_fx
from gnaw.errors import GnawError
from gnaw.internals import dynamo, gpu
from gnaw.native import Json
from gnaw.run import observe, spill
from gnaw.run.findings import Found, describe_failure
from gnaw.run.job_dir import JobDir


def print_parts(case: Case, flags: int = 0, lowered: Json | None = None) -> Json:
    with case.pointer() as pointer:
        flags |= native.GNAW_WITH_OFFLOAD * case.offload
        return json.loads(native.gnaw_harness_text(pointer, flags, lowered and json.dumps(lowered)))


def verify_backend(name: str) -> None:
    """Raises GnawError unless torch.compile has a backend of this name, or "module:function" exists."""
    try:
        pkgutil.resolve_name(name) if ":" in name else dynamo.find_backend(name)
    except Exception as error:
        if ":" in name:
            raise GnawError(f"cannot find the backend {name}: {type(error).__name__}: {error}") from None
        known = ", ".join(
            sorted({"aoti", "export", "xla", "aot_eager", "eager", *torch.compiler.list_backends()})
        )
        raise GnawError(f"there is no backend '{name}': give module:function, or one of {known}") from None


class Harness:
    """With `is_whole` the text sets torch up and makes the inputs. Without, it only compiles and calls,
    which is all that it may do inside the user's program."""

    def __init__(self, case: Case, job_dir: JobDir, rules: Json, is_whole: bool = True) -> None:
        self.case, self.job_dir, self.is_whole = case, job_dir, is_whole
        self._flags = native.GNAW_WITH_RUN * is_whole | native.GNAW_WITH_COMMAND * ("test" in rules)
        self.parts = print_parts(case, self._flags)
        self._names: Json = {}  # the globals of the text, once it has run
        self._lowered: Json | None = None
        self._built: Any = None  # the compiled function, or the variables that compiling has left

    def _define(self) -> None:
        if self.parts["compiled"]:
            verify_backend(self.case.settings.get("backend", "inductor"))
        module = types.ModuleType(f"gnaw_model_{id(self)}")
        sys.modules[module.__name__] = module  # where Dynamo looks for a function's globals
        self._names = vars(module)
        self._names.update(torch=torch, INPUTS=pathlib.Path(self.case.store))
        source = self.parts["imports"] + self.parts["setup"] + self.parts["definitions"]
        file = f"<model {hash(source):x}>"
        linecache.cache[file] = (len(source), None, source.splitlines(True), file)
        try:
            exec(compile(source, file, "exec"), self._names)
        except ImportError as error:
            raise GnawError(f"cannot import {error.name}: {error}") from None
        if self.parts["trace"] and self.parts["eager"] == "model":
            model = self._names["model"]
            model.__code__ = model.__code__.replace(co_name="forward")  # or else export records no op's line

    def _prepare(self) -> None:
        if self.parts["lower"] and not self._lowered:
            # Whatever goes wrong in this phase, a crash included, is not the backend's failure.
            with self.job_dir.during("lower"), retrace.errors_mean_cannot("lower the graph", "gnaw"):
                self._lowered = pkgutil.resolve_name(self.parts["lower"])(self.case)
            self.parts = print_parts(self.case, self._flags, self._lowered)
            self._define()
        if not self._names:
            self._define()
        if self._lowered:
            self.job_dir.write(
                "lowered.json", self._lowered
            )  # A program may have lowered other graphs since.

    def _build(self, inputs: Json) -> Any:
        if self.parts["compiled"]:
            try:
                return eval(self.parts["compiled"], self._names)
            except Exception as error:
                raise GnawError(f"torch.compile refuses the case's settings: {str(error)[:300]}") from None
        with self.job_dir.during("compile"), randomness.seeded(), tempfile.TemporaryDirectory() as scratch:
            names = self._names | inputs | {"SCRATCH": scratch}
            with retrace.errors_mean_cannot("export the case"):
                exec(self.parts["trace"], names)
            try:
                exec(self.parts["compile"], names)
            except Exception as error:
                raise Found(describe_failure(error, True)) from None
        return {name: thing for name, thing in names.items() if name not in inputs}

    def compiled(self, *arguments: Any) -> Any:
        """Takes the model's parameters, and compiles at the first call."""
        variables = [self.parts["variables"][index] for index in self.parts["parameters"]]
        inputs = dict(zip(variables, arguments, strict=True))
        if self._built is None:
            self._built = self._build(inputs)
        if self.parts["result"]:
            names = self._built | inputs
            exec(self.parts["call"], names)
            return eval(self.parts["result"], names)
        try:
            return self._built(*arguments)
        except Exception as error:
            if dynamo.is_tracing_error(error):
                raise GnawError(f"Dynamo cannot trace the case: {str(error)[:2000]}") from None
            raise

    def _as_graph_returns(self, returned: Any) -> Any:
        count = len(self.case.graph["outputs"])
        return returned if count > 1 or self.case.graph.get("bare_output") else (returned,) * count

    def call_on(self, *inputs: Any) -> Any:
        """For a harness that is not whole: the compiled call on all the inputs of the case."""
        self._prepare()
        given = (inputs[index] for index in self.parts["parameters"])
        return self._as_graph_returns(self._names["run"](self.compiled, *given))

    def run(self, function: Callable[..., Any] | None) -> observe.Observation:
        """One call of `run`, with `compiled`; or, for None, with the model in eager mode."""
        if function:
            self._prepare()
        elif not self._names:
            self._define()
        called, states = function or eval(self.parts["eager"], self._names), []

        def seeded(*arguments: Any) -> Any:
            torch.manual_seed(0)
            states.append(randomness.state())
            returned = called(*arguments)
            states.append(randomness.state())
            return returned

        variables = self._names["run"](seeded)
        gpu.synchronize()
        shown = set(self.parts["parameters"]) - set(self.parts["held"])
        names = [name if index in shown else "" for index, name in enumerate(self.parts["variables"])]
        returned = self._as_graph_returns(variables["output"])
        values = observe.visible(self.case.graph, returned, [*map(variables.get, names)])
        for index in sorted(shown) if self.case.settings.get("backward") else ():
            is_computed = self.case.graph["inputs"][index]["value"].get("non_leaf")
            leaf = variables.get("_" * bool(is_computed) + names[index])
            if getattr(leaf, "requires_grad", False):
                values[observe.Place("gradient", (index,))] = leaf.grad
        values = {place: spill.spill(thing, self.job_dir.folder) for place, thing in values.items()}
        before, after = states
        return observe.Observation(values, after if after[: len(before)] != before else None)

    def observe_eagerly(self) -> observe.Observation:
        try:
            with observe.offloading_saved_tensors(self.case, self.job_dir.folder):
                return self.run(None)
        except (AttributeError, NameError):
            to_fx.module(self.case.graph)  # says what to do about a name that this process lacks
            raise
