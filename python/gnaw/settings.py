"""The settings of a case: reading them from torch's state, and putting them in force."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any

import torch

from gnaw import arguments, tensors
from gnaw.errors import GnawError
from gnaw.internals import config
from gnaw.lib import Json


def _device_types() -> list[str]:
    accelerator = torch.accelerator.current_accelerator()
    return ["cpu", accelerator.type] if accelerator else ["cpu"]


def current() -> Json:
    """All but the backend and what needs a name in another process."""
    precision, dtype = torch.get_float32_matmul_precision(), torch.get_default_dtype()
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
        "matmul_precision": precision != "highest" and precision,
        "deterministic": torch.are_deterministic_algorithms_enabled(),
    }
    return {key: setting for key, setting in settings.items() if setting}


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
    torch.use_deterministic_algorithms(settings.get("deterministic", False))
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


def generators() -> list[Any]:
    """The default random generators of the devices in use."""
    on_gpu = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    return [torch.default_generator, *on_gpu]


def random_state() -> list[str]:
    return [tensors.put(generator.get_state().untyped_storage(), None) for generator in generators()]


@contextlib.contextmanager
def seeded() -> Iterator[None]:
    """Random numbers start from seed 0 in the block, and go on after it as if it had not run."""
    states = [(generator, generator.get_state()) for generator in generators()]
    for generator, _ in states:
        generator.manual_seed(0)
    try:
        yield
    finally:
        for generator, state in states:
            generator.set_state(state)
