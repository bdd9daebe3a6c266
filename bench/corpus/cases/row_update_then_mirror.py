"""After an indexed write, an in-place op with the flipped tensor reads rows it has already overwritten."""

import torch

KIND = "wrong-result"
DYNAMIC = False
BACKWARD = False
WIRED = False


def trigger(table, rows):
    table[rows] = table[rows].sin()
    table.sub_(table.flip(0))
    return table


def inputs():
    g = torch.Generator().manual_seed(7)
    return torch.randn(6, 10, generator=g), torch.tensor([1, 4])
