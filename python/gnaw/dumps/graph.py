"""The graph of a dumped module. Dynamo traces it again, which gives each op its type and its line."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from gnaw.dumps.script import blaming
from gnaw.errors import GnawError
from gnaw.internals import config, dynamo

_TRACING = {
    "torch._dynamo.config.capture_dynamic_output_shape_ops": True,
    "torch._dynamo.config.capture_scalar_outputs": True,
    "torch._dynamo.config.specialize_float": True,
}


def trace(
    module: torch.nn.Module, inputs: list[Any], axes: list[list[int]]
) -> tuple[fx.GraphModule, tuple[Any, ...]]:
    """The graph and its inputs, with `axes` symbolic. None of it is run."""
    names = list(inspect.signature(module.forward).parameters)
    if len(names) != len(inputs):
        raise GnawError(f"its forward takes {len(names)} inputs, and its load_args gives {len(inputs)}")
    places: dict[int, tuple[str, int]] = {}
    for name, given, symbolic in zip(names, inputs, axes, strict=True):
        if isinstance(given, torch.Tensor):
            dynamo.mark(given, symbolic)
        for axis in symbolic:
            places.setdefault(given.size(axis), (name, axis))
    sizes = {
        name: places[given]
        for name, given in zip(names, inputs, strict=True)
        if isinstance(given, int) and given in places
    }

    def call(dumped: dict[str, Any]) -> Any:
        return module.forward(
            *[
                dumped[sizes[name][0]].size(sizes[name][1]) if name in sizes else dumped[name]
                for name in names
            ]
        )

    def keep(graph: fx.GraphModule, _: Any) -> Callable[..., Any]:
        def stop(*given: Any) -> None:
            raise _Traced(graph, given)

        return stop

    try:
        with blaming("Dynamo cannot trace its graph"), config.patched(_TRACING):
            torch.compile(call, backend=keep, fullgraph=True, dynamic=any(axes))(
                dict(zip(names, inputs, strict=True))
            )
    except _Traced as traced:
        graph, given = traced.args
        taken = {node.name for node in graph.graph.nodes}
        for node in graph.graph.find_nodes(op="placeholder"):
            if (name := node.name.removeprefix("l_dumped_")) not in taken:
                node.name = name
        return graph, given
    raise GnawError("its graph has no ops")


class _Traced(BaseException):
    pass
