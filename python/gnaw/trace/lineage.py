"""Links each node that Inductor lowers to an op of the graph that it was given, before any pass ran.

That graph is copied first. A node keeps its link through the passes, and a new node inherits the link of the
node that it replaces. The pass claims that the two are equal, and blame tests that.
"""

import operator
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._inductor import compile_fx
from torch.fx.experimental import proxy_tensor
from torch.utils import _pytree as pytree

from gnaw.internals import around

_LINK, _DECOMPOSED = "gnaw_link", "gnaw_whole"


@dataclass(frozen=True)
class Link:
    op: fx.Node  # in the copy
    inherited: bool
    holder: str  # the node's name: passes copy meta to unrelated nodes, where the link is invalid

    def __deepcopy__(self, memo: Any) -> "Link":
        return self


def link_of(node: fx.Node) -> Link | None:
    link = node.meta.get(_LINK)
    return link if link and link.holder == node.name else None


@dataclass(frozen=True)
class _Decomposed:
    """The original op, stored on the node that holds the result of its decomposition."""

    target: Any
    arguments: Any  # args and kwargs
    position: int | None  # among several results
    holder: fx.Node

    def __deepcopy__(self, memo: Any) -> "_Decomposed":
        return self


def _note_decomposed(mode: Any, target: Any, arguments: Any, result: Any, last_old: fx.Node) -> None:
    def node_of(value: Any) -> Any:
        is_tensor = isinstance(value, torch.Tensor)
        return proxy_tensor.get_proxy_slot(value, mode.tracer).proxy.node if is_tensor else value

    def is_traced(value: Any) -> bool:
        # Asking for the node of a symbolic number could add one to the graph.
        if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
            return False
        return not isinstance(value, torch.Tensor) or proxy_tensor.has_proxy_slot(value, mode.tracer)

    if target._schema.is_mutable or not all(map(is_traced, pytree.tree_leaves(arguments))):
        return
    several = isinstance(result, tuple | list)
    for position, part in enumerate(result if several else [result]):
        if isinstance(part, torch.Tensor) and is_traced(part) and (node := node_of(part)) > last_old:
            traced = pytree.tree_map(node_of, arguments)
            node.meta[_DECOMPOSED] = _Decomposed(target, traced, position if several else None, node)


def _copy_node(graph: fx.Graph, node: fx.Node, copies: dict[Any, fx.Node]) -> fx.Node:
    """Copies a node. The result of a decomposition becomes the original op, which tests the decomposition."""
    whole = node.meta.get(_DECOMPOSED)
    inputs = [leaf for leaf in pytree.tree_leaves(whole and whole.arguments) if isinstance(leaf, fx.Node)]
    if not whole or whole.holder is not node or not all(given in copies for given in inputs):
        return graph.node_copy(node, copies.__getitem__)
    call = copies.get((whole.target, repr(whole.arguments)))
    if call is None:
        call = graph.call_function(whole.target, *fx.map_arg(whole.arguments, copies.__getitem__))
        call.meta = {key: value for key, value in node.meta.items() if key != "val"}
        copies[whole.target, repr(whole.arguments)] = call
    if whole.position is None:
        return call
    part = graph.call_function(operator.getitem, (call, whole.position))
    part.meta = dict(node.meta)
    return part


def _copy_and_link(module: fx.GraphModule) -> fx.GraphModule:
    graph, copies = fx.Graph(), dict[Any, fx.Node]()
    for node in module.graph.nodes:
        copies[node] = _copy_node(graph, node, copies)
        node.meta.pop(_DECOMPOSED, None)
        node.meta[_LINK] = Link(copies[node], False, node.name)
    copy = fx.GraphModule(module, graph)
    for name, child in list(copy.named_children()):
        if isinstance(child, fx.GraphModule):
            setattr(copy, name, _copy_and_link(child))
    return copy


def install() -> None:
    @around(proxy_tensor, "maybe_handle_decomp")
    def decompose(original: Any, mode: Any, target: Any, args: Any, kwargs: Any) -> Any:
        last = mode.tracer.graph._root.prev
        result = original(mode, target, args, kwargs)
        if result is not NotImplemented:
            _note_decomposed(mode, target, (tuple(args), kwargs), result, last)
        return result

    @around(compile_fx, "_recursive_joint_graph_passes")
    def run_passes(original: Any, module: fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        if not any(map(link_of, module.graph.nodes)):
            _copy_and_link(module)
        return original(module, *args, **kwargs)

    @around(fx.Node, "replace_all_uses_with")
    def replace(original: Any, node: fx.Node, replace_with: Any, *args: Any, **kwargs: Any) -> Any:
        link = link_of(node)
        is_heir = link and isinstance(replace_with, fx.Node) and not link_of(replace_with)
        changed = original(node, replace_with, *args, **kwargs)
        if link and is_heir and not node.users:
            replace_with.meta[_LINK] = Link(link.op, True, replace_with.name)
        return changed
