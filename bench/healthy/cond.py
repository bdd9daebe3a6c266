"""Takes both branches of `torch.cond` in one graph."""

import torch
from _common import BACKEND, seed, show


@torch.compile(backend=BACKEND, fullgraph=True)
def limit(values):
    return torch.cond(values.norm() > 1.0, lambda x: x / x.norm(), lambda x: x.sin(), (values,))


seed()
for scale in (3.0, 0.1, 2.0, 0.2):
    show("limited", limit(scale * torch.randn(4)))
