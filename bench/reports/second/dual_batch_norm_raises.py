"""Estimates how much a model of crop yield responds to more rain, by forward differentiation."""

import sys

import torch
from torch import nn
from torch.autograd import forward_ad

FIELDS, FEATURES, HIDDEN, RAIN = 10, 5, 8, 2


def make_model():
    return nn.Sequential(
        nn.Linear(FEATURES, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.Softplus(), nn.Linear(HIDDEN, 1)
    )


def response(model, weather, area):
    weather = weather.log1p()
    nudge = torch.zeros_like(weather)
    nudge[: FIELDS // 2, RAIN] = 1.0
    with forward_ad.dual_level():
        harvest, change = forward_ad.unpack_dual(model(forward_ad.make_dual(weather, nudge)))
    return torch.stack([area @ harvest[:, 0], area @ change[:, 0]])


def study(response):
    torch.manual_seed(28)
    return response(make_model(), 50.0 * torch.rand(FIELDS, FEATURES), 1.0 + torch.rand(FIELDS))


def main():
    expected = study(response) if "--check" in sys.argv else None
    figures = study(torch.compile(response))
    print(f"harvest {figures[0]:.3f}, change {figures[1]:.3f}")
    if expected is not None:
        print("ok" if torch.allclose(figures, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
