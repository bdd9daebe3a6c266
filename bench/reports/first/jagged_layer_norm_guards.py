"""Trains a tagger for two steps on sentences of different lengths, without padding."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

VOCABULARY, WIDTH, TAGS = 40, 12, 5
LENGTHS = (4, 7, 3, 6)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, TAGS)

    def forward(self, tokens, starts):
        hidden = F.gelu(self.mix(self.words(tokens)))
        sentences = torch.nested.nested_tensor_from_jagged(hidden, starts)
        sentences = self.norm(sentences)
        return self.head(sentences.values())


def load_batch():
    total = sum(LENGTHS)
    starts = torch.tensor((0,) + LENGTHS).cumsum(0)
    return torch.randint(VOCABULARY, (total,)), starts, torch.randint(TAGS, (total,))


def train(prepare):
    torch.manual_seed(2)
    model = Tagger()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    tagger = prepare(model)
    tokens, starts, tags = load_batch()
    losses = []
    for _ in range(2):
        optimizer.zero_grad()
        loss = F.cross_entropy(tagger(tokens, starts), tags)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def main():
    expected = train(lambda model: model) if "--check" in sys.argv else None
    losses = train(torch.compile)
    print("losses:", [round(loss, 4) for loss in losses.tolist()])
    if expected is not None:
        print("ok" if torch.allclose(losses, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
