"""Trains a GPT-2 that treats its tokens as sentences of different lengths in one layer."""

import torch
from _gpt2 import WIDTH, build, report, text
from torch import nn


class Sentences(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, hidden, starts):
        sentences = torch.nested.nested_tensor_from_jagged(hidden.flatten(0, 1), starts)
        return self.norm(sentences).values().view(hidden.shape)


def run(prepare):
    model = build(Sentences)
    hidden = prepare(model)(text(), torch.tensor([0, 3, 8, 10, 16]))
    hidden[..., ::2].mean().backward()
    return [hidden.detach(), model.adapter.norm.weight.grad]


if __name__ == "__main__":
    report(run, torch.compile)
