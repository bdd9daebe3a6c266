"""Reads clocks inside compiled code, and returns the readings beside the result."""

import time

import torch
from _common import BACKEND, batch, mlp, seed, show

seed()
model = mlp()
stamps = []


@torch.compile(backend=BACKEND)
def timed(inputs):
    start = time.perf_counter()
    outputs = model(inputs)
    stamps.append(time.time())
    return outputs, time.perf_counter() - start


for _ in range(3):
    outputs, seconds = timed(batch()[0])
    show("outputs", outputs)
    print("took time:", seconds > 0)
print("stamps:", len(stamps), "distinct:", len(set(stamps)))
