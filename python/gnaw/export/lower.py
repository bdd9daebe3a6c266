"""A Python function over tensors as a function in StableHLO."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from gnaw import native
from gnaw.case import Case, from_fx, tensors
from gnaw.export import decompose, marks
from gnaw.native import Json


@dataclass(frozen=True)
class Options:
    metadata: bool = True
    composites: bool = False
    may_draw: bool = False
    custom_calls: Collection[str] = ()  # namespaces, and ops such as "my::op"
    for_iree: bool = False
    root: str = ""  # the variable that holds the outermost module
    # The tensors to write into the module, by their positions among the examples. With it, constants are too.
    inlined: Mapping[int, torch.Tensor] | None = None


PLAIN = Options()


@dataclass(frozen=True)
class Function:
    """`main` takes the tensors and then `constants`, less those that are `inlined`. It returns the results,
    and then the updated inputs. If it `draws` random numbers, their state is its last argument and result."""

    text: str
    # The types of all those inputs (as values of a case), and a fake tensor for each result of `main`.
    inputs: list[Json]
    returned: list[torch.Tensor]
    constants: list[torch.Tensor]
    traced: decompose.Traced
    inlined: Collection[int] = ()
    draws: bool = False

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


def _name_custom_calls(graph: Json, wanted: Collection[str]) -> None:
    for op in graph["ops"]:
        words = op["target"].split(".")
        if words[:2] == ["torch", "ops"] and {
            words[2],
            "::".join(words[2:4]),
            ".".join(words[2:4]),
            ".".join(words[2:]),
        } & {*wanted}:
            op.update(target="stablehlo.custom_call", args=[".".join(words[2:])])
    for subgraph in graph.get("subgraphs", {}).values():
        _name_custom_calls(subgraph, wanted)


def _name_root(origins: list[Json], variable: str) -> list[Json]:
    def named(modules: list[Json]) -> list[Json]:
        return [
            module if module["path"] else module | {"class": f"{module['class']}[{variable}]"}
            for module in modules
        ]

    return (
        [origin | {"modules": named(origin.get("modules", []))} for origin in origins]
        if variable
        else origins
    )


def lower(
    function: Callable[..., Any],
    examples: Sequence[torch.Tensor],
    symbols: Sequence[dict[int, str]] | None = None,
    options: Options = PLAIN,
) -> Function:
    """See decompose.trace. Without `symbols` every size is static."""
    traced = decompose.trace(function, examples, symbols or [{}] * len(examples))
    case, constants = describe(traced)
    marks.outline(case.graph)
    _name_custom_calls(case.graph, options.custom_calls)
    inlined = (
        {} if options.inlined is None else {**options.inlined, **dict(enumerate(constants, len(examples)))}
    )
    inlined = {position: tensor for position, tensor in inlined.items() if position not in traced.updated}
    inputs = [node["value"] for node in case.graph["inputs"]]
    flags = native.GnawHloOptions(options.metadata, options.composites, options.may_draw, options.for_iree)
    with tempfile.TemporaryDirectory(prefix="gnaw-") as store:
        plain = [tensor.detach().cpu().resolve_conj().resolve_neg() for tensor in inlined.values()]
        for position, value in zip(inlined, tensors.save_inputs(plain, store), strict=True):
            case.graph["inputs"][position]["value"] = value
        with Case(
            case.json | {"origins": _name_root(case.json["origins"], options.root)}, store
        ).pointer() as pointer:
            text = native.gnaw_hlo_lower(pointer, flags)
    returned = fx.map_arg(traced.module.graph.output_node().args[0], lambda node: node.meta["val"])
    returned = [*map(_as_tensor, returned), *[_as_tensor(0)] * flags.has_drawn]
    inputs += [from_fx.type_of(_as_tensor(0))] * flags.has_drawn
    return Function(text, inputs, returned, constants, traced, set(inlined), flags.has_drawn)


def _as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value
    if isinstance(value, (bool, torch.SymBool)):
        return torch.empty((), dtype=torch.bool)
    return torch.empty((), dtype=torch.int64 if isinstance(value, (int, torch.SymInt)) else torch.float64)
