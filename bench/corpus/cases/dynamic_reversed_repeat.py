"""With symbolic sizes the fused index goes negative and the kernel reads memory outside its input."""

import torch

KIND = "wrong-result"
DYNAMIC = True
BACKWARD = False


def trigger(square):
    return square.t().flatten().repeat_interleave(2).flip(0)


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(3, 3, generator=g),)
