"""Packages a small keyword spotter ahead of time and scores a few audio clips with it."""

import os
import sys
import tempfile

import torch
import torch.nn.functional as F
from torch import nn

BANDS, WIDTH, FRAMES, WORDS = 6, 8, 20, 4


def make_normalizer(channels):
    level, spread = torch.zeros(channels), torch.ones(channels)

    def normalize(signal):
        return F.instance_norm(signal, level, spread, momentum=0.05)

    return normalize


class Spotter(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Conv1d(BANDS, WIDTH, 3, padding=1)
        self.normalize = make_normalizer(WIDTH)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, spectrum):
        hidden = self.front(torch.log1p(spectrum))
        hidden = F.silu(self.normalize(hidden))
        return self.head(hidden.amax(-1)).log_softmax(-1)


def build():
    torch.manual_seed(5)
    return Spotter().eval(), torch.rand(3, BANDS, FRAMES)


def deploy(model, clips, folder):
    program = torch.export.export(model, (clips,))
    path = os.path.join(folder, "spotter.pt2")
    torch._inductor.aoti_compile_and_package(program, package_path=path)
    return torch._inductor.aoti_load_package(path)


@torch.no_grad()
def main():
    expected = None
    if "--check" in sys.argv:
        model, clips = build()
        expected = model(clips)
    model, clips = build()
    with tempfile.TemporaryDirectory() as folder:
        scores = deploy(model, clips, folder)(clips)
    print("words:", scores.argmax(-1).tolist())
    if expected is not None:
        print("ok" if torch.allclose(scores, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
