"""The graph of a case as something that runs: an fx module, or a plain loop over its ops."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from gnaw.case import arguments
from gnaw.case.from_fx import UNNAMED
from gnaw.native import Json

# Called in place of each op: (op, function, args, kwargs) -> result.
Hook = Callable[[Json, Callable[..., Any], list[Any], dict[str, Any]], Any]

# Small objects split the holes that freed tensors leave in glibc's heap, so that the next tensor does not fit
# there. Each time this many bytes have been freed, the holes go back to the system.
_TRIM_BYTES = 16 << 20
_libc = ctypes.CDLL(None)


class Deferred(functools.partial[Any]):
    """A lazy input, which `run` loads just before its first use."""


def function_of(op: Json) -> Callable[..., Any]:
    target = op["target"]
    if target.startswith("."):
        return lambda receiver, *args, **kwargs: getattr(receiver, target[1:])(*args, **kwargs)
    if target == UNNAMED:
        return lambda function, *args, **kwargs: function(*args, **kwargs)
    return arguments.resolve(target)


def _arguments(op: Json, look_up: Callable[[str, str], Any]) -> tuple[list[Any], dict[str, Any]]:
    return arguments.decode(op.get("args", []), look_up), arguments.decode(
        {"dict": op.get("kwargs", {})}, look_up
    )


def _returned(graph: Json, look_up: Callable[[str, str], Any]) -> Any:
    outputs = arguments.decode(graph["outputs"], look_up)
    return outputs[0] if graph.get("bare_output") else tuple(outputs)


def _hooked(op: Json, hook: Hook) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return hook(op, function_of(op), list(args), kwargs)

    return call


def module(graph: Json, hook: Hook | None = None) -> fx.GraphModule:
    """Each node's meta has the index of its origin as "gnaw_origin", if it has one."""
    root, built = torch.nn.Module(), fx.Graph()
    nodes = {node["name"]: built.placeholder(node["name"]) for node in graph["inputs"]}
    for name, subgraph in graph.get("subgraphs", {}).items():
        root.add_module(name, module(subgraph, hook))

    def look_up(tag: str, name: str) -> fx.Node:
        return nodes[name] if tag == "node" else built.create_node("get_attr", name)

    for op in graph["ops"]:
        args, kwargs = _arguments(op, look_up)
        if op["target"].startswith(".") and not hook:
            kind, target = "call_method", op["target"][1:]
        else:
            kind, target = "call_function", _hooked(op, hook) if hook else function_of(op)
        node = nodes[op["name"]] = built.create_node(kind, target, tuple(args), kwargs, op["name"])
        if "origin" in op:
            node.meta["gnaw_origin"] = op["origin"]
    built.output(_returned(graph, look_up))
    return fx.GraphModule(root, built)


def names_in(encoded: Any) -> list[str]:
    """The nodes that an argument, or a whole op, uses."""
    if isinstance(encoded, list):
        return [name for item in encoded for name in names_in(item)]
    if not isinstance(encoded, dict):
        return []
    if isinstance(encoded.get("node"), str):
        return [encoded["node"]]
    return names_in(list(encoded.values()))


def operands_of(op: Json) -> list[str]:
    return names_in([op.get("args"), op.get("kwargs")])


def plain(_: Json, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def _bytes_in_heap(value: Any) -> int:
    """Roughly: a view counts as if it had memory of its own."""
    is_plain = type(value) is torch.Tensor and value.layout == torch.strided and not value.is_nested
    return value.nbytes if is_plain and value.is_cpu else 0


def run(graph: Json, inputs: Sequence[Any], hook: Hook = plain, inner_hook: Hook | None = None) -> Any:
    """Runs a graph eagerly, freeing each value after its last use. Subgraphs get `inner_hook`."""
    values = {node["name"]: given for node, given in zip(graph["inputs"], inputs, strict=True)}
    operands = [[op["name"], *operands_of(op)] for op in graph["ops"]]
    last_use = {name: index for index, names in enumerate(operands) for name in names}
    last_use |= dict.fromkeys(names_in(graph["outputs"]), -1)
    subgraph = functools.cache(lambda name: module(graph["subgraphs"][name], inner_hook))

    def look_up(tag: str, name: str) -> Any:
        if tag == "node" and isinstance(values[name], Deferred):
            values[name] = values[name]()
        return values[name] if tag == "node" else subgraph(name)

    freed = 0
    for index, op in enumerate(graph["ops"]):
        values[op["name"]] = hook(op, function_of(op), *_arguments(op, look_up))
        for name in operands[index]:
            if last_use[name] == index:
                freed += _bytes_in_heap(values.pop(name, None))
        if freed >= _TRIM_BYTES:
            freed = 0
            _libc.malloc_trim(0)
    return _returned(graph, look_up)
