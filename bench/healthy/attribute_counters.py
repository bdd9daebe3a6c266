"""Counts calls in a class attribute, an instance attribute and a buffer."""

import torch
from _common import BACKEND, batch, mlp, seed, show
from torch import nn


class Warmup(nn.Module):
    all_calls = 0

    def __init__(self):
        super().__init__()
        self.body = mlp()
        self.calls = 0
        self.register_buffer("rows", torch.tensor(0))

    def forward(self, inputs):
        Warmup.all_calls += 1
        self.calls += 1
        self.rows += len(inputs)
        return self.body(inputs) * min(1.0, self.calls / 2)


seed()
model = Warmup()
compiled = torch.compile(model, backend=BACKEND)
for _ in range(3):
    show("outputs", compiled(batch()[0]))
print("counts", Warmup.all_calls, model.calls, model.rows.item())
