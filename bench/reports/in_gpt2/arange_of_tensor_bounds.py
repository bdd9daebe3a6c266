"""Runs a GPT-2 that adds a summary of a marked passage to every token."""

import torch
from _gpt2 import build, report, text
from torch import nn

torch._dynamo.config.capture_scalar_outputs = True


class Passage(nn.Module):
    def forward(self, hidden, passage):
        positions = torch.arange(passage[0], passage[1])
        return hidden + hidden[:, positions].sum(1, keepdim=True)


@torch.no_grad()
def run(prepare):
    return [prepare(build(Passage))(text(), torch.tensor([2, 6]))]


if __name__ == "__main__":
    report(run, torch.compile)
