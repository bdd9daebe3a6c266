"""Calls a compiled function from another, directly and through code that is not compiled."""

import torch
from _common import BACKEND, batch, seed, show


@torch.compile(backend=BACKEND)
def normalize(inputs):
    return inputs * inputs.square().mean(-1, keepdim=True).rsqrt()


@torch.compiler.disable
def shifted(inputs):
    return normalize(inputs + 1.0)


@torch.compile(backend=BACKEND)
def combine(inputs):
    return normalize(inputs).sin() + shifted(inputs)


seed()
for _ in range(3):
    show("outer", combine(batch()[0]))
    show("inner", normalize(batch()[0]))
