"""Trains blocks whose activations are computed again in the backward pass."""

import torch
from _common import BACKEND, batch, seed, train
from torch import nn
from torch.utils.checkpoint import checkpoint

seed()
blocks = nn.ModuleList(nn.Sequential(nn.Linear(8, 8), nn.Tanh()) for _ in range(2))


@torch.compile(backend=BACKEND)
def energy(hidden):
    for block in blocks:
        hidden = hidden + checkpoint(block, hidden, use_reentrant=False)
    return hidden.square().mean()


train(blocks, torch.optim.SGD(blocks.parameters(), lr=0.1), lambda: energy(batch()[0]))
