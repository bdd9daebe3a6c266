"""Runs a GPT-2 that blends a stored memory into one layer, and measures parts of the blend."""

import torch
from _gpt2 import WIDTH, build, report, text
from torch import nn


class Blender(nn.Module):
    def __init__(self):
        super().__init__()
        self.blend = None

    def forward(self, hidden, memory):
        self.blend = torch.lerp(hidden, memory.tanh().transpose(1, 2), 0.8)
        return hidden + self.blend


@torch.no_grad()
def run(prepare):
    model = build(Blender)
    hidden = prepare(model)(text(), torch.randn(2, WIDTH, 8))
    return [hidden, model.adapter.blend.view(2, 4, -1).mean(-1)]


if __name__ == "__main__":
    report(run, torch.compile)
