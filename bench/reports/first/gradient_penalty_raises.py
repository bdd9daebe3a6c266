"""Trains a critic to tell two clouds of points apart, while keeping its slope near one."""

import sys

import torch
from torch import nn

POINTS, WIDTH, HIDDEN, STEPS = 16, 6, 12, 3
PENALTY_WEIGHT = 5.0


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(WIDTH, HIDDEN)
        self.last = nn.Linear(HIDDEN, 1)

    def forward(self, points):
        return self.last(torch.relu(self.first(points))).squeeze(-1)


def slope_penalty(critic, real, fake):
    share = torch.rand(POINTS, 1)
    between = (share * real + (1.0 - share) * fake).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slope.norm(dim=1) - 1.0).square().mean()


def train(prepare):
    torch.manual_seed(16)
    model = Critic()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    critic = prepare(model)
    losses = []
    for _ in range(STEPS):
        real, fake = torch.randn(POINTS, WIDTH) + 1.0, torch.randn(POINTS, WIDTH)
        gap = critic(fake).mean() - critic(real).mean()
        loss = gap + PENALTY_WEIGHT * slope_penalty(critic, real, fake)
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
