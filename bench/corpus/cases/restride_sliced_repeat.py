"""Only the slice of a repeated tensor is allocated, so as_strided reads far outside it and segfaults."""

import torch

KIND = "crash"
DYNAMIC = False
BACKWARD = False


def trigger(cell):
    first_column = cell.repeat(4096, 4096)[:, ::4096]
    return first_column.as_strided((4096, 2), (4096, 1)) + 1


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(1, 1, generator=g),)
