"""Calls a compiled model 20 times, on batches of many sizes."""

import torch
from _common import BACKEND, batch, mlp, seed, show

seed()
model = torch.compile(mlp(), backend=BACKEND)
with torch.no_grad():
    for size in (4, 4, 7, 2, 1, 16, 9, 4, 33, 5, 1, 12, 8, 3, 21, 6, 64, 2, 10, 7):
        show("outputs", model(batch(size)[0]))
