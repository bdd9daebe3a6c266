"""One graph of the program, and the case of each call of it."""

import dataclasses
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

import torch

from gnaw import native
from gnaw.capture.imports import Imports
from gnaw.case import Case, arguments, from_fx, settings
from gnaw.case.loans import Loans
from gnaw.errors import GnawError
from gnaw.internals import config, dynamo
from gnaw.native import Json
from gnaw.run import record


def is_collective(op: Json) -> bool:
    return "c10d" in op["target"] or op["target"].startswith("torch.distributed.")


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


class Graph:
    def __init__(self, request: dynamo.CompileRequest, overrides: Json, store: str) -> None:
        """`overrides` are settings that the command line gives."""
        self.store = store
        self.converter = from_fx.Converter(request.module)
        placeholders = [node for node in request.module.graph.nodes if node.op == "placeholder"]
        self.floats = [index for index, node in enumerate(placeholders) if dynamo.is_wrapped_float(node)]
        self._unwrap_floats()
        imports = Imports()
        graph = self.converter.graph
        self.collective = any(map(is_collective, graph["ops"]))
        # The ops that no worker can run.
        self.foreign = [op for op in graph["ops"] if is_collective(op) or not self._is_portable(op, imports)]
        self.losses: list[str] = []  # what of the program's settings no worker can have
        self.settings = _current_settings(request.backend, request.keywords, imports, self.losses)
        self.replaced = overrides.get("backend", self.settings["backend"]) != self.settings["backend"]
        if self.replaced:
            self.losses.clear()
        self.settings = settings.override(self.settings, overrides)

    def _unwrap_floats(self) -> None:
        graph = self.converter.graph
        names = {graph["inputs"][index]["name"] for index in self.floats}
        for index in self.floats:
            graph["inputs"][index]["value"] = {"sym": f"zf{index}"}
        for op in graph["ops"] if names else ():
            if op["target"] == ".item" and op["args"][0]["node"] in names:
                op["target"] = "torch.sym_float"

    def _is_portable(self, op: Json, imports: Imports) -> bool:
        subgraphs = self.converter.graph.get("subgraphs", {})
        used = [subgraphs[name] for name in arguments.mentions(op, "graph") if name in subgraphs]
        return all(imports.can_rebuild(part) for part in (op, *used))

    def case(self, inputs: Sequence[Any]) -> Case:
        """Saves the inputs as they are now."""
        plain = [from_fx.example(given) for given in inputs]
        for index in self.floats:
            plain[index] = plain[index].item()
        with torch._C.DisableTorchFunction():
            saved = self.converter.case(plain, self.store, self.settings)
            values = [node["value"] for node in saved["graph"]["inputs"]]
            return Case(
                saved, self.store, loans=Loans(self.store, values, [*plain, *self.converter.constants])
            )

    def arguments(self, inputs: Sequence[Any]) -> list[Any]:
        """The inputs of a case, as the compiled graph takes them."""
        own = list(inputs[: len(inputs) - len(self.converter.constants)])
        for index in self.floats:
            own[index] = torch.tensor(own[index], dtype=torch.float64, device="cpu")
        return own

    def portable(self, case: Case) -> Case:
        """The case with the values of foreign ops in their stead. That takes a run of it."""
        if not self.foreign:
            return case
        try:
            with settings.no_modes():
                recording = record.record(case, None, 1 << 62)
        except GnawError:
            raise
        except Exception as error:
            raise GnawError(f"it fails in eager mode: {type(error).__name__}: {error}") from None
        names = [op["name"] for op in self.foreign]
        with case.pointer() as pointer:
            rest = native.gnaw_case_cut_away(pointer, json.dumps(recording), json.dumps(names))
        return dataclasses.replace(case, json=json.loads(rest))

    def describe_foreign(self) -> list[str]:
        def describe(op: Json) -> str:
            return op["args"][0]["opaque"] if op["target"] == from_fx.UNNAMED else op["target"]

        streams = ["the graph's streams and events"] * self.converter.lost_streams
        return list(dict.fromkeys(map(describe, self.foreign))) + self.losses + streams
