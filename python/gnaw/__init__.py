"""gnaw reduces a program that breaks under an ML compiler to a few ops on tiny tensors.

Importing gnaw does not import torch: each public name loads its module when it is first used.
"""

import importlib
from typing import Any

from gnaw import errors

_HOMES = {
    "GnawError": "gnaw.errors",
    "exported_program_to_stablehlo": "gnaw.hlo.programs",
    "save_torch_model_as_stablehlo": "gnaw.hlo.programs",
    "minifier": "gnaw.drop_in",
    "reduce": "gnaw.reducing",
    "Reduction": "gnaw.reducing",
    "op_name": "gnaw.origins",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gnaw' has no attribute {name!r}")
    with errors.private_api():
        return getattr(importlib.import_module(_HOMES[name]), name)
