"""Comparison and statistics of large tensors, beside the C library reading the same memory on one core."""

import ctypes
import time
from collections.abc import Callable
from typing import Any

import torch
from gnaw import lib, tensors

BYTES = 256 << 20
ROUNDS = 5


class Tolerance(ctypes.Structure):
    _fields_ = [("rtol", ctypes.c_double), ("atol", ctypes.c_double)]


class Result(ctypes.Structure):
    """Room for a GnawStats, or a GnawDifference: that starts with its outcome, 0 for the same."""

    _fields_ = [("outcome", ctypes.c_int), ("rest", ctypes.c_char * 124)]


View = ctypes.POINTER(tensors.View)
_compare = lib.function("gnaw_tensor_compare", Result, View, View, View, ctypes.c_int, Tolerance)
_stats = lib.function("gnaw_tensor_stats", Result, View)
_memcmp = lib.function("memcmp", ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
_memchr = lib.function("memchr", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t)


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
    a, e, rule = tensors.view(actual), tensors.view(expected), Tolerance(-1, -1)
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
