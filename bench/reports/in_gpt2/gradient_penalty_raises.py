"""Trains a steered GPT-2, with a penalty on how much its output responds to the steering."""

import torch
from _gpt2 import WIDTH, build, report, text
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel


class Steering(nn.Module):
    def __init__(self):
        super().__init__()
        self.lift = nn.Linear(4, WIDTH)

    def forward(self, hidden, style):
        return hidden + 0.1 * self.lift(style).tanh().unsqueeze(1)


def run(prepare):
    model = build(Steering)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    critic = prepare(model)
    losses = []
    for _ in range(2):
        style = torch.randn(2, 4, requires_grad=True)
        with sdpa_kernel(SDPBackend.MATH):  # the fused kernel has no second derivative
            score = critic(text(), style)[:, -1, 0].sum()
        (slope,) = torch.autograd.grad(score, style, create_graph=True)
        loss = score + (slope.norm(dim=1) - 1.0).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return losses


if __name__ == "__main__":
    report(run, torch.compile)
