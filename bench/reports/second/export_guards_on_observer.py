"""Exports a model that is being calibrated for quantization, and runs it on a few batches."""

import sys

import torch
from torch import nn
from torch.ao.quantization import HistogramObserver

FEATURES, HIDDEN, CLASSES, BATCHES = 6, 12, 3, 2


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(FEATURES, HIDDEN)
        self.watch = HistogramObserver(bins=16)
        self.norm = nn.LayerNorm(HIDDEN)
        self.head = nn.Linear(HIDDEN, CLASSES)

    def forward(self, features):
        hidden = self.watch(self.embed(features.clamp(-3.0, 3.0)).relu())
        return self.head(self.norm(hidden)).softmax(-1)


def deploy(model, example):
    return torch.export.export(model, (example,)).module()


@torch.no_grad()
def calibrate(prepare):
    torch.manual_seed(34)
    batches = torch.randn(BATCHES, 4, FEATURES)
    classify = prepare(Classifier().eval(), batches[0])
    return torch.cat([classify(batch) for batch in batches])


def main():
    expected = calibrate(lambda model, example: model) if "--check" in sys.argv else None
    chances = calibrate(deploy)
    print("classes:", chances.argmax(-1).tolist())
    if expected is not None:
        print("ok" if torch.allclose(chances, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
