"""The binding of mockcuda.c, and the work that each CUDA graph holds."""

import collections
import ctypes

import torch

lib = ctypes.CDLL("libcuda.so.1")
SHIFT = ctypes.c_size_t.in_dll(lib, "mock_shift").value
ILLEGAL_ADDRESS, ASSERT = 700, 710  # of cudaError_t

_graphs = collections.defaultdict(list)
_callbacks = []


def check_launch():
    """A fault that the host has noticed, or a fork, makes every launch fail."""
    if lib.mock_status():
        torch._C._cuda_synchronize()


def is_capturing():
    return lib.mock_capture_id() != 0


def add_to_graph(work):
    _graphs[lib.mock_capture_id()].append(work)


def hidden_from_dynamo(function):
    """Dynamo would try to compile the simulator when a compiled function falls back to eager mode."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def called_from_c(name, *parameters):
    def register(function):
        _callbacks.append(ctypes.CFUNCTYPE(None, *parameters)(hidden_from_dynamo(function)))
        ctypes.c_void_p.in_dll(lib, name).value = ctypes.cast(_callbacks[-1], ctypes.c_void_p).value

    return register


@called_from_c("mock_replay", ctypes.c_ulonglong)
def _replay(graph):
    with torch.inference_mode(), torch._C._DisableAutocast():
        for work in _graphs[graph]:
            work()
