"""A Python function over tensors as a function in StableHLO."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from gnaw import native
from gnaw.case import Case, from_fx, tensors
from gnaw.export import decompose
from gnaw.native import Json


@dataclass(frozen=True)
class Function:
    """`main` takes the tensors and then `constants`. It returns the results, and then the updated inputs."""

    text: str
    # The types of main's arguments (as values of a case), and a fake tensor for each of its results.
    inputs: list[Json]
    returned: list[torch.Tensor]
    constants: list[torch.Tensor]
    traced: decompose.Traced

    @property
    def outputs(self) -> list[Json]:
        return [from_fx.type_of(value) for value in self.returned]

    def unflatten(self, outputs: Sequence[torch.Tensor]) -> Any:
        """Rebuilds the Python function's return value from the flat outputs of `main`."""
        rest = iter(outputs)

        def leaf(kind: type) -> Any:
            if kind is type(None):
                return None
            return next(rest) if issubclass(kind, torch.Tensor) else next(rest).item()

        return pytree.tree_unflatten(map(leaf, self.traced.leaves), self.traced.tree)


def _name_arguments(node: fx.Node) -> None:
    """Gives an op all its arguments, as keywords."""
    if isinstance(node.target, torch._ops.OpOverload):
        parameters = node.target._schema.arguments
        names = [parameter.name for parameter in parameters]
        defaults = {each.name: each.default_value for each in parameters if each.has_default_value()}
    elif (
        node.op == "call_function"
        and node.target.__name__ != "getitem"
        and not isinstance(node.target, torch._ops.HigherOrderOperator)
    ):
        names, defaults = ["condition", "self", "other"][node.target is not torch.sym_ite :], {}
    else:
        return
    node.args, node.kwargs = (), defaults | dict(zip(names, node.args, strict=False)) | node.kwargs


def describe(traced: decompose.Traced) -> tuple[Case, list[torch.Tensor]]:
    """The case that libgnaw lowers, whose inputs have no data, and the constants that are its last inputs."""
    for node in decompose.all_nodes(traced.module):
        _name_arguments(node)
    converter = from_fx.Converter(traced.module)
    inputs = converter.graph["inputs"]
    for node, constant in zip(reversed(inputs), reversed(converter.constants), strict=False):
        node["value"] = from_fx.type_of(constant)
    for node in inputs:
        node["value"]["fill"] = 0
    settings = {"default_dtype": tensors.dtype_name(torch.get_default_dtype())}
    json = {"format": 1, "settings": settings, "graph": converter.graph, "origins": converter.origins.table}
    return Case(json, ""), converter.constants


def lower(
    function: Callable[..., Any],
    examples: Sequence[torch.Tensor],
    symbols: Sequence[dict[int, str]] | None = None,
    metadata: bool = True,
    updates: bool = True,
) -> Function:
    """See decompose.trace. Without `symbols` every size is static."""
    traced = decompose.trace(function, examples, symbols or [{}] * len(examples), updates)
    case, constants = describe(traced)
    with case.pointer() as pointer:
        text = native.gnaw_hlo_lower(pointer, metadata)
    returned = fx.map_arg(traced.module.graph.output_node().args[0], lambda node: node.meta["val"])
    inputs = [node["value"] for node in case.graph["inputs"]]
    return Function(text, inputs, list(map(_as_tensor, returned)), constants, traced)


def _as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value
    if isinstance(value, (bool, torch.SymBool)):
        return torch.empty((), dtype=torch.bool)
    return torch.empty((), dtype=torch.int64 if isinstance(value, (int, torch.SymInt)) else torch.float64)
