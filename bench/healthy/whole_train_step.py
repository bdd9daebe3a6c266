"""Compiles a whole step of training: forward, backward and update."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, mlp, seed, show, show_state

seed()
model = mlp()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)


@torch.compile(backend=BACKEND)
def step(inputs, targets):
    optimizer.zero_grad()
    loss = F.mse_loss(model(inputs), targets)
    loss.backward()
    optimizer.step()
    return loss.detach()


for _ in range(4):
    show("loss", step(*batch()))
show_state(model)
