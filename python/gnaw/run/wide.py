"""What a run in float64 does to each value. docs/judging.md says why."""

import functools
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from gnaw import native
from gnaw.case import tensors

_UNSET = re.compile(r"(torch|torch\.ops\.(aten|prims))?\.(new_)?empty(_like|_strided|_permuted)?(\.\w+)?")


def leaves_unset(target: str) -> bool:
    """Whether the contents of this op's result are nobody's promise."""
    return bool(_UNSET.fullmatch(target))


def dtype_for(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else dtype


def widen(thing: Any) -> Any:
    if isinstance(thing, torch.dtype):
        return dtype_for(thing)
    # Inside torch.func.grad, even a cast that changes nothing would wrap the tensor.
    is_narrow = isinstance(thing, torch.Tensor) and thing.dtype != dtype_for(thing.dtype)
    return thing.to(dtype_for(thing.dtype)) if is_narrow else thing


def rounding_of(target: str, dtype: torch.dtype, device: torch.device) -> Any:
    """The GnawRounding of an op with such a result, under torch's present flags."""
    if device.type != "cuda":
        return native.GnawRounding(None, 1)
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    flags = native.GnawGpuFlags(
        *(library.fp32_precision == "tf32" for library in (matmul, cudnn.conv, cudnn.rnn)),
        matmul.allow_fp16_reduced_precision_reduction,
        matmul.allow_bf16_reduced_precision_reduction,
        matmul.allow_fp16_accumulation,
    )
    return native.gnaw_gpu_rounding(target, tensors.find_dtype(dtype), flags)


def nudge(widened: torch.Tensor, narrow: torch.dtype, rounding: Any, probe: int) -> None:
    """Moves all of its storage by about the rounding of an op whose result is `narrow`."""
    storage = widened.untyped_storage()
    on_host = storage.cpu()
    dtype = rounding.operands or tensors.find_dtype(narrow)
    native.gnaw_tensor_nudge(on_host.data_ptr(), on_host.nbytes() // 8, dtype, rounding.times, probe)
    if on_host is not storage:
        storage.copy_(on_host)


def _nudged(widened: Any, narrow: torch.dtype, rounding: Any, probe: int) -> Any:
    """A nudged copy, through which gradients flow."""
    if not isinstance(widened, torch.Tensor) or widened.dtype not in (torch.float64, torch.complex128):
        return widened
    copy = widened.clone()
    nudge(copy, narrow, rounding, probe)
    return copy


def tensors_in(*things: Any) -> list[torch.Tensor]:
    return [thing for thing in tree_leaves(things) if isinstance(thing, torch.Tensor)]


Types = list[tuple[torch.device, torch.dtype]]


def types_of(*things: Any) -> Types:
    return [(tensor.device, tensor.dtype) for tensor in tensors_in(things)]


def call(
    target: str, function: Callable[..., Any], args: Any, kwargs: Any, gives: Types, probe: int | None
) -> Any:
    """Runs one op in float64. `gives` are the types of its usual results. With a `probe`, its operands are
    nudged if a GPU would cut them to fewer bits."""
    args, kwargs = tree_map(widen, (args, kwargs))
    rounding = gives and rounding_of(target, gives[0][1], gives[0][0])
    if probe is None or not rounding or not rounding.operands:
        return function(*args, **kwargs)
    cut = functools.partial(_nudged, narrow=gives[0][1], rounding=rounding, probe=probe)
    kept = args[:1] if target.endswith("_") or "_." in target else []  # what is updated in place
    result = function(*kept, *tree_map(cut, args[len(kept) :]), **kwargs)
    for tensor in tensors_in(result):
        if tensor.requires_grad:
            tensor.register_hook(cut)
    return result


def disturb(target: str, result: Any, operands: Any, gives: Types, probe: int | None) -> None:
    """Nudges each new tensor that an op has given in float64, and fills those that it leaves unset."""
    old = {operand.untyped_storage()._cdata for operand in tensors_in(operands) if tensors.is_plain(operand)}
    for tensor, (device, dtype) in zip(tensors_in(result), gives, strict=False):
        if not tensors.is_plain(tensor) or tensor.untyped_storage()._cdata in old:
            continue
        inexact = dtype.is_floating_point or dtype.is_complex
        if leaves_unset(target):
            tensor.data.fill_(0 if probe is None else torch.nan if inexact else probe % 2)
        elif probe is not None and inexact and not tensor._is_zerotensor():
            nudge(tensor, dtype, rounding_of(target, dtype, device), probe)
