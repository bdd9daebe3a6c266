"""An fx graph as the graph of a case."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from gnaw.case import arguments, tensors, triton_kernels
from gnaw.case.origins import Origins, origin_of
from gnaw.internals import dynamo
from gnaw.native import Json

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
# The target for a callable that has no importable name. The callable is the op's first argument.
UNNAMED = "operator.call"


def is_ragged(size: Any) -> bool:
    """Whether it is the size of a jagged tensor's ragged axis, which is no number."""
    return isinstance(size, torch.SymInt) and size.node.is_nested_int()


def example(number: Any) -> Any:
    if is_ragged(number):
        return 1
    return number.node.pytype(number.node.hint or 0) if isinstance(number, _SYMBOLIC) else number


def _symbol(number: Any) -> str | None:
    return str(number.node.expr) if isinstance(number, _SYMBOLIC) and number.node.expr.free_symbols else None


def type_of(traced: Any) -> Json:
    """Describes a node's example value (meta["val"] or meta["example_value"]) as a value of a case."""
    if isinstance(traced, torch.Tensor):
        if traced.is_nested or tensors.find_dtype(traced.dtype) is None:
            return {}
        value = {
            "dtype": tensors.dtype_name(traced.dtype),
            "shape": [example(size) for size in traced.shape],
        }
        symbols = [_symbol(size) for size in traced.shape]
        return value | {"sym": symbols} if any(symbols) else value
    if isinstance(traced, (list, tuple)):
        return {"items": [type_of(item) for item in traced]}
    if traced is None or isinstance(traced, (bool, int, float, *_SYMBOLIC)):
        value = {"scalar": arguments.encode(example(traced))}
        return value | {"sym": _symbol(traced)} if _symbol(traced) else value
    return {}


class Converter:
    """Converts a graph once, so that each call of it only has to add its inputs."""

    def __init__(self, module: fx.GraphModule, outer: "Converter | None" = None) -> None:
        self.module = module
        self.origins: Origins = outer.origins if outer else Origins()
        self.kernels: triton_kernels.Sources = outer.kernels if outer else triton_kernels.Sources()
        # Whether stream or event ops were dropped. A case runs all ops on one stream, in graph order.
        self.lost_streams = False
        self.constants: list[torch.Tensor] = []
        self._stand_ins: dict[fx.Node, Any] = {}
        self._names: dict[Any, str | None] = {}
        self.graph: Json = {"inputs": [], "ops": [], "outputs": []}
        nodes = list(module.graph.nodes)
        self.graph["inputs"] = [self._describe(node) for node in nodes if node.op == "placeholder"]
        for node in nodes:
            if node.op == "get_attr":
                self._add_attribute(node)
            elif node.op == "output":
                self._add_outputs(node.args[0])
            elif node.op != "placeholder" and dynamo.only_orders_work(node):
                self.lost_streams, self._stand_ins[node] = True, {"opaque": "a stream or an event"}
            elif getattr(node.target, "__name__", "") == "_backend_from_string":
                self._stand_ins[node] = arguments.encode(node.target(*node.args))
            elif launch := dynamo.triton_launch(node):
                self._add_launch(node, *launch)
            elif node.op != "placeholder":
                self._add_op(node)

    def case(self, inputs: Sequence[Any], store: str, settings: Json) -> Json:
        """The JSON of a case. Tensors that the module holds become inputs after the graph's own."""
        plain = [None if dynamo.is_stream_or_event(given) else given for given in inputs]
        values = tensors.save_inputs([*plain, *self.constants], store)
        nodes = []
        for node, value in zip(self.graph["inputs"], values, strict=True):
            symbols = node.get("value", {}).get("sym")
            nodes.append(node | {"value": value | {"sym": symbols} if symbols else value})
        graph = self.graph | {"inputs": nodes}
        return {"format": 1, "settings": settings, "graph": graph, "origins": self.origins.table}

    def _encode(self, argument: Any) -> Any:
        def encode_node(node: Any) -> Any:
            return self._stand_ins.get(node, {"node": node.name}) if isinstance(node, fx.Node) else None

        return arguments.encode(argument, encode_node)

    def _describe(self, node: fx.Node) -> Json:
        described: Json = {"name": node.name}
        for key in ("example_value", "val"):
            if key in node.meta:
                described["value"] = type_of(node.meta[key])
        if node.op != "placeholder" and (origin := origin_of(node.meta)):
            described["origin"] = self.origins.add(origin)
        return described

    def _add_attribute(self, node: fx.Node) -> None:
        held = operator.attrgetter(node.target)(self.module)
        if isinstance(held, torch.Tensor):
            self.constants.append(held)
            self.graph["inputs"].append(self._describe(node))
        elif isinstance(held, fx.GraphModule) and not (inner := Converter(held, self)).constants:
            self.graph.setdefault("subgraphs", {})[node.name] = inner.graph
            self.lost_streams |= inner.lost_streams
            self._stand_ins[node] = {"graph": node.name}
        else:
            self._stand_ins[node] = arguments.encode(held)

    def _add_launch(self, node: fx.Node, kernel: Any, grids: list[Any], given: Json) -> None:
        try:
            if node.kwargs.get("tma_descriptor_metadata"):
                raise triton_kernels.Unprintable("a TMA descriptor")
            source = self.kernels.encode(kernel)
        except triton_kernels.Unprintable:
            return self._add_op(node, named=False)
        grid = self._encode(grids[0])
        if any(other != grids[0] for other in grids):
            pairs = zip(kernel.configs, grids, strict=True)
            grid = {"grids": self._encode([[config.kwargs, own] for config, own in pairs])}
        kwargs = {"grid": grid, "warmup": False} | {name: self._encode(part) for name, part in given.items()}
        self.graph["ops"].append(
            {"target": ".run", "args": [source], "kwargs": kwargs} | self._describe(node)
        )

    def _add_op(self, node: fx.Node, named: bool = True) -> None:
        args = self._encode(list(node.args))
        if node.op == "call_method":
            target: str | None = f".{node.target}"
        elif node.op == "call_module" or not named:
            target = None
        else:
            if node.target not in self._names:
                self._names[node.target] = arguments.name_of(node.target)
            target = self._names[node.target]
        if target is None:
            called = self.module.get_submodule(node.target) if node.op == "call_module" else node.target
            target, args = UNNAMED, [arguments.opaque(called), *args]
        op: Json = {"name": node.name, "target": target, "args": args}
        if node.kwargs:
            op["kwargs"] = {key: self._encode(argument) for key, argument in node.kwargs.items()}
        self.graph["ops"].append(op | self._describe(node))

    def _add_outputs(self, returned: Any) -> None:
        if not isinstance(returned, (list, tuple)):
            returned, self.graph["bare_output"] = [returned], True
        is_handle = [isinstance(part, fx.Node) and dynamo.only_orders_work(part) for part in returned]
        self.graph["outputs"] = self._encode(
            [None if drop else part for part, drop in zip(returned, is_handle, strict=True)]
        )
