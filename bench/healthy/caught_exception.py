"""Catches errors that eager mode raises too, and carries on."""

import torch
from _common import BACKEND, seed, show


@torch.compile(backend=BACKEND)
def solve(matrix, right):
    if right.dim() != 2:
        raise ValueError("the right side must be a matrix")
    return torch.cholesky_solve(right, torch.linalg.cholesky(matrix + 0.1 * torch.eye(3)))


seed()
for sign, shape in ((1.0, (3, 2)), (-1.0, (3, 2)), (1.0, (3,)), (2.0, (3, 2))):
    try:
        show("solution", solve(sign * torch.eye(3), torch.randn(shape)))
    except (ValueError, torch.linalg.LinAlgError) as error:
        print("refused:", type(error).__name__)
