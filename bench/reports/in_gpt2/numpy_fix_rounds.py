"""Runs a GPT-2 that cuts one layer's activations down to a grid, with NumPy."""

import numpy as np
import torch
from _gpt2 import build, report, text
from torch import nn

STEP = 1.0 / 128.0


class Grid(nn.Module):
    def forward(self, hidden):
        return torch.from_numpy(np.fix(hidden.numpy() / STEP)) * STEP


@torch.no_grad()
def run(prepare):
    return [prepare(build(Grid))(text())]


if __name__ == "__main__":
    report(run, torch.compile)
