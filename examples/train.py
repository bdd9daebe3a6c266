"""Trains a small image classifier. Compiled by torch 2.13.0, it learns from wrong gradients, in silence."""

import argparse

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.pool = nn.AvgPool2d(3, 2, ceil_mode=True)
        self.head = nn.Linear(8 * 8 * 8, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = nn.functional.gelu(self.stem(images))
        features = self.pool(features)
        return self.head(features.flatten(1)).log_softmax(-1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.01)
torch.manual_seed(0)
model = torch.compile(Classifier())
optimizer = torch.optim.SGD(model.parameters(), parser.parse_args().lr)
for step in range(5):
    loss = nn.functional.nll_loss(model(torch.randn(32, 3, 16, 16)), torch.randint(10, (32,)))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.3f}")
