"""Tracing a function down to the ATen ops that libgnaw's table has."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensor, FunctionalTensorMode, dispatch_functionalize
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _pytree as pytree

from gnaw import native
from gnaw.case import retrace
from gnaw.errors import GnawError
from gnaw.export import guards, strides, whole_ops


@dataclass
class Traced:
    """A functional graph. It returns the result's leaves that are not None, then the updated inputs."""

    module: fx.GraphModule = field(init=False)
    leaves: list[type] = field(default_factory=list)
    tree: Any = None
    # The positions of the inputs that the function updates in place.
    updated: list[int] = field(default_factory=list)


@functools.cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    # Besides the core ATen decompositions, use all others, except for ops that have a prim of the same name.
    further = {
        op: rule
        for op, rule in torch._decomp.decomposition_table.items()
        if isinstance(op, torch._ops.OpOverload)
        and op.namespace == "aten"
        and not hasattr(torch.ops.prims, op.overloadpacket.__name__.removeprefix("special_"))
    }
    rules = further | dict(torch._decomp.core_aten_decompositions().items())
    return {
        op: rule
        for op, rule in rules.items()
        if not (op._schema.is_mutable or native.gnaw_hlo_has_lowering(f"torch.ops.{op}"))
    }


def all_nodes(module: fx.GraphModule) -> Iterator[fx.Node]:
    for part in module.modules():
        if isinstance(part, fx.GraphModule):
            yield from list(part.graph.nodes)


def _mutates(module: fx.GraphModule) -> bool:
    return any(
        isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable
        for node in all_nodes(module)
    )


def _functional(function: Callable[..., list[Any]], updated: list[int]) -> Callable[..., list[Any]]:
    """The function also returns the new values of the inputs that it updates, and adds those to `updated`."""

    def with_updates(*inputs: FunctionalTensor) -> list[Any]:
        results = function(*inputs)
        if any(torch._functionalize_has_metadata_mutation(given.elem) for given in inputs):
            raise GnawError(
                "the graph changes the shape of an input in place, which StableHLO cannot express"
            )
        changed = [i for i, given in enumerate(inputs) if torch._functionalize_has_data_mutation(given.elem)]
        updated.extend(changed)
        return results + [inputs[i] for i in changed]

    return dispatch_functionalize(with_updates, FunctionalTensorMode())


def _to_aten(function: Callable[..., list[Any]], inputs: Sequence[torch.Tensor]) -> fx.GraphModule:
    return make_fx(lambda *given: function(*given), _decompositions())(*inputs)


def _drop_dead_code(module: fx.GraphModule) -> None:
    def matters(node: fx.Node) -> bool:
        return node.op in ("placeholder", "output") or node.target is torch.ops.aten._assert_scalar.default

    for part in module.modules():
        part.graph.eliminate_dead_code(matters)


def trace(
    function: Callable[..., Any], examples: Sequence[torch.Tensor], symbols: Sequence[dict[int, str]]
) -> Traced:
    """`symbols` names the symbolic axes of each example. Axes of one name are equally long."""
    shape_env = guards.NotingShapeEnv()
    traced = Traced()
    sizes: dict[str, Any] = {}

    def size_of(example: int, name: str | None) -> Any:
        if name and name not in sizes:
            symbol = shape_env.create_symbol(example, ConstantSource(f"size{len(sizes)}"), DimDynamic.DYNAMIC)
            sizes[name] = shape_env.create_symintnode(symbol, hint=example)
        return sizes[name] if name else example

    def fresh_inputs() -> list[torch.Tensor]:
        return [
            torch.empty(shape, dtype=example.dtype, device=example.device)
            for example, shape in zip(examples, shapes, strict=True)
        ]

    def flat(*inputs: torch.Tensor) -> list[Any]:
        with strides.AnyLayout(examples), whole_ops.KeepWhole():
            leaves, traced.tree = pytree.tree_flatten(function(*inputs))
        traced.leaves = [type(leaf) for leaf in leaves]
        return [leaf for leaf in leaves if leaf is not None]

    shapes = [
        [size_of(size, names.get(axis)) for axis, size in enumerate(example.shape)]
        for example, names in zip(examples, symbols, strict=True)
    ]
    with (
        retrace.errors_mean_cannot("decompose the graph"),
        torch.inference_mode(False),
        torch.no_grad(),
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None),
        FakeTensorMode(shape_env=shape_env, allow_non_fake_inputs=True),
        enable_python_dispatcher(),
    ):
        # Most graphs mutate nothing, and tracing takes twice as long if it has to remove mutations.
        module = _to_aten(flat, fresh_inputs())
        if _mutates(module):
            module = _to_aten(_functional(flat, traced.updated), fresh_inputs())
        if _mutates(module):  # Decompositions can introduce mutations of their own.
            module = _to_aten(_functional(retrace.Interpreter(module).run, []), fresh_inputs())
        _drop_dead_code(module)
        for node in all_nodes(module):
            strides.rebase(node)
    guards.add_checks(module.graph, shape_env, shapes)
    traced.module = module
    return traced
