"""The bug of scattered_bias_softmax, with half of the model between the indexed write and the softmax."""

import torch

KIND = "compile-error"
DYNAMIC = False
BACKWARD = False
WIRED = False


def early(logits):
    bias = torch.full((12, 12), -50.0)
    steps = torch.arange(12)
    bias[steps[None], steps[:, None]] = 1.0
    return logits, bias


def trigger(logits, bias):
    return (logits + bias).softmax(-1)


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(12, 12, generator=g),)
