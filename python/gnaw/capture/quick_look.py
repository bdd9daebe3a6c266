"""Comparing the program's own call of a graph with eager mode, with no copy and no second compiled run.

It never gives a verdict. If it sees a difference, the call gets a full check.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd.graph import get_gradient_edge

from gnaw.case import settings
from gnaw.native import Json
from gnaw.run import compare


def _needs_gradient(thing: Any) -> bool:
    return isinstance(thing, torch.Tensor) and thing.requires_grad


class QuickLook:
    """For a graph that neither updates its inputs nor draws random numbers."""

    def __init__(self, eager: Callable[..., Any], inputs: Sequence[Any], tolerance: Json) -> None:
        self._tolerance = tolerance
        self._edges = [get_gradient_edge(given)[:2] for given in filter(_needs_gradient, inputs)]
        own = [given.detach().requires_grad_() if _needs_gradient(given) else given for given in inputs]
        self._leaves = list(filter(_needs_gradient, own))
        with torch.set_grad_enabled(torch.is_grad_enabled()):  # the graph may switch it
            self._expected = eager(*own)
        self._by_number: dict[int, torch.Tensor] = {}

    def _are_close(self, actual: Sequence[Any], expected: Sequence[Any]) -> bool:
        return all(compare.is_close(*pair, self._tolerance) for pair in zip(actual, expected, strict=True))

    def see_results(self, outputs: Sequence[Any], node: Any) -> bool:
        """Whether they are the same, and their gradients can be compared: all pass through this node."""
        if not self._are_close(outputs, self._expected):
            return False
        pairs = [pair for pair in zip(outputs, self._expected, strict=True) if _needs_gradient(pair[0])]
        self._by_number = {actual.output_nr: expected for actual, expected in pairs}
        self._expected, reached = (), list(node.next_functions) if node else []
        self._positions = [reached.index(edge) if edge in reached else None for edge in self._edges]
        self._edges = []  # they would keep the earlier graph alive
        return all(actual.grad_fn is node for actual, _ in pairs) and (
            not pairs or None not in self._positions
        )

    def has_same_gradients(self, given: Sequence[Any], taken: Sequence[Any]) -> bool:
        """`given` and `taken` are what a hook on that node gets."""
        used = [
            number
            for number, output in self._by_number.items()
            if taken[number] is not None and output.requires_grad
        ]
        outputs, cotangents = [self._by_number[number] for number in used], [taken[number] for number in used]
        with settings.no_modes():
            expected = torch.autograd.grad(outputs, self._leaves, cotangents, allow_unused=True)
        return self._are_close([given[position or 0] for position in self._positions], expected)
