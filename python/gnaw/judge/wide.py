"""What a run in float64 does to each value. docs/judging.md says why."""

import ctypes
import re
from typing import Any

import torch

from gnaw import lib, tensors

_nudge = lib.function(
    "gnaw_tensor_nudge", None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int
)
_UNSET = re.compile(r"(torch|torch\.ops\.(aten|prims))?\.(new_)?empty(_like|_strided|_permuted)?(\.\w+)?")


def leaves_unset(target: str) -> bool:
    """Whether the contents of this op's result are nobody's promise."""
    return bool(_UNSET.fullmatch(target))


def dtype_for(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else dtype


def widen(thing: Any) -> Any:
    if isinstance(thing, torch.dtype):
        return dtype_for(thing)
    return thing.to(dtype_for(thing.dtype)) if isinstance(thing, torch.Tensor) else thing


def nudge(widened: torch.Tensor, narrow: torch.dtype, probe: int) -> None:
    """Moves all of its storage by about the rounding of `narrow`."""
    storage = widened.untyped_storage()
    on_host = storage.cpu()
    _nudge(on_host.data_ptr(), on_host.nbytes() // 8, tensors.find_dtype(narrow), probe)
    if on_host is not storage:
        storage.copy_(on_host)
