"""Trains an MLP with only the step of AdamW compiled."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, mlp, seed, show, show_state

seed()
model = mlp()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)


@torch.compile(backend=BACKEND)
def update():
    optimizer.step()


for _ in range(4):
    inputs, targets = batch()
    optimizer.zero_grad()
    loss = F.mse_loss(model(inputs), targets)
    loss.backward()
    update()
    show("loss", loss)
show_state(model)
for name, value in optimizer.state[model[2].bias].items():
    show(name, value)
