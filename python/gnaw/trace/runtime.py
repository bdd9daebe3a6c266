"""What the hooks in a Python wrapper call: the counterpart of the tap."""

import ctypes
from collections.abc import Sequence
from typing import Any

import torch

from gnaw import gpu, lib, tensors

_begin = lib.function("gnaw_launch_begin", ctypes.c_void_p, ctypes.c_char_p)
_wants_tensors = lib.function("gnaw_launch_wants_tensors", ctypes.c_bool, ctypes.c_void_p)
_add = lib.function("gnaw_launch_add", None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, lib.Text)
_add_unread = lib.function("gnaw_launch_add_unread", None, ctypes.c_void_p, lib.Text, ctypes.c_bool)
_start = lib.function("gnaw_launch_start", None, ctypes.c_void_p)
end = lib.function("gnaw_launch_end", None, ctypes.c_void_p, ctypes.c_char_p)


def is_readable(tensor: Any) -> bool:
    return isinstance(tensor, torch.Tensor) and tensors.is_plain(tensor) and tensor.dim() <= tensors.MAX_RANK


def _room(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().nbytes() - tensor.storage_offset() * tensor.element_size()


def _add_tensor(launch: int, tensor: Any) -> None:
    if not is_readable(tensor):
        return _add_unread(launch, "not a plain tensor", False)
    if tensor.is_cuda and gpu.is_capturing():
        return _add_unread(launch, "a CUDA graph is being captured", True)
    if not tensor.is_cpu and tensors.overreaches(tensor):
        return _add_unread(launch, "it reaches outside its storage", False)
    try:
        view = tensors.view(tensor)
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return _add_unread(launch, f"the copy from {tensor.device} failed: {reason}", True)
    _add(launch, ctypes.byref(view), _room(view.owner), str(tensor.device))


def add_tensors(launch: int | None, given: Sequence[Any]) -> None:
    for tensor in given if launch and _wants_tensors(launch) else ():
        _add_tensor(launch or 0, tensor)


def before(site: bytes, *given: Any) -> int | None:
    gpu.synchronize()  # an earlier kernel's fault is not this one's
    launch = _begin(site)
    add_tensors(launch, given)
    if launch:
        _start(launch)
    return launch


def after(launch: int | None, key: str, *given: Any) -> None:
    gpu.synchronize()  # a kernel's fault must show before its launch counts as ended
    add_tensors(launch, given)
    if key:
        from gnaw.trace import blame

        blame.observe(launch, key, given)
    elif launch:
        end(launch, None)
