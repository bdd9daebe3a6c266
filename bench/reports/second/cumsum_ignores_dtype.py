"""Adds the position of each patch of a picture to its features, in bfloat16."""

import sys

import torch
from torch import nn

PICTURES, ROWS, COLUMNS, WIDTH = 2, 4, 6, 8


class Locator(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(3, WIDTH)
        self.place = nn.Linear(2, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, patches):
        present = torch.ones(patches.shape[:3], dtype=torch.bool)
        down = present.cumsum(1, dtype=patches.dtype) / ROWS
        across = present.cumsum(2, dtype=patches.dtype) / COLUMNS
        places = self.place(torch.stack([down, across], dim=-1))
        return self.norm(self.embed(patches) + places).flatten(1, 2)


@torch.no_grad()
def main():
    torch.manual_seed(38)
    model = Locator().bfloat16().eval()
    patches = torch.rand(PICTURES, ROWS, COLUMNS, 3).bfloat16()
    expected = model(patches) if "--check" in sys.argv else None
    features = torch.compile(model)(patches)
    print("first patch:", [round(value, 1) for value in features[0, 0].tolist()])
    if expected is not None:
        print("ok" if torch.allclose(features, expected, atol=0.1) else "wrong-result")


if __name__ == "__main__":
    main()
