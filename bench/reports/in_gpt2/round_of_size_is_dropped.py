"""Runs a GPT-2 that scales one layer by the length of the text, to the nearest ten."""

import torch
from _gpt2 import build, report, text
from torch import nn


class LengthScale(nn.Module):
    def forward(self, hidden):
        return hidden * round(hidden.size(1), -1) / 10.0


@torch.no_grad()
def run(prepare):
    model = prepare(build(LengthScale))
    return [model(text(length)) for length in (13, 27)]


if __name__ == "__main__":
    report(run, lambda model: torch.compile(model, dynamic=True))
