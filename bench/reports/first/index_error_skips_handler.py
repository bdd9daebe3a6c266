"""Classifies video clips and still pictures with one shared head."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

FEATURES, HIDDEN, CLASSES = 10, 16, 3


def pool_frames(hidden):
    try:
        return hidden.mean(dim=2)
    except IndexError:
        return hidden


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(FEATURES, HIDDEN)
        self.norm = nn.LayerNorm(HIDDEN)
        self.head = nn.Linear(HIDDEN, CLASSES)

    def forward(self, features):
        hidden = F.gelu(self.embed(features)).movedim(-1, 1)
        hidden = self.norm(pool_frames(hidden))
        return self.head(hidden).softmax(-1)


def load_media():
    generator = torch.Generator().manual_seed(8)
    clips = torch.randn(4, 6, FEATURES, generator=generator)
    stills = torch.randn(4, FEATURES, generator=generator)
    return clips, stills


@torch.no_grad()
def classify_all(model):
    return torch.cat([model(batch) for batch in load_media()])


def main():
    torch.manual_seed(0)
    model = Classifier().eval()
    expected = classify_all(model) if "--check" in sys.argv else None
    chances = classify_all(torch.compile(model))
    print("classes:", chances.argmax(-1).tolist())
    if expected is not None:
        print("ok" if torch.allclose(chances, expected, atol=1e-5) else "wrong-result")


if __name__ == "__main__":
    main()
