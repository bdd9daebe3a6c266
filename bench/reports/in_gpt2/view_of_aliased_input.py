"""Runs a GPT-2 that fades a memory at every call, and keeps the first of its recent rows."""

import torch
from _gpt2 import WIDTH, build, report, text
from torch import nn


class Fader(nn.Module):
    def __init__(self):
        super().__init__()
        self.probe = None

    def forward(self, hidden, memory, recent):
        memory.mul_(hidden.mean((0, 1)).sigmoid())
        self.probe = recent[0]
        return hidden + 0.1 * recent.mean(0)


@torch.no_grad()
def run(prepare):
    model = build(Fader)
    memory = torch.randn(10, WIDTH)
    hidden = prepare(model)(text(), memory, memory[6:])
    return [hidden, model.adapter.probe]


if __name__ == "__main__":
    report(run, torch.compile)
