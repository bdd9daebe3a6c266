"""Trains through a sign function that has a backward of its own."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, mlp, seed, train


class Sign(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values):
        ctx.save_for_backward(values)
        return values.sign()

    @staticmethod
    def backward(ctx, slope):
        (values,) = ctx.saved_tensors
        return slope * (1.0 - values.tanh().square())


seed()
model = mlp()


@torch.compile(backend=BACKEND)
def error(inputs, targets):
    return F.mse_loss(Sign.apply(model(inputs)), targets)


train(model, torch.optim.SGD(model.parameters(), lr=0.1), lambda: error(*batch()))
