"""Draws from NumPy's global generator and from a private one inside compiled code."""

import numpy as np
import torch
from _common import BACKEND, seed, show

generator = np.random.default_rng(1)


@torch.compile(backend=BACKEND)
def blur(inputs):
    noise = np.random.uniform(-1.0, 1.0, size=4) + generator.normal(size=4)
    return inputs + 0.1 * torch.from_numpy(noise).float()


seed()
for _ in range(3):
    show("blurred", blur(torch.randn(4)))
print("next draws", np.random.rand(), generator.random())
