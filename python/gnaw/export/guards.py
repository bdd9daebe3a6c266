"""What tracing assumed about symbolic sizes, as checks in the graph."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch import fx

from gnaw.errors import GnawError

# By the class name in sympy or torch. A binary function is folded over any further operands.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "Pow": operator.pow,
    "PowByNatural": operator.pow,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "IntTrueDiv": operator.truediv,
    "FloatTrueDiv": operator.truediv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": torch.sym_max,
    "Min": torch.sym_min,
    "Abs": operator.abs,
    "Identity": operator.pos,
    "ToFloat": torch.sym_float,
    "TruncToInt": math.trunc,
    "FloorToInt": math.floor,
    "CeilToInt": math.ceil,
    "floor": math.floor,
    "ceiling": math.ceil,
    "Equality": operator.eq,
    "Unequality": operator.ne,
    "StrictLessThan": operator.lt,
    "LessThan": operator.le,
    "StrictGreaterThan": operator.gt,
    "GreaterThan": operator.ge,
    "And": operator.and_,
    "Or": operator.or_,
    "Not": torch.sym_not,
}


def add_checks(graph: fx.Graph, shape_env: Any, shapes: Sequence[Sequence[Any]]) -> None:
    """`shapes` are those of the graph's inputs, with the symbols that they had before tracing."""
    inputs = graph.find_nodes(op="placeholder")
    axes = {
        size.node._expr: (position, axis, size.node.hint)
        for position, shape in reversed(list(enumerate(shapes)))
        for axis, size in enumerate(shape)
        if isinstance(size, torch.SymInt)
    }
    names = {
        symbol: sympy.Symbol(f"input{position}.size({axis})") for symbol, (position, axis, _) in axes.items()
    }

    def call(function: Callable[..., Any], *operands: Any) -> fx.Node:
        node = graph.call_function(function, operands)
        node.meta["val"] = function(*fx.map_arg(operands, lambda operand: operand.meta["val"]))
        return node

    @functools.cache
    def build(expression: Any) -> Any:
        if expression in axes:
            position, axis, example = axes[expression]
            node = graph.call_function(torch.ops.aten.sym_size.int, (inputs[position], axis))
            node.meta["val"] = example
            return node
        if expression.is_Number:
            return int(expression) if expression.is_Integer else float(expression)
        function = _FUNCTIONS.get(type(expression).__name__)
        if function is None:
            raise GnawError(f"the graph depends on {expression} of its sizes, which StableHLO cannot check")
        operands = [build(operand) for operand in expression.args]
        return (
            functools.reduce(functools.partial(call, function), operands)
            if operands[1:]
            else call(function, *operands)
        )

    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        for guard in dict.fromkeys(guard.expr for guard in shape_env.guards):
            if guard.free_symbols and guard.free_symbols <= axes.keys():
                message = functools.reduce(
                    lambda text, symbol: text.replace(str(symbol), str(names[symbol])),
                    sorted(guard.free_symbols, key=lambda symbol: -len(str(symbol))),
                    str(guard),
                )
                graph.call_function(torch._check, (), {"self": build(guard), "assert_msg": message})
