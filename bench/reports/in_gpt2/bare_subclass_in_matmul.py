"""Runs a GPT-2 that looks each token up in a catalogue of embeddings."""

import torch
from _gpt2 import WIDTH, build, report, text
from torch import nn


class Embeddings(torch.Tensor):
    """Rows that live in the shared search space."""


class Lookup(nn.Module):
    def forward(self, hidden, catalogue):
        chances = (hidden.flatten(0, 1) @ catalogue.t()).softmax(-1)
        return hidden + (chances @ catalogue).view(hidden.shape)


@torch.no_grad()
def run(prepare):
    model = prepare(build(Lookup))
    return [model(text(), torch.randn(10, WIDTH).as_subclass(Embeddings))]


if __name__ == "__main__":
    report(run, torch.compile)
