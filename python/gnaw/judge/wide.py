"""What a run in float64 does to each value. docs/judging.md says why."""

import ctypes
import re
from typing import Any

import torch

from gnaw import lib, tensors

_nudge = lib.function(
    "gnaw_tensor_nudge", None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_double, ctypes.c_int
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


class _GpuFlags(ctypes.Structure):
    _fields_ = [(name, ctypes.c_bool) for name in ("matmul", "convolution", "rnn", "half", "bfloat", "sums")]


class Rounding(ctypes.Structure):
    """GnawRounding."""

    _fields_ = [("operands", ctypes.c_void_p), ("times", ctypes.c_double)]


_gpu_rounding = lib.function(
    "gnaw_gpu_rounding", Rounding, lib.Text, ctypes.c_void_p, ctypes.POINTER(_GpuFlags)
)


def rounding_of(target: str, dtype: torch.dtype, device: torch.device) -> Rounding:
    """For an op with such a result, under torch's present flags."""
    if device.type != "cuda":
        return Rounding(None, 1)
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    flags = _GpuFlags(
        *(library.fp32_precision == "tf32" for library in (matmul, cudnn.conv, cudnn.rnn)),
        matmul.allow_fp16_reduced_precision_reduction,
        matmul.allow_bf16_reduced_precision_reduction,
        matmul.allow_fp16_accumulation,
    )
    return _gpu_rounding(target, tensors.find_dtype(dtype), flags)


def nudge(widened: torch.Tensor, narrow: torch.dtype, rounding: Rounding, probe: int) -> None:
    """Moves all of its storage by about the rounding of an op whose result is `narrow`."""
    storage = widened.untyped_storage()
    on_host = storage.cpu()
    dtype = rounding.operands or tensors.find_dtype(narrow)
    _nudge(on_host.data_ptr(), on_host.nbytes() // 8, dtype, rounding.times, probe)
    if on_host is not storage:
        storage.copy_(on_host)


def nudged(widened: Any, narrow: torch.dtype, rounding: Rounding, probe: int) -> Any:
    """A nudged copy, through which gradients flow."""
    if not isinstance(widened, torch.Tensor) or widened.dtype not in (torch.float64, torch.complex128):
        return widened
    copy = widened.clone()
    nudge(copy, narrow, rounding, probe)
    return copy
