"""One graph of the program, and the case of each call of it."""

import contextlib
import copy
import dataclasses
import functools
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from gnaw import native
from gnaw.capture import side_effects, subclasses
from gnaw.capture.imports import Imports
from gnaw.case import Case, arguments, from_fx, randomness, settings, tensors, to_fx
from gnaw.case.loans import Loans
from gnaw.errors import GnawError
from gnaw.internals import config, dynamo
from gnaw.native import Json
from gnaw.run import observe, record


def _current_settings(given: Any, keywords: Json, imports: Imports, losses: list[str]) -> Json:
    """Adds to `losses` what of them no worker can have."""
    backend = given if isinstance(given, str) else imports.name(given)
    if backend is None:
        backend = str(getattr(given, "__name__", "unnamed")).replace(":", "")
        losses.append(f"the backend {backend}")
    named: Json = {"backend": backend}
    if "mode" in keywords:
        named["mode"] = keywords["mode"]
    for key, entries in ("options", keywords.get("options", {})), ("config", config.changed()):
        for name, setting in entries.items():
            encoded = imports.encode(setting)
            if imports.can_rebuild({"args": encoded}):
                named.setdefault(key, {})[name] = encoded
            else:
                losses.append(name)
    return settings.current() | named | imports.settings()


def source_settings(backend: Any, draws: bool) -> Json:
    """For a case that is Python source, which may import the user's modules."""
    own = settings.override(
        _current_settings(backend, {}, Imports(), []), {"path": [os.path.abspath(sys.path[0])]}
    )
    if draws and own["backend"] == "inductor":
        own = settings.override(own, {"config": {"torch._inductor.config.fallback_random": True}})
    return own


def _like(fake: torch.Tensor) -> Json:
    """The value of an input for which DistributedDataParallel's compile has only a fake tensor."""
    value = from_fx.type_of(fake) | {"stride": [*map(from_fx.example, fake.stride())]}
    optional = {"requires_grad": fake.requires_grad, "device": fake.device.type != "cpu" and str(fake.device)}
    return tensors.made_up(value | {key: part for key, part in optional.items() if part})


def _all_ops(graph: Json) -> list[Json]:
    return [*graph["ops"], *(op for inner in graph.get("subgraphs", {}).values() for op in _all_ops(inner))]


