"""Trains a model that keeps running statistics, and then evaluates it."""

import torch
from _common import BACKEND, batch, mlp, seed, show, train
from torch import nn

seed()
model = nn.Sequential(nn.BatchNorm1d(8), mlp())
compiled = torch.compile(model, backend=BACKEND)
train(model, torch.optim.SGD(model.parameters(), lr=0.1), lambda: compiled(batch()[0]).square().mean())
model.eval()
with torch.no_grad():
    show("evaluation", compiled(batch()[0]))
