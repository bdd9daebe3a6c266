"""Appends to a file from a compiled function, and prints the file at the end."""

import os
import tempfile

import torch
from _common import BACKEND, batch, mlp, seed, show

seed()
model = mlp()


@torch.compile(backend=BACKEND)
def evaluate(inputs, targets, path):
    errors = (model(inputs) - targets).square()
    with open(path, "a") as file:
        file.write(f"error {errors.mean().item()!r}\n")
    return errors.amax(0)


with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "errors.log")
    for _ in range(3):
        show("worst", evaluate(*batch(), path))
    with open(path) as file:
        print(file.read(), end="")
