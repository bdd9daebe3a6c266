"""Adds up the gradients of three batches for each step of AdamW."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, mlp, seed, show, show_state

seed()
model = mlp()
compiled = torch.compile(model, backend=BACKEND)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
for number in range(1, 7):
    inputs, targets = batch()
    (F.mse_loss(compiled(inputs), targets) / 3).backward()
    show("gradient", model[2].bias.grad)
    if number % 3 == 0:
        optimizer.step()
        optimizer.zero_grad()
show_state(model)
