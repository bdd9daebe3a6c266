"""A graph on tensor subclasses, such as DTensor, as a graph of ATen ops on the plain tensors inside them."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import is_traceable_wrapper_subclass
from torch.utils._pytree import tree_leaves

from gnaw.case import from_fx, retrace


def occur_in(module: fx.GraphModule) -> bool:
    values = [node.meta.get("example_value") for node in module.graph.nodes]
    return any(map(is_traceable_wrapper_subclass, tree_leaves(values)))


def inner_tensors(thing: Any) -> Iterator[torch.Tensor]:
    if is_traceable_wrapper_subclass(thing):
        for name in thing.__tensor_flatten__()[0]:
            yield from inner_tensors(getattr(thing, name))
    elif isinstance(thing, torch.Tensor):
        yield thing


def _rebuild(thing: Any, plain: Iterator[torch.Tensor]) -> Any:
    if not is_traceable_wrapper_subclass(thing):
        return next(plain) if isinstance(thing, torch.Tensor) else thing
    names, context = thing.__tensor_flatten__()
    inner = {name: _rebuild(getattr(thing, name), plain) for name in names}
    return type(thing).__tensor_unflatten__(inner, context, thing.size(), thing.stride())


def _is_updated(placeholder: fx.Node) -> bool:
    writers = (user for user in placeholder.users if isinstance(user.target, torch._ops.OpOverload))
    return any(
        user.target._schema.is_mutable and placeholder in tree_leaves(user.args[0])  # type: ignore[union-attr]
        for user in writers
    )


def flatten(module: fx.GraphModule, inputs: Sequence[Any]) -> tuple[fx.GraphModule, list[torch.Tensor]]:
    """The graph for this call's sizes, and its inputs. It is traced on fake tensors, so nothing runs."""
    inputs = [
        getattr(given.node, "hint", given) if from_fx.is_ragged(given) else from_fx.example(given)
        for given in inputs
    ]
    pairs = [(outer, inner.detach()) for outer in inputs for inner in inner_tensors(outer)]

    def call(*plain: torch.Tensor) -> list[torch.Tensor]:
        remaining = iter(plain)
        returned = retrace.Interpreter(module).run(*[_rebuild(given, remaining) for given in inputs])
        return [inner for output in tree_leaves(returned) for inner in inner_tensors(output)]

    with (
        retrace.errors_mean_cannot("trace it on the tensors inside its subclasses"),
        fx.traceback.preserve_node_meta(),
        torch.set_grad_enabled(torch.is_grad_enabled()),
    ):  # the graph may switch it
        flat = make_fx(call, tracing_mode="fake", _allow_non_fake_inputs=True)(*[inner for _, inner in pairs])
    flat.graph.eliminate_dead_code()
    for (outer, inner), node in zip(pairs, flat.graph.find_nodes(op="placeholder"), strict=True):
        inner.requires_grad_(outer.requires_grad and inner.is_floating_point() and not _is_updated(node))
    return flat, [inner for _, inner in pairs]
