"""Prints and logs from inside compiled code. Each line must appear once."""

import logging
import sys

import torch
from _common import BACKEND, batch, mlp, seed, show

seed()
model = mlp()
log = logging.getLogger("scores")
log.addHandler(logging.StreamHandler(sys.stdout))
log.setLevel(logging.INFO)
log.propagate = False


@torch.compile(backend=BACKEND)
def score(inputs):
    print("scoring", len(inputs), "rows")
    outputs = model(inputs)
    log.info("largest output %r", outputs.max().item())
    return outputs.softmax(-1)


for _ in range(3):
    show("scores", score(batch()[0]))
