"""Serves two customers from one GPT-2, lending it the second customer's adapter."""

import contextlib

import torch
from _gpt2 import WIDTH, build, report, text
from torch import nn


class Adapter(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Linear(WIDTH, 4), nn.Linear(4, WIDTH)

    def forward(self, hidden):
        return hidden + self.up(self.down(hidden).tanh())


@contextlib.contextmanager
def borrowed(model, name, part):
    vars(model)[name] = part
    try:
        yield
    finally:
        del vars(model)[name]


@torch.no_grad()
def run(prepare):
    model = build(Adapter)
    other = nn.Linear(4, WIDTH).eval()
    encode = prepare(model)
    first = encode(text())
    with borrowed(model.adapter, "up", other):
        second = encode(text())
    return [first, second]


if __name__ == "__main__":
    report(run, torch.compile)
