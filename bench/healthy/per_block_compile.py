"""Trains a stack of blocks that are compiled one by one."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, seed, train
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(8), nn.Linear(8, 8)

    def forward(self, hidden):
        return hidden + F.silu(self.mix(self.norm(hidden)))


seed()
model = nn.Sequential(*(torch.compile(Block(), backend=BACKEND) for _ in range(3)))
train(model, torch.optim.AdamW(model.parameters(), lr=0.01), lambda: model(batch()[0]).square().mean())
