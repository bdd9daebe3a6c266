"""Records and changes gradients with hooks on a module, a parameter and an activation."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, mlp, seed, show, train

seed()
model = mlp()
seen = []
model[2].register_full_backward_hook(lambda module, into, out_of: seen.append(out_of[0].norm()))
model[0].weight.register_hook(lambda slope: slope.clamp(-0.01, 0.01))


@torch.compile(backend=BACKEND)
def error(inputs, targets):
    outputs = model(inputs)
    outputs.register_hook(lambda slope: 0.5 * slope)
    return F.mse_loss(outputs, targets)


train(model, torch.optim.SGD(model.parameters(), lr=0.1), lambda: error(*batch()))
show("seen", torch.stack(seen))
