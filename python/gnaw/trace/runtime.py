"""What the hooks in a Python wrapper call: the counterpart of the tap."""

import ctypes
from collections.abc import Sequence
from typing import Any

import torch

from gnaw import lib, tensors

_begin = lib.function("gnaw_launch_begin", ctypes.c_void_p, ctypes.c_char_p)
_wants_tensors = lib.function("gnaw_launch_wants_tensors", ctypes.c_bool, ctypes.c_void_p)
_add = lib.function("gnaw_launch_add", None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, lib.Text)
_start = lib.function("gnaw_launch_start", None, ctypes.c_void_p)
end = lib.function("gnaw_launch_end", None, ctypes.c_void_p, ctypes.c_char_p)


def is_readable(tensor: Any) -> bool:
    return isinstance(tensor, torch.Tensor) and tensors.is_plain(tensor) and tensor.dim() <= tensors.MAX_RANK


def _room(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().nbytes() - tensor.storage_offset() * tensor.element_size()


def add_tensors(launch: int | None, given: Sequence[Any]) -> None:
    if not launch:
        return
    for device in {tensor.device for tensor in given if is_readable(tensor) and not tensor.is_cpu}:
        # A kernel's fault must show before its launch counts as ended.
        torch.accelerator.synchronize(device)
    for tensor in given if _wants_tensors(launch) else ():
        if is_readable(tensor):
            view = tensors.view(tensor)
            _add(launch, ctypes.byref(view), _room(view.owner), str(tensor.device))
        else:
            _add(launch, None, 0, None)


def before(site: bytes, *given: Any) -> int | None:
    launch = _begin(site)
    add_tensors(launch, given)
    if launch:
        _start(launch)
    return launch


def after(launch: int | None, key: str, *given: Any) -> None:
    add_tensors(launch, given)
    if key:
        from gnaw.trace import blame

        blame.observe(launch, key, given)
    elif launch:
        end(launch, None)
