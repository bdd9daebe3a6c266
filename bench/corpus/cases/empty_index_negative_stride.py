"""The generated wrapper allocates an empty tensor with a negative stride and raises when run."""

import torch

KIND = "runtime-error"
DYNAMIC = False
BACKWARD = False


def trigger(spectrum):
    nothing = torch.empty_strided((0, 0), (-1, 0), dtype=torch.long)
    return torch.gather(spectrum.pow(0.3), 0, nothing)


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(4, 4, dtype=torch.complex64, generator=g),)
