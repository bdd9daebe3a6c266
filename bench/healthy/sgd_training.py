"""Trains a compiled MLP by SGD with momentum, clipping and a schedule."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, mlp, seed, show, show_state
from torch import nn

seed()
model = mlp()
compiled = torch.compile(model, backend=BACKEND)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
for _ in range(5):
    inputs, targets = batch()
    optimizer.zero_grad(set_to_none=False)
    F.mse_loss(compiled(inputs), targets).backward()
    show("gradient norm", nn.utils.clip_grad_norm_(model.parameters(), 0.5))
    optimizer.step()
    schedule.step()
show_state(model)
