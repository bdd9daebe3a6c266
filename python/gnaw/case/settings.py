"""The settings of a case: reading them from torch's state, and putting them in force."""

import contextlib
import importlib
import json
import linecache
import operator
import sys
import types
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.attention

from gnaw import internals, native
from gnaw.case import Case, arguments, tensors
from gnaw.errors import GnawError
from gnaw.internals import config
from gnaw.native import Json

# The default SDPA order. It cannot be read from torch, as gnaw may be imported inside sdpa_kernel.
_USUAL_ATTENTION = ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "MATH", "CUDNN_ATTENTION", "OVERRIDEABLE"]


def override(settings: Json, overrides: Json) -> Json:
    return json.loads(native.gnaw_settings_merge(json.dumps(settings), json.dumps(overrides)))


def _device_types() -> list[str]:
    accelerator = torch.accelerator.current_accelerator()
    return ["cpu", accelerator.type] if accelerator else ["cpu"]


def _library(name: str) -> Any:
    return operator.attrgetter(name)(torch.backends)


def _precision() -> Json:
    """Float32 precision. Reading the legacy flags raises once any backend's fp32_precision has been set."""
    found: Json = {}
    libraries = ["mkldnn.conv", "mkldnn.rnn"]
    try:
        precision = torch.get_float32_matmul_precision()
        found["matmul_precision"] = precision != "highest" and precision
    except RuntimeError:
        libraries += ["cuda.matmul", "mkldnn.matmul"]
    if _read_flag("cudnn.allow_tf32") is None:
        libraries += ["cudnn.conv", "cudnn.rnn"]
    own = {name: _read_flag(f"{name}.fp32_precision") for name in libraries}
    return found | {"fp32_precision": {name: own[name] for name in own if own[name] not in (None, "none")}}


# Flags under torch.backends, with their defaults.
_FLAGS = {
    "cudnn.enabled": True,
    "cudnn.benchmark": False,
    "cudnn.deterministic": False,
    "cudnn.allow_tf32": True,
    "cuda.matmul.allow_fp16_reduced_precision_reduction": True,
    "cuda.matmul.allow_bf16_reduced_precision_reduction": True,
    "cuda.matmul.allow_fp16_accumulation": False,
    "mkldnn.enabled": True,
    "mkldnn.deterministic": False,
}


def _read_flag(name: str) -> Any:
    """None if this version of torch lacks the flag, or raises when it is read."""
    try:
        return _library(name)
    except (AttributeError, RuntimeError):
        return None


def _flags() -> Json:
    changed: Json = {
        name: not default for name, default in _FLAGS.items() if _read_flag(name) == (not default)
    }
    changed |= {name: {"tuple": [False, False]} for name in changed if _read_flag(f"{name}_split_k") is False}
    if torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed():
        changed["cuda.allow_fp16_bf16_reduction_math_sdp"] = True
    return changed


def _attention() -> Json:
    """What sdpa_kernel allows."""
    enabled = internals.find("torch.nn.attention:_cur_sdpa_kernel_backends")
    names = [backend.name for backend in enabled(with_priority=True)]
    known = [name for name in names if name in _USUAL_ATTENTION]
    reordered = known != sorted(known, key=_USUAL_ATTENTION.index)
    is_default = len(names) == len(internals.find("torch.nn.attention:_backend_names")) and not reordered
    return {} if is_default else {"sdpa": names, "sdpa_in_order": reordered}


def _flushes_denormals() -> bool:
    """torch has no getter for set_flush_denormal, but the CPU mode affects Python's floats too."""
    return sys.float_info.min / 2 == 0


MODES = ("grad", "inference", "autocast", "sdpa", "sdpa_in_order")


def current_modes() -> Json:
    """The settings that `modes` enters."""
    enabled = filter(torch.is_autocast_enabled, _device_types())
    return {
        "grad": torch.is_grad_enabled(),
        "inference": torch.is_inference_mode_enabled(),
        "autocast": {device: tensors.dtype_name(torch.get_autocast_dtype(device)) for device in enabled},
        **_attention(),
    }


def current() -> Json:
    """torch's global state as settings. The caller adds the backend, the config and the imports."""
    dtype = torch.get_default_dtype()
    settings = {
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        **current_modes(),
        "default_dtype": dtype != torch.float32 and tensors.dtype_name(dtype),
        **_precision(),
        "flags": _flags(),
        "flush_denormal": _flushes_denormals(),
        "device": torch.cuda.is_initialized() and (index := torch.cuda.current_device()) and f"cuda:{index}",
        "deterministic": (False, "warn", True)[torch.get_deterministic_debug_mode()],
    }
    return {key: setting for key, setting in settings.items() if setting}


def of_variables(_: Any) -> Json:
    """The config that environment variables have changed. Call it in a fresh process."""
    changed = {name: arguments.encode(setting) for name, setting in config.changed().items()}
    return {"config": changed} if changed else {}


def import_modules(settings: Json) -> None:
    sys.path[:0] = [folder for folder in settings.get("path", []) if folder not in sys.path]
    for module in settings.get("imports", []):
        try:
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            raise GnawError(f"cannot import {module}: {type(error).__name__}: {error}") from None


def apply_to_process(case: Case, default_threads: int) -> None:
    torch.set_num_threads(default_threads)
    with case.pointer() as pointer:
        statements = native.gnaw_case_print_settings(pointer)
    try:
        exec(statements, {"torch": torch})
    except (AttributeError, TypeError, ValueError) as error:
        raise GnawError(f"this torch refuses the case's settings: {error}") from None
    import_modules(case.settings)
    _define(case.settings.get("definitions", []))


def _define(statements: list[str]) -> None:
    """Makes them the main module, as they are in a repro."""
    if not statements:
        return
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    text, file = "\n".join(["import torch", *statements, ""]), "<definitions>"
    linecache.cache[file] = (len(text), None, text.splitlines(True), file)
    exec(compile(text, file, "exec"), vars(module))


def compiler_config(settings: Json) -> contextlib.AbstractContextManager[None]:
    return config.patched(arguments.decode({"dict": settings.get("config", {})}))


@contextlib.contextmanager
def no_modes() -> Iterator[None]:
    """Restores the default modes for the block: grad enabled, no inference mode and no autocast."""
    with contextlib.ExitStack() as modes:
        modes.enter_context(torch.inference_mode(False))
        modes.enter_context(torch.enable_grad())
        for device in filter(torch.is_autocast_enabled, _device_types()):
            modes.enter_context(torch.autocast(device, enabled=False))
        yield


@contextlib.contextmanager
def modes(settings: Json) -> Iterator[None]:
    """Enters the case's grad, inference, autocast and SDPA modes."""
    with contextlib.ExitStack() as stack:
        if settings.get("inference"):
            stack.enter_context(torch.inference_mode())
        stack.enter_context(torch.set_grad_enabled(settings.get("grad", False)))
        for device, dtype in settings.get("autocast", {}).items():
            stack.enter_context(torch.autocast(device, getattr(torch, dtype)))
        if "sdpa" in settings:
            backends = [
                arguments.resolve(f"torch.nn.attention.SDPBackend.{name}") for name in settings["sdpa"]
            ]
            stack.enter_context(
                torch.nn.attention.sdpa_kernel(backends, settings.get("sdpa_in_order", False))
            )
        yield
