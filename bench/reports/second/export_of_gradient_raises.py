"""Exports a model of the forces on a few atoms, which are the slopes of a learned energy."""

import sys

import torch
from torch import nn

ATOMS, STEPS = 5, 3


class Forces(nn.Module):
    def __init__(self):
        super().__init__()
        self.stiffness = nn.Parameter(1.0 + torch.rand(3))
        self.register_buffer("mass", 1.0 + torch.rand(ATOMS, 1))

    def energy(self, places):
        return (places * self.stiffness).square().sum().sqrt()

    def forward(self, places):
        places.requires_grad_()
        (slope,) = torch.autograd.grad(self.energy(places), [places], create_graph=True)
        return -slope / self.mass


def deploy(model, example):
    return torch.export.export(model, (example,)).module()


def relax(prepare):
    torch.manual_seed(36)
    places = torch.randn(ATOMS, 3)
    accelerate = prepare(Forces(), places.clone())
    for _ in range(STEPS):
        places = places + 0.1 * accelerate(places.clone()).detach()
    return places


def main():
    expected = relax(lambda model, example: model) if "--check" in sys.argv else None
    places = relax(deploy)
    print("distances:", [round(distance, 3) for distance in places.norm(dim=1).tolist()])
    if expected is not None:
        print("ok" if torch.allclose(places, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
