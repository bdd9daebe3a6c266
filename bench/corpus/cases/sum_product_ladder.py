"""Compile time grows exponentially with the depth of a two-term scalar recurrence."""

import torch

KIND = "hang"
DYNAMIC = False
BACKWARD = False


def trigger(left, right):
    for _ in range(24):
        left, right = left - right, left * right
    return left + right


def inputs():
    g = torch.Generator().manual_seed(7)
    return torch.rand((), generator=g) * 0.1, torch.rand((), generator=g) * 0.1
