"""Summing bfloat16 values as bool generates C++ that does not compile."""

import torch

KIND = "compile-error"
DYNAMIC = False
BACKWARD = False


def trigger(x):
    return x.sum(dtype=torch.bool)


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(5, 7, generator=g).bfloat16(),)
