"""Inductor's launches of Triton kernels: from its Python wrapper, and from an AOTInductor package."""

import ctypes
import functools
import json
import runpy
import sys

import torch

from mockcuda.device import called_from_c

SCALARS = {"i32": ctypes.c_int32, "i64": ctypes.c_int64, "fp32": ctypes.c_float, "fp64": ctypes.c_double}
DTYPES = {
    "fp16": torch.half,
    "bf16": torch.bfloat16,
    "fp32": torch.float,
    "fp64": torch.double,
    "i1": torch.bool,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
}


def precompile(tuner, warm_cache_only=False, reload_kernel=None, **_):
    if reload_kernel:  # a compile worker sends the kernel back without its function
        tuner.fn = reload_kernel().fn


def run(tuner, *args, stream, **_):
    """Takes the first configuration, since there is nothing to time. The sizes of the grid may follow the
    kernel's own arguments, of which the constant ones are left out."""
    from mockcuda.kernels import launch

    heuristics = sys.modules[type(tuner).__module__]
    kernel, config, meta = tuner.fn, tuner.configs[0], tuner.inductor_meta
    known = {**tuner.triton_meta.get("constants", {}), **config.kwargs}
    given = meta.get("extra_launcher_args", [])
    names = [name for name in kernel.arg_names if name not in config.kwargs]
    if len(names + given) != len(args):
        names = [parameter.name for parameter in kernel.params if not parameter.is_constexpr]
    if meta.get("store_cubin"):
        save_cubin(tuner, known, names + given, heuristics.config_to_dict(config))
    known = known | dict(zip(names + given, args, strict=True))
    grid = heuristics.GridExpr.from_meta(meta, config).eval_slow(dict(known))
    launch(
        kernel,
        grid,
        {name: known[name] for name in kernel.arg_names},
        meta.get("assert_indirect_indexing", 1),
    )


def save_cubin(tuner, constants, takes, config):
    from torch._inductor.codecache import CudaKernelParamCache

    name, signature = tuner.inductor_meta["kernel_name"], tuner.triton_meta["signature"]
    passed = [arg for arg in tuner.fn.arg_names if arg not in constants]
    cubin = {
        "file": tuner.filename,
        "name": tuner.fn.__name__,
        "constants": constants,
        "types": {arg: signature[arg] for arg in passed},
    }
    parameters = {
        "mangled_name": name,
        "num_warps": 4,
        "shared_mem": 0,
        "stream": 0,
        "config": config,
        "inductor_meta": tuner.inductor_meta,
        "triton_meta": tuner.triton_meta,
        "def_args": takes,
        "call_args": passed,
        "global_scratch": None,
        "profile_scratch": None,
    }
    CudaKernelParamCache.set(name, parameters, json.dumps(cubin).encode(), "cubin")


class Pointer:
    """What the interpreter needs of a tensor."""

    def __init__(self, address, dtype):
        self.data_ptr, self.dtype = lambda: address, dtype


@functools.cache
def load_kernel(file, name):
    return runpy.run_path(file, run_name=__name__.replace(".", "_"))[name].fn


@called_from_c("mock_launch", ctypes.c_char_p, *[ctypes.c_uint] * 3, ctypes.POINTER(ctypes.c_void_p))
def launch_cubin(text, x, y, z, args):
    from mockcuda.kernels import launch

    cubin = json.loads(text)
    known = cubin["constants"]
    for index, (name, kind) in enumerate(cubin["types"].items()):
        number = SCALARS.get(kind, ctypes.c_size_t).from_address(args[index]).value
        known[name] = Pointer(number, DTYPES[kind[1:]]) if kind.startswith("*") else number
    kernel = load_kernel(cubin["file"], cubin["name"])
    launch(kernel, (x, y, z), {name: known[name] for name in kernel.arg_names}, True)


def patch(heuristics):
    heuristics.CachingAutotuner.precompile, heuristics.CachingAutotuner.run = precompile, run
