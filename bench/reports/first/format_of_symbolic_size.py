"""Scores batches of sensor readings for anomalies and prints a line about each batch."""

import sys

import torch
from torch import nn

SENSORS = 12
BATCH_SIZES = (8, 8, 5)


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.squeeze = nn.Linear(SENSORS, 4)
        self.restore = nn.Linear(4, SENSORS)

    def forward(self, readings):
        return self.restore(torch.tanh(self.squeeze(readings)))


def standardize(readings):
    centred = readings - readings.mean(-1, keepdim=True)
    return centred / (centred.abs().amax(-1, keepdim=True) + 1e-3)


def assess(model, readings):
    readings = standardize(readings)
    error = (model(readings) - readings).square().mean(-1)
    title = f"{readings.size(0):3d} readings"
    return title, error.max()


@torch.no_grad()
def monitor(assess):
    torch.manual_seed(4)
    model = Autoencoder()
    return [assess(model, torch.randn(size, SENSORS)) for size in BATCH_SIZES]


def agree(lines, expected):
    return all(
        a[0] == b[0] and torch.allclose(a[1], b[1], atol=1e-4) for a, b in zip(lines, expected, strict=True)
    )


def main():
    expected = monitor(assess) if "--check" in sys.argv else None
    lines = monitor(torch.compile(assess))
    for title, worst in lines:
        print(f"{title}: worst error {worst:.3f}")
    if expected is not None:
        print("ok" if agree(lines, expected) else "wrong-result")


if __name__ == "__main__":
    main()
