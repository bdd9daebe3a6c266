"""Does one thing when compiled and another when not, on purpose."""

import torch
import torch.nn.functional as F
from _common import BACKEND, batch, seed, show

checks = []


def normalize(inputs):
    if not torch.compiler.is_compiling():
        checks.append(bool(inputs.isfinite().all()))
    approximate = "tanh" if torch.compiler.is_compiling() else "none"
    scale = 2.0 if torch.compiler.is_compiling() else 1.0
    return scale * F.gelu(F.layer_norm(inputs, (8,)), approximate=approximate), scale


seed()
compiled = torch.compile(normalize, backend=BACKEND)
for function in (compiled, normalize, compiled):
    outputs, scale = function(batch()[0])
    show("outputs", outputs / scale)
print("checks", checks)
