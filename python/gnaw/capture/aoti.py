"""Standing between the program and AOTInductor: around its compiles, and the calls of their packages."""

import copy
import dataclasses
import functools
import io
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from gnaw import internals
from gnaw.capture import exports
from gnaw.capture.calls import CheckedGraph
from gnaw.capture.graph import Graph
from gnaw.capture.process import Process
from gnaw.case import Case
from gnaw.internals import config, dynamo, gpu
from gnaw.native import Json
from gnaw.run import observe


def _runs_by_itself(options: Json) -> bool:
    def setting(name: str) -> Any:
        return options.get(
            f"aot_inductor.{name}", internals.find(f"torch._inductor.config:aot_inductor.{name}")
        )

    return setting("package_constants_in_so") and not setting("package_cpp_only")


def _copy(given: Any) -> Any:
    """With the same strides and offset."""
    return copy.deepcopy(given.detach()) if isinstance(given, torch.Tensor) else given


class _Exported(Graph):
    def __init__(self, program: Any, *args: Any) -> None:
        super().__init__(*args)
        self.ranges = {
            str(symbol): [int(end) if end.is_Integer else None for end in (bounds.lower, bounds.upper)]
            for symbol, bounds in program.range_constraints.items()
            if bounds.is_int
        }
        nodes = self.converter.module.graph.find_nodes(op="get_attr")
        self.weight_names = {node.name: node.target for node in nodes}

    def case(self, inputs: Sequence[Any], store: str) -> Case:
        case = super().case(inputs, store)
        for node in case.graph["inputs"][len(inputs) :]:
            node["value"]["weight"] = self.weight_names[node["name"]]
        return dataclasses.replace(case, json=case.json | {"ranges": self.ranges}) if self.ranges else case


class _Packaged(CheckedGraph):
    """An exported program. Its package is checked on the examples, and then on the program's first calls."""

    def __init__(
        self, process_of: Callable[[], Process], program: Any, options: Json, build: Callable[[], Any]
    ) -> None:
        module = program.module(check_guards=False)
        module.graph.set_codegen(fx.graph.CodeGen())
        module.recompile()
        examples = pytree.tree_leaves(program.example_inputs)
        kept = {name: value for name, value in options.items() if not config.is_incidental(name)}
        self.request = dynamo.CompileRequest(module, examples, self._build, "aoti", {"options": kept})
        super().__init__(process_of, self.request, functools.partial(_Exported, program))
        self.build, self.path = build, None
        self.runs_by_itself = _runs_by_itself(options)
        self.loaded = threading.local()

    def _build(self) -> Callable[..., Any]:
        self.path = self.build()
        return lambda *inputs: self.loaded.run([x for x in inputs if isinstance(x, torch.Tensor)])

    def package(self) -> Any:
        """What aoti_compile_and_package returns."""
        self.compile(self.request)
        if self.bypassed or not self.runs_by_itself:
            with self.checking(), self.process.aside():
                if self.first:
                    self._conclude(self._replay(self.first))
            self.checks.is_closed = True
            return self.build() if self.path is None else self.path
        own = None
        with self.checking():
            own = self.process.trial.guarded("compile", self.load)
        with torch.random.fork_rng(gpu.in_use()):
            if own:
                self.run(own.loader.boxed_run, [_copy(example) for example in self.request.inputs])
        self.checks.calls_left += self.checks.calls_left > 0  # that call was not one of the program's
        return self.path

    def load(self) -> Any:
        path = io.BytesIO(self.path.getvalue()) if isinstance(self.path, io.BytesIO) else self.path
        return torch._inductor.aoti_load_package(path)

    def run(self, run: Callable[..., Any], inputs: Sequence[Any]) -> Any:
        self.loaded.run = run
        return self.call_aside(inputs) if self.passes_through() else self.call(inputs, self.is_due())

    def _expect(self, case: Case) -> observe.Observation:
        expected = super()._expect(case)
        for index, weight in enumerate(self.graph.converter.constants, len(self.request.inputs)):
            if not torch.equal(expected.values[observe.Place("input", (index,))], weight.cpu()):
                # From now on a package's weights are not those that the case would have.
                self.checks.is_closed = True
        return expected


def _key(path: Any) -> Any:
    return os.path.realpath(path) if isinstance(path, str | os.PathLike) else id(path)


def intercept(process_of: Callable[[], Process]) -> None:
    built: dict[Any, _Packaged] = {}  # by the package's path
    loaded: weakref.WeakKeyDictionary[Any, _Packaged] = weakref.WeakKeyDictionary()

    def compile(original: Any, program: Any, *args: Any, **kwargs: Any) -> Any:
        process, build = process_of(), functools.partial(original, program, *args, **kwargs)
        if process.is_checking() or process.is_over or getattr(program, "example_inputs", None) is None:
            return build()
        packaged = None
        with process.checking(process.job_dir.graph):
            packaged = _Packaged(process_of, program, dict(kwargs.get("inductor_configs") or {}), build)
        if not packaged:
            return build()
        exported = exports.by_program.get(program)
        with process.in_call(1):
            options = packaged.graph.settings.get("options", {})
            process.sources = (
                functools.partial(exported.write_for_package, process, options) if exported else None
            )
            path = packaged.package()
            if exported and exported.has_state and packaged.runs_by_itself and not packaged.bypassed:
                exported.check_package_state(process, program, packaged.load)
        built[_key(path)] = packaged
        return path

    def load(original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        model = original(path, *args, **kwargs)
        packaged = built.get(_key(path))
        if packaged and not packaged.bypassed and not process_of().is_checking():
            loaded[model] = packaged
        return model

    def call(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        packaged = loaded.get(model)
        if not packaged:
            return original(model, *args, **kwargs)
        takes, gives = map(pytree.treespec_loads, model.loader.get_call_spec())
        ordered = internals.find("torch.export._tree_utils:reorder_kwargs")(kwargs, takes)
        inputs = pytree.tree_leaves((args, ordered))
        if len(inputs) != len(packaged.request.inputs):
            return original(model, *args, **kwargs)
        return pytree.tree_unflatten(packaged.run(model.loader.boxed_run, inputs), gives)

    def load_constants(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        loaded.pop(model, None)
        return original(model, *args, **kwargs)

    internals.wrap("torch._inductor:aoti_compile_and_package", compile)
    internals.wrap("torch._inductor:aoti_load_package", load)
    internals.wrap("torch.export.pt2_archive._package:AOTICompiledModel.__call__", call)
    internals.wrap("torch.export.pt2_archive._package:AOTICompiledModel.load_constants", load_constants)
