"""Constant propagation raises OverflowError when an infinite constant is summed as an integer."""

import torch

KIND = "compile-error"
DYNAMIC = False
BACKWARD = False


def trigger(x):
    return torch.zeros_like(x).log().sum(dtype=torch.int32) + x


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(4, generator=g),)
