"""An fx module as a case that lives only in this process, and the cuts of that case as fx modules again.

Unlike from_fx and to_fx it loses nothing on the way: submodules, attributes and each node's meta stay.
"""

import copy
import functools
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from gnaw.case import Case, arguments, settings, tensors
from gnaw.case.from_fx import UNNAMED
from gnaw.errors import GnawError
from gnaw.native import Json
from gnaw.run import observe


def _encode(thing: Any) -> Any:
    return arguments.encode(thing, lambda part: {"node": part.name} if isinstance(part, fx.Node) else None)


def _same(thing: Any) -> Any:
    return thing


class LiveGraph:
    def __init__(self, module: fx.GraphModule, inputs: Sequence[Any], store: str) -> None:
        self.module = module
        self.nodes = {node.name: node for node in module.graph.nodes}
        placeholders = module.graph.find_nodes(op="placeholder")
        if len(placeholders) != len(inputs):
            raise GnawError(f"the graph takes {len(placeholders)} inputs, but {len(inputs)} were given")
        unsaved = {
            index: {"scalar": arguments.opaque(given)}
            for index, given in enumerate(inputs)
            if isinstance(given, torch.Tensor) and not tensors.is_plain(given)
        }
        saved = iter(tensors.save_inputs((x for i, x in enumerate(inputs) if i not in unsaved), store))
        graph: Json = {
            "inputs": [
                {"name": node.name, "value": unsaved.get(index) or next(saved)}
                for index, node in enumerate(placeholders)
            ],
            "ops": [
                self._op(node) for node in module.graph.nodes if node.op not in ("placeholder", "output")
            ],
        }
        # A cut can only keep or drop ops, so a returned input is passed through an identity op.
        self.outputs: list[str] = []
        for node in module.graph.output_node().all_input_nodes:
            name = node.name
            while node.op == "placeholder" and name in self.nodes:
                name += "_returned"
            if name != node.name:
                self.nodes[name] = node
                graph["ops"].append({"name": name, "target": UNNAMED, "args": _encode([_same, node])})
            self.outputs.append(name)
        graph["outputs"] = [{"node": name} for name in self.outputs]
        self.case = Case({"format": 1, "settings": settings.current(), "graph": graph}, store)

    def _op(self, node: fx.Node) -> Json:
        args, called = _encode(list(node.args)), node.target
        if node.op == "call_method":
            target: str | None = f".{called}"
        elif node.op == "call_function":
            target = arguments.name_of(called)
        else:
            fetch = functools.partial(operator.attrgetter(called), self.module)
            target, called = None, fetch if node.op == "get_attr" else fetch()
        kwargs = {key: _encode(argument) for key, argument in node.kwargs.items()}
        args = args if target else [arguments.opaque(called), *args]
        return {"name": node.name, "target": target or UNNAMED, "args": args, "kwargs": kwargs}

    def _returned(self, graph: Json) -> list[str]:
        """Output order: the module's own outputs, then the newest. Predicates often check only the first."""
        names = [output["node"] for output in graph["outputs"]] or [op["name"] for op in graph["ops"][-1:]]
        own = [name for name in self.outputs if name in names]
        return own + [name for name in reversed(names) if name not in own]

    def inputs_of(self, graph: Json) -> list[Any]:
        """Loads fresh copies of the graph's inputs."""
        inputs = tensors.load_inputs([given["value"] for given in graph["inputs"]], self.case.store)
        observe.ask_for_gradients(graph, inputs)
        return inputs

    def module_of(self, graph: Json) -> fx.GraphModule:
        if graph == self.case.graph:
            return fx.GraphModule(self.module, copy.deepcopy(self.module.graph))
        built = fx.Graph()
        made: dict[str, fx.Node] = {}

        def add(name: str, kind: str, target: Any, args: Sequence[Any] = (), kwargs: Any = None) -> None:
            made[name] = built.create_node(kind, target, tuple(args), kwargs, name, self.nodes[name].type)
            made[name].meta = copy.copy(self.nodes[name].meta)

        for given in graph["inputs"]:
            add(given["name"], "placeholder", given["name"])
        for op in graph["ops"]:
            node = self.nodes[op["name"]]
            encoded = [op["args"][op["target"] == UNNAMED :], {"dict": op.get("kwargs", {})}]
            args, kwargs = arguments.decode(encoded, lambda _, name: made[name])
            if node.op == "placeholder":
                made[op["name"]] = args[0]
            else:
                add(op["name"], node.op, node.target, args, kwargs)
        built.output(tuple(made[name] for name in self._returned(graph)))
        return fx.GraphModule(self.module, built)
