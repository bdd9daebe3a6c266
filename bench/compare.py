"""Comparison and statistics of large tensors, beside the C library reading the same memory on one core."""

import ctypes
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from gnaw import native
from gnaw.case import tensors

BYTES = 256 << 20
ROUNDS = 5


class Stats(ctypes.Structure):
    """Room for a GnawStats."""

    _fields_ = [("fields", ctypes.c_char * 128)]


_internal = ctypes.CDLL(str(Path(__file__).parents[1] / "build/release/src/libgnaw-internal.so"))
_compare, _stats, _memcmp, _memchr = (
    native.gnaw_tensor_compare,
    _internal.gnaw_tensor_stats,
    _internal.memcmp,
    _internal.memchr,
)
_stats.restype, _stats.argtypes = Stats, [ctypes.POINTER(native.GnawTensor)]
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
_memchr.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t


def speed(size: int, function: Callable[..., Any], *arguments: Any) -> float:
    """In GB/s, at its best."""
    taken = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        function(*arguments)
        taken.append(time.perf_counter() - start)
    return size / min(taken) / 1e9


def row(name: str, expected: torch.Tensor) -> None:
    actual = expected.clone()
    if expected.is_floating_point():
        actual *= 1 + torch.finfo(expected.dtype).eps
    a, e, rule = tensors.view(actual), tensors.view(expected), native.GnawTolerance(-1, -1)
    assert _compare(a, e, None, 0, rule).outcome == 0
    compared, summed = speed(2 * BYTES, _compare, a, e, None, 0, rule), speed(BYTES, _stats, a)
    actual.untyped_storage().fill_(1), expected.untyped_storage().fill_(1)
    two, one = speed(2 * BYTES, _memcmp, a.data, e.data, BYTES), speed(BYTES, _memchr, a.data, 0, BYTES)
    cells = [f"{own:.1f} | {peer:.1f} | {own / peer:.2f}" for own, peer in ((compared, two), (summed, one))]
    print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    torch.manual_seed(0)
    print(
        "| Tensor | Comparison (GB/s) | memcmp (GB/s) | Ratio | Statistics (GB/s) | memchr (GB/s) | Ratio |"
    )
    print("|---" * 7 + "|")
    for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.float16, torch.int64):
        row(tensors.dtype_name(dtype), (torch.randn(BYTES // dtype.itemsize) * 100).to(dtype))
    row("float32, channels last", torch.randn(BYTES // 4).view(-1, 32, 32, 64).permute(0, 3, 1, 2))
    row(
        "float32, with -inf",
        torch.randn(BYTES // 4).view(-1, 256, 256) + torch.full((256, 256), -torch.inf).triu(1),
    )


if __name__ == "__main__":
    main()
