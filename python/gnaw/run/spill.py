"""Keeping large tensors in files, where they take no memory that the system cannot reclaim."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from typing import Any

import torch

from gnaw.case import tensors
from gnaw.errors import CANNOT, GnawError
from gnaw.native import Json

LARGE = 4 << 20


def on_disk(count: int, dtype: torch.dtype, folder: str) -> torch.Tensor:
    """A flat tensor in a file that goes when the tensor does."""
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        try:
            os.posix_fallocate(file.fileno(), 0, count * dtype.itemsize)
        except OSError as error:
            raise GnawError(f"cannot write a tensor in {folder}: {error.strerror}", CANNOT) from None
        return torch.from_file(file.name, True, count, dtype=dtype, device="cpu")


def spill(thing: Any, folder: str) -> Any:
    """The same values on the CPU, apart from autograd."""
    if not isinstance(thing, torch.Tensor) or not tensors.is_plain(thing) or tensors.overreaches(thing):
        return thing
    thing = thing.detach()
    if thing.nbytes < LARGE or (thing.is_cpu and not thing.untyped_storage().resizable()):
        return thing.cpu()
    return on_disk(thing.numel(), thing.dtype, folder).view(thing.shape).copy_(thing)


def saving_for_backward(graph: Json, pack: Callable[[torch.Tensor], Any]) -> Any:
    """A block in which autograd keeps `pack(tensor)` for each tensor, unless the graph has a say in that."""
    if any("saved_tensors_hooks" in op["target"] or "autograd.grad" in op["target"] for op in graph["ops"]):
        return contextlib.nullcontext()
    return torch.autograd.graph.saved_tensors_hooks(
        lambda tensor: (pack(tensor), tensor.device), lambda packed: packed[0].to(packed[1])
    )
