"""Softmax over the head axis is fused into SDPA, which normalises over keys instead."""

import torch

KIND = "wrong-result"
DYNAMIC = False
BACKWARD = False


def trigger(query, key, value):
    scores = (query @ key.transpose(-2, -1)) / 3.0
    return scores.softmax(1) @ value


def inputs():
    g = torch.Generator().manual_seed(7)
    return tuple(torch.randn(2, 3, rows, 8, generator=g) for rows in (5, 6, 6))
