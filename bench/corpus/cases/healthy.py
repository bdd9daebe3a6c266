"""No bug: a tool that reports a failure here has raised a false alarm."""

import torch

KIND = "ok"
DYNAMIC = False
BACKWARD = True


def trigger(x):
    return x.cumsum(-1).softmax(-1)


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(4, 9, generator=g),)
