"""Draws from torch's global generator and from a private one inside compiled code."""

import torch
from _common import BACKEND, seed, show

generator = torch.Generator().manual_seed(1)


@torch.compile(backend=BACKEND)
def sample(mean):
    point = mean + torch.randn_like(mean) + torch.rand(4, generator=generator)
    return point + torch.randperm(4), torch.multinomial(point.softmax(0), 1)


seed()
for _ in range(3):
    point, pick = sample(torch.zeros(4))
    show("point", point)
    show("pick", pick)
show("next draws", torch.cat([torch.rand(1), torch.rand(1, generator=generator)]))