class Graph:
    def __init__(self, request: dynamo.CompileRequest, overrides: Json) -> None:
        """`overrides` are settings that the command line gives."""
        self.converter = from_fx.Converter(request.module)
        placeholders = [node for node in request.module.graph.nodes if node.op == "placeholder"]
        self.floats = [index for index, node in enumerate(placeholders) if dynamo.is_wrapped_float(node)]
        self.varying = [index for index, node in enumerate(placeholders) if not dynamo.is_static_input(node)]
        self._unwrap_floats()
        self._imports = Imports()
        graph = self.converter.graph
        self._custom = set(filter(None, (side_effects.custom_name(op["target"]) for op in _all_ops(graph))))
        self._communicates = any(map(side_effects.is_collective, _all_ops(graph)))
        # What has to be cut away may lie inside a subclass's ops or in a subgraph. Tracing brings it out.
        inner = [
            op
            for op in _all_ops(graph)[len(graph["ops"]) :]
            if side_effects.is_collective(op) or side_effects.custom_name(op["target"])
        ]
        self._has_inner = bool(inner)
        self._has_subclasses = subclasses.occur_in(request.module)
        # A backend may edit the graph that it gets.
        self._module = (
            fx.GraphModule(request.module, copy.deepcopy(request.module.graph))
            if inner or self._has_subclasses
            else request.module
        )
        self.foreign = [] if self._has_subclasses else self._find_foreign(graph)
        self.losses: list[str] = []  # what of the program's settings no worker can have
        self.settings = _current_settings(request.backend, request.keywords, self._imports, self.losses)
        self.replaced = overrides.get("backend", self.settings["backend"]) != self.settings["backend"]
        if self.replaced:
            self.losses.clear()
        self.settings = settings.override(self.settings, overrides)

    @property
    def where(self) -> str:
        """The file and line at which it starts."""
        frames = (origin["stack"][0] for origin in self.converter.origins.table if origin.get("stack"))
        return next((f"{frame['file']}:{frame['line']}" for frame in frames), "an unknown line")

    @property
    def with_effects(self) -> list[str]:
        return sorted(name for name in self._custom if side_effects.known.get(name))

    @property
    def is_indirect(self) -> bool:
        """Whether a check compiles and runs a graph that stands for this one, since this one cannot be run
        twice or its inputs cannot be saved."""
        return self._has_subclasses or self._communicates or bool(self.with_effects)

    @property
    def _is_traced(self) -> bool:
        return self._has_subclasses or (self._has_inner and self.is_indirect)

    def _unwrap_floats(self) -> None:
        graph = self.converter.graph
        names = {graph["inputs"][index]["name"] for index in self.floats}
        for index in self.floats:
            graph["inputs"][index]["value"] = {"sym": f"zf{index}"}
        for op in graph["ops"] if names else ():
            if op["target"] == ".item" and op["args"][0]["node"] in names:
                op["target"] = "torch.sym_float"

    def _find_foreign(self, graph: Json) -> list[Json]:
        """The ops that no worker can run, or is to."""

        def is_foreign(op: Json) -> bool:
            subgraphs = graph.get("subgraphs", {})
            used = [subgraphs[name] for name in arguments.mentions(op, "graph") if name in subgraphs]
            return (
                side_effects.is_collective(op)
                or bool(side_effects.known.get(side_effects.custom_name(op["target"]) or ""))
                or not all(self._imports.can_rebuild(part) for part in (op, *used))
            )

        return list(filter(is_foreign, graph["ops"]))

    def _traced_case(self, inputs: Sequence[Any], store: str) -> Case:
        if any(map(dynamo.is_fake, inputs)):
            raise GnawError("its inputs are subclasses of fake tensors")
        with dynamo.unseen_by_the_program():
            module, plain = subclasses.flatten(self._module, inputs)
        converter = from_fx.Converter(module)
        self.foreign = self._find_foreign(converter.graph)
        own = {
            key: setting for key, setting in self.settings.items() if key != "autocast"
        }  # it has the casts
        needed = {
            key: list(dict.fromkeys([*own.get(key, []), *more]))
            for key, more in self._imports.settings().items()
        }
        case = self._save(converter, plain, store, own | needed)
        self._custom |= set(
            filter(None, (side_effects.custom_name(op["target"]) for op in converter.graph["ops"]))
        )
        self._try_custom_ops(case)
        self.foreign = self._find_foreign(converter.graph)
        return case

    def _save(self, converter: from_fx.Converter, inputs: list[Any], store: str, own: Json) -> Case:
        fakes = {index: given for index, given in enumerate(inputs) if dynamo.is_fake(given)}
        real = [None if index in fakes else given for index, given in enumerate(inputs)]
        with torch._C.DisableTorchFunction():
            saved = converter.case(real, store, own)
            for index, fake in fakes.items():
                saved["graph"]["inputs"][index]["value"] = _like(fake)
            values = [node["value"] for node in saved["graph"]["inputs"]]
            return Case(saved, store, loans=Loans(store, values, [*real, *converter.constants]))

    def case(self, inputs: Sequence[Any], store: str) -> Case:
        """Saves the inputs as they are now."""
        if self._is_traced:
            return self._traced_case(inputs, store)
        plain = [from_fx.example(given) for given in inputs]
        for index in self.floats:
            plain[index] = 1.0 if dynamo.is_fake(plain[index]) else plain[index].item()
        case = self._save(self.converter, plain, store, self.settings)
        self._try_custom_ops(case)
        if self.with_effects:
            self.foreign = self._find_foreign(self.converter.graph)
        return self._traced_case(inputs, store) if self._is_traced else case

    def _try_custom_ops(self, case: Case) -> None:
        """Finds out, by one run, whether those that are new have side effects."""
        if self._custom - side_effects.known.keys():
            folder = os.path.dirname(case.store)
            with dynamo.unseen_by_the_program(), settings.no_modes(), contextlib.suppress(Exception):
                inputs, hook = observe.load(case), functools.partial(side_effects.try_op, folder)
                with case.loans, randomness.seeded(), settings.modes(case.settings | {"grad": False}):
                    to_fx.run(case.graph, inputs, hook, hook)
            for name in self._custom:
                side_effects.known.setdefault(name, None)

    def arguments(self, inputs: Sequence[Any]) -> list[Any]:
        """The inputs of a case, as the compiled graph takes them."""
        own = list(inputs[: len(inputs) - len(self.converter.constants)])
        for index in self.floats:
            own[index] = torch.tensor(own[index], dtype=torch.float64, device="cpu")
        return own

    def portable(self, case: Case, results: side_effects.Results | None = None) -> Case:
        """The case with the values of foreign ops in their stead. That takes a run of it, or two."""
        present = {op["name"] for op in case.graph["ops"]}
        names = json.dumps([op["name"] for op in self.foreign if op["name"] in present])
        if names == "[]":
            return case

        def run(wanted: list[Json] | None, budget: int) -> str:
            mode = side_effects.WithoutEffects(results) if self.is_indirect else contextlib.nullcontext()
            try:
                with dynamo.unseen_by_the_program(), settings.no_modes(), mode:
                    return json.dumps(record.record(case, wanted, budget))
            except GnawError:
                raise
            except Exception as error:
                raise GnawError(f"it fails in eager mode: {type(error).__name__}: {error}") from None

        recording = run(None, native.GNAW_STATE_BYTES)
        with case.pointer() as pointer:
            rest = json.loads(native.gnaw_case_cut_away(pointer, recording, None, names))
            if isinstance(rest, list):
                rest = json.loads(native.gnaw_case_cut_away(pointer, recording, run(rest, 0), names))
        return dataclasses.replace(case, json=rest)

    def describe_foreign(self) -> list[str]:
        def describe(op: Json) -> str:
            return op["args"][0]["opaque"] if op["target"] == from_fx.UNNAMED else op["target"]

        streams = ["the graph's streams and events"] * self.converter.lost_streams
        return list(dict.fromkeys(map(describe, self.foreign))) + self.losses + streams
