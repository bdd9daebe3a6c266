"""The GPUs that a job sees; src/oracle/gpus.c chooses them."""

import contextlib
import ctypes
import importlib
import os
from typing import Any

import torch

from gnaw.internals import gpu
from gnaw.native import Json


def choose(place: Json, count: int) -> None:
    """Before CUDA is initialised. `count` GPUs are visible so far."""
    if "order" in place:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = listed.split(",") if listed else [str(index) for index in range(count)]
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(names[index] for index in place["order"])
    for index in place.get("used", []):
        total = torch.cuda.get_device_properties(index).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, place["bytes"] / total), index)


def _free_bytes(index: int) -> int:
    try:
        return torch.cuda.mem_get_info(index)[0]
    except RuntimeError as error:
        if gpu.is_out_of_memory(error):
            return 0
        raise


def _versions() -> Json:
    found = {"cuda": torch.version.cuda, "cudnn": torch.backends.cudnn.is_available() and _cudnn_version()}
    with contextlib.suppress(ImportError):
        found["triton"] = importlib.import_module("triton").__version__
    with contextlib.suppress(OSError):
        nvml, text = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.create_string_buffer(96)
        if nvml.nvmlInit() == 0 and nvml.nvmlSystemGetDriverVersion(text, len(text)) == 0:
            found["driver"] = text.value.decode()
    return {name: version for name, version in found.items() if version}


def _cudnn_version() -> str:
    return ".".join(map(str, torch._C._cudnn.getCompileVersion()))


def describe(_: Any) -> Json:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [{"name": torch.cuda.get_device_name(index), "free": _free_bytes(index)} for index in range(count)]
    return {"gpus": gpus, "versions": _versions() if gpus else {}}
