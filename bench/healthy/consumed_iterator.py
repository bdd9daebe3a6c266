"""Takes batches from a generator and weights from an iterator inside compiled code."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, mlp, seed, show


def stream():
    for number in range(4):
        print("loading", number)
        yield batch()


seed()
model = mlp()


@torch.compile(backend=BACKEND)
def evaluate(batches, weights):
    inputs, targets = next(batches)
    return next(weights) * F.mse_loss(model(inputs), targets)


batches, weights = stream(), iter((1.0, 0.5, 0.25, 0.125))
for _ in range(3):
    show("error", evaluate(batches, weights))
print("left", len(list(batches)), list(weights))
