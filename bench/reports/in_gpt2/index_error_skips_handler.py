"""Runs a GPT-2 that is conditioned on either a video clip or a still picture."""

import torch
from _gpt2 import WIDTH, build, report, text
from torch import nn


def pool_frames(features):
    try:
        return features.mean(dim=2)
    except IndexError:
        return features


class Conditioner(nn.Module):
    def forward(self, hidden, media):
        return hidden * (1.0 + pool_frames(media.tanh()).unsqueeze(1))


@torch.no_grad()
def run(prepare):
    model = prepare(build(Conditioner))
    clips, stills = torch.randn(2, WIDTH, 6), torch.randn(2, WIDTH)
    return [model(text(), media) for media in (clips, stills)]


if __name__ == "__main__":
    report(run, torch.compile)
