"""Packages a GPT-2 that normalizes each channel over the length of the text."""

import os
import tempfile

import torch
import torch.nn.functional as F
from _gpt2 import WIDTH, build, report, text
from torch import nn


def make_normalizer(channels):
    level, spread = torch.zeros(channels), torch.ones(channels)

    def normalize(signal):
        return F.instance_norm(signal, level, spread, momentum=0.05)

    return normalize


class Leveller(nn.Module):
    def __init__(self):
        super().__init__()
        self.normalize = make_normalizer(WIDTH)

    def forward(self, hidden):
        return F.silu(self.normalize(hidden.transpose(1, 2))).transpose(1, 2)


def deploy(model, tokens):
    program = torch.export.export(model, (tokens,))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "gpt2.pt2")
        torch._inductor.aoti_compile_and_package(program, package_path=path)
        return torch._inductor.aoti_load_package(path)


@torch.no_grad()
def run(prepare):
    return [prepare(build(Leveller), text())(text())]


if __name__ == "__main__":
    report(run, deploy)
