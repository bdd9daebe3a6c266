"""Trains with dropout, and shows where that leaves the random generator."""

import torch
from _common import BACKEND, batch, mlp, seed, show, train
from torch import nn

seed()
model = nn.Sequential(nn.Dropout(0.2), mlp(), nn.Dropout(0.5))
compiled = torch.compile(model, backend=BACKEND)
train(model, torch.optim.SGD(model.parameters(), lr=0.1), lambda: compiled(batch()[0]).square().mean())
show("next draw", torch.rand(2))
