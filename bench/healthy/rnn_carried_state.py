"""Trains a recurrent cell on a long sequence, carrying its state from chunk to chunk."""

import torch
from _common import BACKEND, seed, show, train
from torch import nn


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(8, 4)
        self.state = torch.zeros(2, 4)

    def forward(self, chunk):
        state = self.state
        for inputs in chunk:
            state = self.cell(inputs, state)
        self.state = state.detach()
        return (state - 0.5).square().mean()


seed()
model = Reader()
compiled = torch.compile(model, backend=BACKEND)
train(model, torch.optim.SGD(model.parameters(), lr=0.1), lambda: compiled(torch.randn(3, 2, 8)), 4)
show("state", model.state)
