"""Serves price forecasts for two shops from one model, lending it the second shop's head."""

import contextlib
import sys

import torch
import torch.nn.functional as F
from torch import nn

FEATURES, HIDDEN, DAYS = 9, 16, 3


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Linear(FEATURES, HIDDEN)
        self.norm = nn.LayerNorm(HIDDEN)
        self.head = nn.Linear(HIDDEN, DAYS)

    def forward(self, history):
        hidden = self.norm(F.silu(self.trunk(history.log1p())))
        return F.softplus(self.head(hidden)) * history.mean(-1, keepdim=True)


@contextlib.contextmanager
def borrowed(model, name, part):
    vars(model)[name] = part
    try:
        yield
    finally:
        del vars(model)[name]


@torch.no_grad()
def serve(prepare):
    torch.manual_seed(12)
    model = Forecaster().eval()
    harbour_head = nn.Linear(HIDDEN, DAYS).eval()
    history = 20.0 * torch.rand(5, FEATURES)
    forecast = prepare(model)
    town = forecast(history)
    with borrowed(model, "head", harbour_head):
        harbour = forecast(history)
    return torch.stack([town, harbour])


def main():
    expected = serve(lambda model: model) if "--check" in sys.argv else None
    prices = serve(torch.compile)
    for shop, price in zip(("town", "harbour"), prices, strict=True):
        print(f"{shop}: mean price {price.mean():.3f}")
    if expected is not None:
        print("ok" if torch.allclose(prices, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
