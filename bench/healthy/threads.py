"""Serves requests from three threads that share one compiled model."""

from concurrent.futures import ThreadPoolExecutor

import torch
from _common import BACKEND, batch, mlp, seed, show

seed()
model = torch.compile(mlp().eval(), backend=BACKEND)
requests = [batch()[0] for _ in range(12)]


@torch.no_grad()
def answer(inputs):
    return model(inputs)


show("warm-up", answer(requests[0]))
with ThreadPoolExecutor(3) as pool:
    for outputs in pool.map(answer, requests):
        show("answer", outputs)
