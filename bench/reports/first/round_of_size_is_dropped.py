"""Quotes a price for transcribing each of several recordings."""

import sys

import torch
from torch import nn

BANDS = 8
SECONDS = (37, 52, 118)
CENTS_PER_SECOND = 0.4


class Difficulty(nn.Module):
    def __init__(self):
        super().__init__()
        self.listen = nn.Linear(BANDS, 6)
        self.judge = nn.Linear(6, 1)

    def forward(self, recording):
        loudness = recording.abs().add(1e-3).log()
        hidden = torch.relu(self.listen(loudness - loudness.mean(0)))
        return torch.sigmoid(self.judge(hidden.mean(0)))


def silence(recording):
    return (recording.square().mean(-1) < 0.5).float().mean()


def quote(difficulty, recording):
    billed = round(len(recording), -1)
    rate = CENTS_PER_SECOND * (1.0 + difficulty(recording))
    discount = 1.0 - 0.5 * silence(recording)
    return rate * discount * billed


@torch.no_grad()
def quote_all(quote):
    torch.manual_seed(14)
    difficulty = Difficulty()
    return torch.cat([quote(difficulty, torch.randn(seconds, BANDS)) for seconds in SECONDS])


def main():
    expected = quote_all(quote) if "--check" in sys.argv else None
    prices = quote_all(torch.compile(quote, dynamic=True))
    for seconds, price in zip(SECONDS, prices.tolist(), strict=True):
        print(f"{seconds} s: {price:.1f} cents")
    if expected is not None:
        print("ok" if torch.allclose(prices, expected, atol=1e-3) else "wrong-result")


if __name__ == "__main__":
    main()
