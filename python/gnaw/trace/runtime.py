"""What the hooks in Inductor's Python wrapper call. src/trace/tap.c does the same for the C++ wrapper."""

from collections.abc import Sequence
from typing import Any

import torch

from gnaw import native
from gnaw.case import tensors
from gnaw.internals import gpu


def is_readable(tensor: Any) -> bool:
    return (
        isinstance(tensor, torch.Tensor) and tensors.is_plain(tensor) and tensor.dim() <= native.GNAW_MAX_RANK
    )


def _room(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().nbytes() - tensor.storage_offset() * tensor.element_size()


def _add_tensor(launch: int, tensor: Any) -> None:
    if not is_readable(tensor):
        return native.gnaw_launch_add_unread(launch, "not a plain tensor", False)
    if tensor.is_cuda and gpu.is_capturing():
        return native.gnaw_launch_add_unread(launch, "a CUDA graph is being captured", True)
    if not tensor.is_cpu and tensors.overreaches(tensor):
        return native.gnaw_launch_add_unread(launch, "it reaches outside its storage", False)
    try:
        view = tensors.view(tensor)
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return native.gnaw_launch_add_unread(launch, f"the copy from {tensor.device} failed: {reason}", True)
    native.gnaw_launch_add(launch, view, _room(view.owner), str(tensor.device))
    native.gnaw_launch_note_strides(launch, native.GnawTensor(rank=tensor.dim(), stride=tensor.stride()))


def add_tensors(launch: int | None, given: Sequence[Any]) -> None:
    for tensor in given if launch and native.gnaw_launch_wants_tensors(launch) else ():
        _add_tensor(launch or 0, tensor)


scalar = native.gnaw_tap_scalar


def before(site: bytes, *given: Any) -> int | None:
    gpu.synchronize()  # so that an earlier kernel's fault is not blamed on this one
    launch = native.gnaw_launch_begin(site)
    add_tensors(launch, given)
    if launch:
        native.gnaw_launch_start(launch)
    return launch


def after(launch: int | None, key: str, *given: Any) -> None:
    gpu.synchronize()  # a kernel's fault must show before its launch counts as ended
    add_tensors(launch, given)
    if key:
        from gnaw.trace import blame

        blame.observe(launch, key, given)
    elif launch:
        native.gnaw_launch_end(launch, None)
