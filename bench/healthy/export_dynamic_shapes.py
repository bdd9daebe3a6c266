"""Exports a model for any batch size, saves and loads it, and runs it as it is and compiled."""

import io

import torch
from _common import BACKEND, batch, mlp, seed, show

seed()
shapes = ({0: torch.export.Dim("rows", max=64)},)
program = torch.export.export(mlp().eval(), (batch()[0],), dynamic_shapes=shapes)
file = io.BytesIO()
torch.export.save(program, file)
file.seek(0)
loaded = torch.export.load(file).module()
with torch.no_grad():
    for module in (program.module(), loaded, torch.compile(loaded, backend=BACKEND)):
        for size in (6, 3, 17):
            show("outputs", module(batch(size)[0]))
