"""Running some ops of a graph in eager mode, on the values that compiled code gave their inputs."""

import operator
from collections.abc import Callable, Container, Iterable
from typing import Any

import torch
from torch import fx
from torch._subclasses import FakeTensor
from torch.utils import _pytree as pytree

from gnaw.run import wide

aten = torch.ops.aten

Values = dict[fx.Node, Any]


class Unknown(Exception):
    """Says why eager mode has no value to compare with."""


def size_of(node: fx.Node) -> Any:
    """The expression of a node that is a size known from the graph's inputs, or None."""
    value = node.meta.get("val")
    is_size = isinstance(value, torch.SymInt) and not fx.experimental.symbolic_shapes.free_unbacked_symbols(
        value
    )
    return value.node.expr if is_size else None


def ancestry(ops: Iterable[fx.Node], known: Container[fx.Node]) -> tuple[list[fx.Node], set[fx.Node]]:
    """The nodes to run, in order, for the values of `ops`; and the known ones that they read."""
    to_run, read, stack = set(), set(), list(ops)
    while stack:
        node = stack.pop()
        if node in known:
            read.add(node)
        elif node not in to_run:
            to_run.add(node)
            stack += node.all_input_nodes if size_of(node) is None else ()
    return sorted(to_run), read


def _refuse_unrepeatable(target: Any, args: Any, kwargs: Any) -> None:
    if target is torch.ops.higher_order.with_effects or "c10d" in getattr(target, "namespace", ""):
        raise Unknown(f"{target} has effects")
    if not isinstance(target, torch._ops.OpOverload):
        return
    if wide.leaves_unset(f"torch.ops.{target}"):
        raise Unknown(f"{target} leaves its memory unset")
    named = {
        parameter.name: args[index]
        if index < len(args)
        else kwargs.get(parameter.name, parameter.default_value)
        for index, parameter in enumerate(target._schema.arguments)
    }
    if torch.Tag.nondeterministic_seeded in target.tags and named.get("dropout_p") != 0:
        raise Unknown(f"{target} draws random numbers")


def _call(node: fx.Node, args: Any, kwargs: Any) -> Any:
    # Compiled code lays tensors out in its own way, so a view may need a copy.
    target = (
        aten.reshape.default if node.target in (aten.view.default, aten._unsafe_view.default) else node.target
    )
    _refuse_unrepeatable(target, args, kwargs)
    if isinstance(target, torch._ops.OpOverload) and target._schema.is_mutable:
        args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
    return target(*args, **kwargs)


def _call_wide(node: fx.Node, args: Any, kwargs: Any, narrow: Any, probe: int | None) -> Any:
    if node.target is aten.view.dtype:  # reinterprets bits, so it cannot run in float64
        return narrow
    target, gives = str(node.target), wide.types_of(narrow)
    result = wide.call(target, lambda *given, **named: _call(node, given, named), args, kwargs, gives, probe)
    result = pytree.tree_map(wide.widen, result)
    if not getattr(node.target, "is_view", False):
        wide.disturb(target, result, (args, kwargs), gives, probe)
    return result


def _attribute(node: fx.Node) -> Any:
    value = operator.attrgetter(node.target)(node.graph.owning_module)
    if isinstance(value, FakeTensor):
        raise Unknown(f"the constant {node.target} has no values")
    return value


def _attempt(node: fx.Node, values: Values, evaluate: Callable[[Any], int], call: Callable[..., Any]) -> Any:
    """A node's value, or an Unknown that says why it cannot be computed."""
    try:
        if (size := size_of(node)) is not None:
            return evaluate(size)
        if node.op == "get_attr":
            return _attribute(node)
        if node.op == "placeholder":
            raise Unknown(f"it needs {node.name}, which the compiled code is not given")
        for given in node.all_input_nodes:
            if isinstance(values[given], Unknown):
                return values[given]
        return call(node, *fx.map_arg((node.args, node.kwargs), values.__getitem__))
    except Unknown as reason:
        return reason
    except Exception as error:
        return Unknown(f"{node.target} fails in eager mode: {str(error).partition(chr(10))[0]}")


def run(nodes: list[fx.Node], known: Values, evaluate: Callable[[Any], int]) -> Values:
    """`evaluate` gives the number for a symbolic size. What cannot be computed gets an Unknown."""
    values = dict(known)
    for node in nodes:
        values[node] = _attempt(node, values, evaluate, _call)
    return values


def witness(
    nodes: list[fx.Node], narrow: Values, evaluate: Callable[[Any], int], probe: int | None
) -> Values:
    """Runs the nodes again in float64, nudged unless `probe` is None. `narrow` is the result of `run`."""
    values = dict(narrow)
    for node in nodes:
        values[node] = _attempt(
            node, values, evaluate, lambda op, args, kwargs: _call_wide(op, args, kwargs, narrow[op], probe)
        )
    return values
