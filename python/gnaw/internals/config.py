"""The settings of Dynamo, AOTAutograd and Inductor."""

import contextlib
import functools
import os
import re
import runpy
from collections.abc import Iterator
from typing import Any
from unittest import mock

from gnaw import internals
from gnaw.errors import GnawError

_MODULES = (
    "torch._inductor.config",
    "torch._functorch.config",
    "torch._dynamo.config",
    "torch.compiler.config",
    "torch.fx.experimental._config",
)
# Settings for logs, caches, processes and PyTorch's minifier, which do not affect the compiled code.
_INCIDENTAL = re.compile(
    r"cache(?!_blocking)|compile_threads|worker_|subproc|^trace\.|debug_dir|repro_|minifier|^log_|verbose|suppress_errors"
    r"|job_id|^pgo_|extended_debug|^print_|recompile_limit|base_dir|_path$|^aot_inductor\.(serialized|metadata|package)"
)


def is_incidental(key: str) -> bool:
    return bool(_INCIDENTAL.search(key))


@functools.cache
def _defaults(name: str) -> dict[str, Any]:
    """The defaults of a config module, as they are without any TORCH* environment variable."""
    module = internals.find(f"{name}:")
    clean = {key: value for key, value in os.environ.items() if not key.startswith("TORCH")}
    with mock.patch("os.environ", clean), mock.patch("torch.utils._config_module.install_config_module"):
        namespace = runpy.run_path(module.__file__, run_name=f"{name}_defaults")
    defaults = {}
    for key, entry in module._config.items():
        if not (
            _INCIDENTAL.search(key) or getattr(entry, "alias", None) or getattr(entry, "deprecated", None)
        ):
            first, *rest = key.split(".")
            written = namespace.get(first, entry)
            for part in rest:
                written = getattr(written, part, entry)
            plain = written is None or isinstance(written, (bool, int, float, str))
            defaults[key] = written if plain else entry.default
    return defaults


def changed() -> dict[str, Any]:
    """The settings that differ from their defaults, by full name."""
    found = {}
    for name in _MODULES:
        module = internals.find(f"{name}:")
        for key, default in _defaults(name).items():
            value = getattr(module, key)
            if value is not default and not isinstance(value, set) and value != default:
                found[f"{name}.{key}"] = value
    return found


@contextlib.contextmanager
def patched(settings: dict[str, Any]) -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        for full_name, value in settings.items():
            name, _, key = full_name.partition("config.")
            module = internals.find(f"{name}config:") if f"{name}config" in _MODULES else None
            if module is None or key not in module._config:
                raise GnawError(f"the case sets {full_name}, which this torch does not have")
            patches.enter_context(module.patch({key: value}))
        yield
