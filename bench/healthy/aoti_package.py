"""Packages a model with AOTInductor for any batch size, and runs the package."""

import os
import tempfile

import torch
from _common import batch, mlp, seed, show

seed()
shapes = ({0: torch.export.Dim("rows", max=64)},)
with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
    program = torch.export.export(mlp().eval(), (batch()[0],), dynamic_shapes=shapes)
    path = os.path.join(folder, "mlp.pt2")
    torch._inductor.aoti_compile_and_package(program, package_path=path)
    packaged = torch._inductor.aoti_load_package(path)
    for size in (6, 3, 17):
        show("outputs", packaged(batch(size)[0]))
