"""Triton kernels, by way of Triton's interpreter."""

import ctypes
import functools
import sys
import types

import numpy
import torch
from triton.backends.nvidia import driver
from triton.language.extra import libdevice
from triton.runtime import interpreter

from mockcuda.device import (
    ASSERT,
    ILLEGAL_ADDRESS,
    SHIFT,
    add_to_graph,
    check_launch,
    hidden_from_dynamo,
    is_capturing,
    lib,
)


class Fault(Exception):
    """Ends a kernel. Its argument is the error that the next synchronising call will return."""


def translate(pointers, mask):
    """To the host's addresses. Like a GPU, it notices an overrun only outside the whole allocation."""
    touched = pointers.data[numpy.broadcast_to(mask.data.astype(bool), pointers.data.shape)]
    if touched.size:
        end = int(touched.max()) + max(1, pointers.get_element_ty().primitive_bitwidth // 8)
        if not lib.mock_reachable(ctypes.c_size_t(int(touched.min())), ctypes.c_size_t(end)):
            raise Fault(ILLEGAL_ADDRESS)
    return interpreter.TensorHandle(pointers.data + numpy.uint64(SHIFT), pointers.dtype)


def device_assert(condition, message):
    if not condition:
        print(
            f"block: {list(interpreter.interpreter_builder.grid_idx)}: Assertion `{message}` failed.",
            file=sys.stderr,
        )
        raise Fault(ASSERT)


def cast(plain, source, to):
    """The interpreter keeps bfloat16 as bits, which it truncates, and converts from or to float32 only."""
    tl, data = interpreter.tl, source.data
    if source.dtype.scalar == tl.bfloat16:
        source = interpreter.TensorHandle((data.astype("uint32") << 16).view("float32"), tl.float32)
    if to.scalar != tl.bfloat16:
        return plain(source, to)
    rounded = torch.from_numpy(numpy.array(source.data)).bfloat16().view(torch.uint16)
    return interpreter.TensorHandle(rounded.numpy(), tl.bfloat16)


def reduce_in_pairs(reduction, tensors):
    """The interpreter's own loop takes one element at a time, and so minutes for a small softmax."""
    tensors, axis = reduction.unravel(tensors, reduction.axis)
    while tensors[0].handle.data.shape[axis] > 1:
        size = tensors[0].handle.data.shape[axis]
        halves = [
            reduction.to_tensor(tensor.handle.data.take(range(first, size, 2), axis), tensor.dtype)
            for first in (0, 1)
            for tensor in tensors
        ]
        tensors = reduction.combine_fn(*halves)
        tensors = tensors if isinstance(tensors, tuple) else (tensors,)
    shrink = (lambda data: data) if reduction.keep_dims else (lambda data: data.squeeze(axis))
    return [reduction.to_tensor(shrink(tensor.handle.data), tensor.dtype) for tensor in tensors]


def device_function(name, *args):
    """A function of libdevice, which the interpreter lacks, by way of torch's."""
    aliases = {
        "nearbyint": "round",
        "llrint": "round",
        "mul_rn": "mul",
        "div_rn": "div",
        "fast_tanhf": "tanh",
        "finitef": "isfinite",
        "isfinited": "isfinite",
        "cyl_bessel_i0": "i0",
        "cyl_bessel_i1": "i1",
    }
    tl, semantic = interpreter.tl, interpreter.interpreter_semantic
    if name == "fma":
        return tl.fma(*args)
    function = getattr(torch, aliases.get(name, name), None) or getattr(
        torch.special, aliases.get(name, name)
    )
    args = [semantic.to_tensor(arg) for arg in args]
    result = function(*(torch.from_numpy(numpy.array(arg.handle.data)) for arg in args)).numpy()
    dtype = tl.int1 if result.dtype == bool else tl.int64 if name == "llrint" else args[0].dtype
    is_scalar = not any(arg.type.is_block() for arg in args)
    return interpreter.ReduceScanOpInterface.to_tensor(None, result.item() if is_scalar else result, dtype)


def interpreted(kernel):
    if "mock_interpreted" not in vars(kernel):
        kernel.mock_interpreted = interpreter.FunctionRewriter(kernel.fn).rewrite_ast()
    return kernel.mock_interpreted


@hidden_from_dynamo
def launch(kernel, grid, arguments, debug):
    """`debug` turns device_assert on, as it does for Triton's compiler."""
    check_launch()
    for name, value in arguments.items():
        if isinstance(value, torch.Tensor) and not value.is_cuda:
            raise ValueError(f"Pointer argument ({name}) cannot be accessed from Triton (cpu tensor?)")
    constants = {parameter.name for parameter in kernel.params if parameter.is_constexpr}
    values = {
        name: value if name in constants else interpreter._implicit_cvt(value)
        for name, value in arguments.items()
    }
    grid = (*(grid(arguments) if callable(grid) else grid), 1, 1)[:3]
    if is_capturing():
        add_to_graph(functools.partial(interpret, kernel, grid, values, debug))
    interpret(kernel, grid, values, debug)
    check_launch()


def interpret(kernel, grid, values, debug):
    """Runs each program of the grid in turn."""
    tl, builder = interpreter.tl, interpreter.interpreter_builder
    builder.set_grid_dim(*grid)
    builder.options = interpreter.InterpreterOptions(debug=bool(debug), sanitize_overflow=False)
    # The language is patched for this launch alone, since PyTorch needs Triton's real front end to see which
    # arguments a user's kernel writes.
    scope = interpreter._patch_lang(types.SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    scope.set_attr(
        interpreter.triton.JITFunction, "__call__", lambda self, *a, **k: interpreted(self)(*a, **k)
    )
    for name in [name for name in vars(libdevice) if not name.startswith("_")]:
        scope.set_attr(libdevice, name, functools.partial(device_function, name))
    try:
        with numpy.errstate(all="ignore"), torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            for index in numpy.ndindex(*grid):
                builder.set_grid_idx(*index)
                interpreted(kernel)(**values)
    except Fault as fault:
        lib.mock_fault(*fault.args)
    finally:
        scope.restore()


def run_jit(kernel, *args, grid, warmup, **kwargs):
    if not warmup:
        bound = kernel.signature.bind(
            *args, **{key: kwargs[key] for key in kwargs if key in kernel.arg_names}
        )
        bound.apply_defaults()
        launch(kernel, grid, bound.arguments, kwargs.get("debug", kernel.debug))


def patch(triton):
    builder = interpreter.interpreter_builder
    load, store = builder.create_masked_load, builder.create_masked_store
    update, swap = builder.create_atomic_rmw, builder.create_atomic_cas
    everywhere = interpreter.TensorHandle(numpy.array(True), triton.language.int1)
    builder.create_masked_load = lambda at, mask, *a, **k: load(translate(at, mask), mask, *a, **k)
    builder.create_masked_store = lambda at, value, mask, *a: store(translate(at, mask), value, mask, *a)
    builder.create_atomic_rmw = lambda op, at, value, mask, *a: update(
        op, translate(at, mask), value, mask, *a
    )
    builder.create_atomic_cas = lambda at, *a: swap(translate(at, everywhere), *a)
    builder.create_assert = device_assert
    builder.cast_impl = functools.partial(cast, builder.cast_impl)
    interpreter.ReduceOps.generic_reduce = reduce_in_pairs
    triton.JITFunction.run = run_jit
    triton.runtime.Autotuner._bench = lambda *_, **__: [1.0, 1.0, 1.0]  # there is nothing to time
    # The real one would build an extension against the driver.
    properties = {
        "multiprocessor_count": 108,
        "mem_clock_rate": 10**6,
        "sm_clock_rate": 10**6,
        "mem_bus_width": 5120,
    }
    driver.CudaUtils = lambda: types.SimpleNamespace(get_device_properties=lambda _: properties)
