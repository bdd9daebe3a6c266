"""Changes a layer's input and records its output with hooks."""

import torch
from _common import BACKEND, batch, mlp, seed, show

seed()
model = mlp()
seen = []
model[0].register_forward_pre_hook(lambda module, args: (args[0].clamp(-1.0, 1.0),))
model[1].register_forward_hook(lambda module, args, output: seen.append(output.detach().mean()))
compiled = torch.compile(model, backend=BACKEND)
for _ in range(3):
    show("output", compiled(batch()[0]))
show("seen", torch.stack(seen))
