"""A case as the Python function that its repro would hold."""

import ctypes
import functools
import importlib
import json
import linecache
from collections.abc import Callable
from typing import Any

import torch

from gnaw import lib, tensors
from gnaw.arguments import CannotRebuild
from gnaw.case import Case
from gnaw.lib import Json

_NAMES, _OFFLOAD = 1, 8
_print = lib.function("gnaw_case_print_json", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)


def flags(case: Case) -> int:
    return _NAMES | (_OFFLOAD if case.offload else 0)


def of(case: Case) -> Json:
    with case.native() as pointer:
        return json.loads(lib.take_text(_print(pointer, flags(case))))


def loaded_inputs(case: Case) -> set[int]:
    """The inputs that a load op fetches in the middle of the graph."""
    if not case.offload:
        return set()
    inputs = {index for index, node in enumerate(case.graph["inputs"]) if "dtype" in node["value"]}
    return inputs - set(of(case)["parameters"])


@functools.cache
def _load_op(store: str) -> Any:
    schema = "(str name, int[] shape, int[] stride, int offset, ScalarType dtype, str device) -> Tensor"

    @torch.library.custom_op("gnaw::load_input", mutates_args=(), schema=schema)
    def load_input(name: str, shape: Any, stride: Any, offset: int, dtype: Any, device: str) -> torch.Tensor:
        storage = tensors.map_storage(store, name).to(device=torch.device(device))
        return torch.empty(0, dtype=dtype, device=device).set_(storage, offset, shape, stride)

    @load_input.register_fake
    def _(name: str, shape: Any, stride: Any, offset: int, dtype: Any, device: str) -> torch.Tensor:
        size = offset + 1 + sum((n - 1) * step for n, step in zip(shape, stride, strict=True))
        return torch.empty(max(size, 0), dtype=dtype, device=device).as_strided(shape, stride, offset)

    return load_input


def define(case: Case, printed: Json) -> Callable[..., Any]:
    """Each line of the function ends in a comment with the name of its op."""
    source = printed["source"]
    namespace: Json = {"torch": torch, "__name__": "gnaw_model"}
    for module in printed["modules"]:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise CannotRebuild(f"cannot import {module}: {error}") from None
        namespace[module.partition(".")[0]] = __import__(module)
    if case.offload:
        namespace["load_input"] = _load_op(case.store)
    file = f"<model {hash(source):x}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    exec(compile(source, file, "exec"), namespace)
    return namespace["model"]
