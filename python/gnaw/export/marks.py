"""Marking a part of a model as a composite, and making a subgraph of what is marked."""

import json
import uuid
from typing import Any

import torch

from gnaw.case import arguments, to_fx
from gnaw.errors import GnawError
from gnaw.native import Json

_MARK, _SIZE = "torch.ops.gnaw.mark.default", "torch.ops.aten.sym_size.int"


@torch.library.custom_op("gnaw::mark", mutates_args=())
def _mark(tensors: list[torch.Tensor], key: str, name: str, attributes: str | None) -> list[torch.Tensor]:
    """The marks of one composite share their `key`. Only that of its outputs has `attributes`."""
    return [tensor.clone() for tensor in tensors]


_mark.register_fake(lambda tensors, *_: [torch.empty_like(tensor) for tensor in tensors])
_mark.register_autograd(lambda _, gradients: (gradients, None, None, None))


@torch.compiler.assume_constant_result
def _new_key() -> str:
    return uuid.uuid4().hex


@torch.compiler.assume_constant_result
def _encode(attributes: Json) -> str:
    return json.dumps(attributes)


class StableHLOCompositeBuilder:
    """What lies between `mark_inputs` and `mark_outputs` becomes one `stablehlo.composite`."""

    def __init__(self, name: str, attr: Json | None = None) -> None:
        if "." not in name:
            raise GnawError(f"the name of a composite needs a namespace, as in my.{name}")
        self.name, self.attr, self.id = name, attr, _new_key()

    def _mark(self, tensors: tuple[torch.Tensor, ...], attributes: str | None) -> Any:
        if not all(isinstance(tensor, torch.Tensor) for tensor in tensors):
            raise ValueError("only tensors can be marked")
        marked = _mark(list(tensors), self.id, self.name, attributes)
        return marked[0] if len(marked) == 1 else tuple(marked)

    def mark_inputs(self, *tensors: torch.Tensor) -> Any:
        """Gives the tensors to go on with."""
        return self._mark(tensors, None)

    def mark_outputs(self, *tensors: torch.Tensor) -> Any:
        return self._mark(tensors, _encode(self.attr or {}))


def _renamed(encoded: Any, names: dict[str, str]) -> Any:
    if isinstance(encoded, list):
        return [_renamed(item, names) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    if isinstance(encoded.get("node"), str):
        return {"node": names.get(encoded["node"], encoded["node"])}
    return {key: _renamed(part, names) for key, part in encoded.items()}


class _Part:
    """The ops that a mark of outputs depends on, back to the marked inputs and the graph's own."""

    def __init__(self, graph: Json, end: Json) -> None:
        self.graph, self.end = graph, end
        self.nodes = {node["name"]: node for node in (*graph["inputs"], *graph["ops"])}
        self.inputs: dict[str, Json] = {}  # by the name outside
        self.inside: dict[str, Json] = {}
        self.picked: dict[str, str] = {}  # the results of the mark of inputs -> its operands
        sizes, waiting = [], to_fx.operands_of(end)
        marked: dict[str, Json] = {}
        while waiting:
            node = self.nodes[waiting.pop()]
            source = (
                self.nodes[to_fx.operands_of(node)[0]] if node.get("target") == "operator.getitem" else {}
            )
            if (
                source.get("target") == _MARK
                and source["kwargs"]["key"] == end["kwargs"]["key"]
                and not source["kwargs"]["attributes"]
            ):
                names = to_fx.operands_of(source)
                marked |= {name: self.nodes[name] for name in names}
                self.picked[node["name"]] = names[node["args"][1]]
            elif "target" not in node:
                self.inputs[node["name"]] = node
            elif node["name"] not in self.inside:
                self.inside[node["name"]] = node
                if node["target"] == _SIZE:
                    sizes.append(node)
                else:
                    waiting += to_fx.operands_of(node)
        self.inputs = marked | {node["name"]: node for node in graph["inputs"] if node["name"] in self.inputs}
        for size in sizes:
            self._read_from_input(size)

    def _read_from_input(self, size: Json) -> None:
        """A size of a tensor outside is read from an input that has it, or else that tensor becomes one."""
        (owner,) = to_fx.operands_of(size)
        if owner in self.inside or owner in self.picked:
            return
        for name, node in self.inputs.items():
            if size["value"].get("sym", "") in (symbols := node["value"].get("sym", [])):
                kwargs = {"self": {"node": name}, "dim": symbols.index(size["value"]["sym"])}
                self.inside[size["name"]] = size | {"kwargs": kwargs}
                return
        self.inputs[owner] = self.nodes[owner]

    def replace_end(self) -> None:
        kwargs, subgraphs = self.end["kwargs"], self.graph.setdefault("subgraphs", {})
        ops = [
            self.inside[op["name"]]
            for op in self.graph["ops"]
            if op["name"] in self.inside and op["name"] not in self.inputs
        ]
        name = f"{self.end['name']}_body"
        subgraphs[name] = {
            "inputs": [{"name": node["name"], "value": node["value"]} for node in self.inputs.values()],
            "ops": _renamed(ops, self.picked),
            "outputs": _renamed(kwargs["tensors"], self.picked),
            "subgraphs": {used: subgraphs[used] for used in arguments.mentions(ops, "graph")},
        }
        self.end.update(
            target="stablehlo.composite",
            args=[kwargs["name"], {"graph": name}, arguments.encode(json.loads(kwargs["attributes"]))],
            kwargs={"operands": [{"node": name} for name in self.inputs]},
        )


def _drop_unused(graph: Json, candidates: set[str]) -> None:
    used, kept = set(to_fx.names_in(graph["outputs"])), []
    for op in reversed(graph["ops"]):
        if op["name"] in used or op["name"] not in candidates:
            kept.append(op)
            used.update(to_fx.operands_of(op))
    graph["ops"] = kept[::-1]


def outline(graph: Json) -> None:
    """Changes the graph of a case, whose ops have all their arguments as keywords."""
    for subgraph in graph.get("subgraphs", {}).values():
        outline(subgraph)
    moved: set[str] = set()
    for op in graph["ops"]:
        if op["target"] == _MARK and op["kwargs"]["attributes"]:
            part = _Part(graph, op)
            part.replace_end()
            moved |= {*part.inside, *part.picked}
    _drop_unused(graph, moved | {op["name"] for op in graph["ops"] if op["target"] == _MARK})
