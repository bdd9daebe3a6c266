"""Outer-loop fusion raises KeyError when softmax consumes a buffer filled by an indexed write."""

import torch

KIND = "compile-error"
DYNAMIC = False
BACKWARD = False


def trigger(logits):
    bias = torch.full((12, 12), -50.0)
    steps = torch.arange(12)
    bias[steps[None], steps[:, None]] = 1.0
    return (logits + bias).softmax(-1)


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(12, 12, generator=g),)
