"""Trains under bfloat16 autocast, and then enters autocast inside compiled code."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, mlp, seed, show, train

seed()
model = mlp()
compiled = torch.compile(model, backend=BACKEND)


def compute_loss():
    inputs, targets = batch()
    with torch.autocast("cpu", torch.bfloat16):
        return F.mse_loss(compiled(inputs), targets)


@torch.compile(backend=BACKEND)
def predict(inputs):
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        return model(inputs).softmax(-1)


train(model, torch.optim.SGD(model.parameters(), lr=0.1), compute_loss)
show("prediction", predict(batch()[0]))
