"""Summarizes the marked passage of a document as one vector."""

import sys

import torch
from torch import nn

torch._dynamo.config.capture_scalar_outputs = True

VOCABULARY, WIDTH, LENGTH = 50, 8, 24


class PassageEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.gain = nn.Parameter(torch.ones(WIDTH))

    def read(self, tokens):
        hidden = self.words(tokens)
        return hidden + torch.tanh(self.mix(hidden))

    def forward(self, tokens, passage):
        hidden = self.read(tokens)
        positions = torch.arange(passage[0], passage[1])
        summary = hidden[positions].sum(0) + 0.1 * hidden.mean(0)
        return self.gain * summary * torch.rsqrt(summary.square().mean() + 1e-6)


def load_document():
    generator = torch.Generator().manual_seed(9)
    tokens = torch.randint(VOCABULARY, (LENGTH,), generator=generator)
    return tokens, torch.tensor([5, 13])


@torch.no_grad()
def summarize(encoder):
    return encoder(*load_document())


def main():
    torch.manual_seed(1)
    encoder = PassageEncoder().eval()
    expected = summarize(encoder) if "--check" in sys.argv else None
    summary = summarize(torch.compile(encoder))
    print("summary:", [round(value, 2) for value in summary.tolist()])
    if expected is not None:
        print("ok" if torch.allclose(summary, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
