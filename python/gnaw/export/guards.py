"""What tracing assumed about symbolic sizes, as checks in the graph."""

import functools
import math
import operator
import re
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from gnaw.errors import GnawError

# In the names of PyTorch's functions that work out only how a result lies in memory.
_ABOUT_LAYOUT = re.compile(
    "^(meta_|view|flatten|matmul|linear|einsum)|reshape|contiguous|stride|channels_last|non_overlapping|memory_format"
)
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


class NotingShapeEnv(ShapeEnv):
    """PyTorch takes a symbolic size to be at least 2, and keeps no guard for what follows from that."""

    def __init__(self) -> None:
        super().__init__()
        self.relied_on: dict[Any, None] = {}

    def evaluate_sym_node(
        self, sym_node: Any, size_oblivious: bool = False, fallback_value: bool | None = None
    ) -> Any:
        answer = super().evaluate_sym_node(sym_node, size_oblivious, fallback_value)
        # Code that has a fallback is right with either answer.
        if sym_node.pytype is bool and not size_oblivious and fallback_value is None:
            truth = sym_node.expr if answer else sympy.Not(sym_node.expr)
            if truth not in self.relied_on and not _is_about_layout() and _fails_at_size_one(truth, self):
                self.relied_on[truth] = None
        return answer


def _fails_at_size_one(truth: Any, shape_env: Any) -> bool:
    symbols = truth.free_symbols
    if not symbols or any(map(shape_env.is_unbacked_symint, symbols)):
        return False
    ranges = dict.fromkeys(symbols, ValueRanges(1, int_oo))
    return all(symbol.is_integer for symbol in symbols) and bound_sympy(truth, ranges).lower != sympy.true


def _is_about_layout() -> bool:
    """Whether it is only for a result's sizes, which libgnaw checks, or strides, which StableHLO lacks."""
    for frame, _ in traceback.walk_stack(None):
        code = frame.f_code
        op = frame.f_locals.get("func") if code.co_name == "__torch_function__" else None
        name = getattr(op, "__name__", code.co_name)
        if "/torch/" in code.co_filename and (
            code.co_filename.endswith("/fake_tensor.py") or _ABOUT_LAYOUT.search(name)
        ):
            return True
    return False


def add_checks(graph: fx.Graph, shape_env: NotingShapeEnv, shapes: Sequence[Sequence[Any]]) -> None:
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
        for symbol in axes:
            message = f"{names[symbol]} is 0, and PyTorch traces only for sizes above that"
            graph.call_function(
                torch._check, (), {"self": call(operator.gt, build(symbol), 0), "assert_msg": message}
            )
        for guard in dict.fromkeys([*(guard.expr for guard in shape_env.guards), *shape_env.relied_on]):
            if guard.free_symbols and guard.free_symbols <= axes.keys():
                message = functools.reduce(
                    lambda text, symbol: text.replace(str(symbol), str(names[symbol])),
                    sorted(guard.free_symbols, key=lambda symbol: -len(str(symbol))),
                    str(guard),
                )
                graph.call_function(torch._check, (), {"self": build(guard), "assert_msg": message})
