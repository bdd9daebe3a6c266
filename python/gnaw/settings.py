"""The settings of a case: reading them from torch's state, and putting them in force."""

import contextlib
import ctypes
import importlib
import operator
import sys
from collections.abc import Iterator
from typing import Any

import torch

from gnaw import arguments, lib, tensors
from gnaw.case import native_json, take_json
from gnaw.errors import GnawError
from gnaw.internals import config
from gnaw.lib import Json

_override = lib.function("gnaw_settings_override", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_with_eager_randomness = lib.function("gnaw_settings_with_eager_randomness", ctypes.c_void_p, ctypes.c_void_p)


def override(settings: Json, overrides: Json) -> Json:
    with native_json(settings) as own, native_json(overrides) as given:
        return take_json(_override(own, given))


def with_eager_randomness(settings: Json) -> Json:
    with native_json(settings) as own:
        return take_json(_with_eager_randomness(own))


def _device_types() -> list[str]:
    accelerator = torch.accelerator.current_accelerator()
    return ["cpu", accelerator.type] if accelerator else ["cpu"]


def _precision() -> Json:
    try:
        precision = torch.get_float32_matmul_precision()
    except RuntimeError:  # the program has set it for single libraries
        libraries = {name: _library(name).fp32_precision for name in ("cuda.matmul", "mkldnn.matmul")}
        return {"fp32_precision": {name: own for name, own in libraries.items() if own != "none"}}
    return {"matmul_precision": precision != "highest" and precision}


def _library(name: str) -> Any:
    return operator.attrgetter(name)(torch.backends)


def current() -> Json:
    """All but the backend and what needs a name in another process."""
    dtype = torch.get_default_dtype()
    settings = {
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "grad": torch.is_grad_enabled(),
        "inference": torch.is_inference_mode_enabled(),
        "autocast": {
            device: tensors.dtype_name(torch.get_autocast_dtype(device))
            for device in _device_types()
            if torch.is_autocast_enabled(device)
        },
        "default_dtype": dtype != torch.float32 and tensors.dtype_name(dtype),
        **_precision(),
        "deterministic": (False, "warn", True)[torch.get_deterministic_debug_mode()],
    }
    return {key: setting for key, setting in settings.items() if setting}


def config_of_variables(_: Any) -> Json:
    """The "config" that the environment of a fresh process asks for."""
    return {name: arguments.encode(setting) for name, setting in config.changed().items()}


def import_modules(settings: Json) -> None:
    sys.path[:0] = [folder for folder in settings.get("path", []) if folder not in sys.path]
    for module in settings.get("imports", []):
        try:
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            raise GnawError(f"cannot import {module}: {type(error).__name__}: {error}") from None


def apply_to_process(settings: Json, default_threads: int) -> None:
    torch.set_num_threads(settings.get("threads", default_threads))
    torch.set_default_dtype(getattr(torch, settings.get("default_dtype", "float32")))
    torch.set_float32_matmul_precision(settings.get("matmul_precision", "highest"))
    for name, precision in settings.get("fp32_precision", {}).items():
        _library(name).fp32_precision = precision
    deterministic = settings.get("deterministic", False)
    torch.use_deterministic_algorithms(bool(deterministic), warn_only=deterministic == "warn")
    import_modules(settings)


def compiler_config(settings: Json) -> contextlib.AbstractContextManager[None]:
    return config.patched(arguments.decode({"dict": settings.get("config", {})}))


@contextlib.contextmanager
def no_modes() -> Iterator[None]:
    """The state in which a program starts, whatever it is in the middle of."""
    with contextlib.ExitStack() as modes:
        modes.enter_context(torch.inference_mode(False))
        modes.enter_context(torch.enable_grad())
        for device in filter(torch.is_autocast_enabled, _device_types()):
            modes.enter_context(torch.autocast(device, enabled=False))
        yield


@contextlib.contextmanager
def modes(settings: Json) -> Iterator[None]:
    """Those that hold around the call."""
    with contextlib.ExitStack() as stack:
        if settings.get("inference"):
            stack.enter_context(torch.inference_mode())
        stack.enter_context(torch.set_grad_enabled(settings.get("grad", False)))
        for device, dtype in settings.get("autocast", {}).items():
            stack.enter_context(torch.autocast(device, getattr(torch, dtype)))
        yield
