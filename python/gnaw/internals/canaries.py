"""Known bytes after each buffer that Inductor allocates on the CPU, so that a kernel which writes past its
buffer is caught every time, and before it corrupts the heap."""

import contextlib
import ctypes
import functools
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from gnaw import internals
from gnaw.native import Json

# src/harness/repro.c prints the same guard.
_PATTERN = b"\xa5" * 1024
# Buffers are checked, and unused ones freed, each time this many bytes have been allocated.
_SWEEP_BYTES = 1 << 20


class Overrun(BaseException):
    def __init__(self, frame: Json) -> None:
        self.frame = frame  # where the buffer was allocated


class _Watched(threading.local):
    buffers: list[tuple[torch.UntypedStorage, int, Json]] | None = None
    unswept = 0


class Canaries:
    def __init__(self) -> None:
        self._own = _Watched()
        self._use_count = internals.find("torch._C:_storage_Use_Count")
        self._plain = internals.find("torch:_C._dynamo.guards._empty_strided_cpu")
        # Generated code keeps this object. While no thread is watching, a call of it runs no Python.
        self._entry = torch._C._dynamo.guards._empty_strided_cpu = functools.partial(self._plain)
        self._watchers: list[None] = []

    def _redirect(self) -> None:
        self._entry.__setstate__((self._allocate if self._watchers else self._plain, (), None, None))  # type: ignore[attr-defined]

    def _allocate(self, shape: Sequence[int], stride: Any, dtype: Any) -> Any:
        plain = self._plain
        if self._own.buffers is None or min(shape, default=1) <= 0 or min(stride, default=0) < 0:
            return plain(shape, stride, dtype)
        size = (1 + sum((n - 1) * step for n, step in zip(shape, stride, strict=True))) * dtype.itemsize
        self._own.unswept += size
        if self._own.unswept > _SWEEP_BYTES:
            self._sweep()
        storage = torch.UntypedStorage(size + len(_PATTERN), device="cpu")
        ctypes.memmove(storage.data_ptr() + size, _PATTERN, len(_PATTERN))
        caller = sys._getframe(1)
        self._own.buffers.append(
            (storage, size, {"file": caller.f_code.co_filename, "line": caller.f_lineno})
        )
        return plain((0,), (1,), dtype).set_(storage, 0, shape, stride)

    def _sweep(self) -> None:
        assert self._own.buffers is not None
        for storage, size, frame in self._own.buffers:
            resized = storage.nbytes() != size + len(_PATTERN)
            if not resized and ctypes.string_at(storage.data_ptr() + size, len(_PATTERN)) != _PATTERN:
                raise Overrun(frame)
        self._own.buffers[:] = [
            buffer for buffer in self._own.buffers if self._use_count(buffer[0]._cdata) > 1
        ]
        self._own.unswept = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        outer, self._own.buffers = self._own.buffers, []
        self._watchers.append(None)
        self._redirect()
        try:
            yield
            self._sweep()
        finally:
            self._own.buffers = outer
            self._watchers.pop()
            self._redirect()
