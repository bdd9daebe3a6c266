"""Which results of a compiled call the program's backward pass gets to."""

from typing import Any

import torch

_KEY = "gnaw"


class Mark:
    """It lives in autograd's nodes, so it keeps nothing alive, and goes when they do."""

    def __init__(self, outputs: dict[str, torch.Tensor], call: int) -> None:
        self.call = call
        for place, tensor in outputs.items():
            if tensor.grad_fn:
                tensor.grad_fn.metadata.setdefault(_KEY, []).append((tensor.output_nr, self, place))


def find(roots: Any) -> dict[int, set[str]]:
    """For each marked call, the places of the results that `roots` were computed from."""
    edges = [(root.grad_fn, root.output_nr) if torch.is_tensor(root) else root[:2] for root in roots]
    seen, reached = set(), dict[int, set[str]]()
    for node, number in edges:
        for marked, mark, place in node.metadata.get(_KEY, ()) if node else ():
            if marked == number:
                reached.setdefault(mark.call, set()).add(place)
        if node and node not in seen:
            seen.add(node)
            edges += node.next_functions
    return reached
