"""Trains a model with two heads on batches that have labels for only one of them."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

FEATURES, HIDDEN, BATCH = 6, 10, 8
TASKS = ("price", "demand", "demand", "price")


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Linear(FEATURES, HIDDEN)
        self.price = nn.Linear(HIDDEN, 1)
        self.demand = nn.Linear(HIDDEN, 1)

    def forward(self, features):
        hidden = F.silu(self.trunk(features))
        return {"price": self.price(hidden), "demand": F.softplus(self.demand(hidden))}


def train(prepare):
    torch.manual_seed(30)
    model = TwoHeads()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.05)
    predict = prepare(model)
    losses = []
    for task in TASKS:
        features = torch.randn(BATCH, FEATURES)
        loss = F.mse_loss(predict(features)[task], features[:, :1].abs())
        optimizer.zero_grad()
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
