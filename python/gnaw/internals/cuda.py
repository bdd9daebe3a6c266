"""Keeping CUDA uninitialised in a process that will fork, though torch.compile uses any GPU it sees."""

import contextlib
import ctypes
import functools
import gc
import inspect
import os
import traceback
from collections.abc import Iterator
from types import CodeType
from unittest import mock

import torch

from gnaw import internals


def _count_in_child() -> int:
    """Counts the GPUs in a forked child, since even counting them initialises the driver."""
    pid = os.fork()
    if pid == 0:
        try:
            os._exit(torch._C._cuda_getDeviceCount())
        finally:
            os._exit(0)
    return max(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 0)


def _refuse() -> None:
    raise RuntimeError("gnaw does not initialise CUDA in the process that forks its queries")


def is_driver_initialised() -> bool:
    """Asks the driver itself, so that initialisation from C++ is seen too."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0


class Guard:
    """Until it is lifted, torch can count the GPUs, and raises if it would initialise one."""

    def __init__(self) -> None:
        self._patches = contextlib.ExitStack()
        self._told_no_gpu: set[CodeType] | None = None
        self.count = 0
        if torch.backends.cuda.is_built():
            internals.find("torch._C:_cuda_getDeviceCount")
            self.count = _count_in_child()
            for owner, name, stand_in in (
                (torch._C, "_cuda_getDeviceCount", self._answer_count),
                (torch._C, "_cuda_init", _refuse),
                (torch.cuda, "_device_count_nvml", self._answer_count),
            ):
                self._patches.enter_context(mock.patch.object(owner, name, stand_in))

    def _answer_count(self) -> int:
        if self._told_no_gpu is None:
            return self.count
        askers = [frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe())]
        # Tell the truth during an import, since a module may keep the answer in a global.
        if any(code.co_name == "exec_module" for code in askers):
            return self.count
        self._told_no_gpu.update(askers)
        return 0

    @contextlib.contextmanager
    def hiding_gpus(self, forget: bool) -> Iterator[None]:
        """Makes torch see no GPU. With `forget`, then clears the lru_caches of the functions that asked."""
        told_no_gpu = self._told_no_gpu = set()
        try:
            # Fake tensors call this when they see no GPU, and it counts the GPUs itself.
            with mock.patch.object(torch._C, "_ensureCUDADeviceGuardSet", lambda: None, create=True):
                yield
        finally:
            self._told_no_gpu = None
        if not forget or not self.count:
            return
        gc.unfreeze()  # frozen objects are not listed
        for cached in gc.get_objects():
            is_cache = type(cached) is functools._lru_cache_wrapper
            if is_cache and getattr(inspect.unwrap(cached), "__code__", None) in told_no_gpu:
                cached.cache_clear()

    def lift(self) -> None:
        self._patches.close()
