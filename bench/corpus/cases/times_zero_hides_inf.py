"""Multiplying by integer zero is folded to a constant, so an infinite element no longer gives NaN."""

import torch

KIND = "wrong-result"
DYNAMIC = False
BACKWARD = False


def trigger(x, bias):
    return x * 0 + bias


def inputs():
    g = torch.Generator().manual_seed(7)
    x = torch.randn(4, 9, generator=g)
    x[2, 5] = float("inf")
    return x, torch.randn(9, generator=g)
