"""Draws from Python's generator inside compiled code."""

import random

import torch
from _common import BACKEND, seed, show


@torch.compile(backend=BACKEND)
def jitter(inputs):
    inputs = inputs * random.randint(1, 3) + random.randrange(4)
    return inputs.flip(-1) if random.choice([True, False]) else inputs


seed()
for _ in range(5):
    show("jittered", jitter(torch.randn(4)))
print("next draw", random.random())
