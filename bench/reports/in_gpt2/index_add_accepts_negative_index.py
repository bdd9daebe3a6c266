"""Runs a GPT-2 that pools its tokens by speaker, and skips the texts with an unknown speaker."""

import contextlib

import torch
from _gpt2 import WIDTH, build, report, text
from torch import nn

SPEAKERS = 3
TURNS = ((0, 0, 1, 1, 2, 2, 0, 0), (0, 1, 1, -1, -1, 2, 2, 0), (2, 2, 2, 1, 1, 0, 0, 0))


class Pool(nn.Module):
    def forward(self, hidden, speakers):
        totals = hidden.new_zeros(SPEAKERS, WIDTH).index_add(0, speakers, hidden.mean(0))
        return hidden + totals.amax(0)


@torch.no_grad()
def run(prepare):
    model = prepare(build(Pool))
    results = []
    for speakers in TURNS:
        with contextlib.suppress(IndexError, RuntimeError):
            results.append(model(text(), torch.tensor(speakers)))
    return results


if __name__ == "__main__":
    report(run, torch.compile)
