"""gnaw reduces a program that breaks under an ML compiler to a few ops on tiny tensors.

Importing gnaw does not import torch: each public name loads its module when it is first used.
"""

import importlib
from typing import Any

from gnaw import errors

_MODULES = {
    "GnawError": "gnaw.errors",
    "exported_program_to_stablehlo": "gnaw.export.programs",
    "save_torch_model_as_stablehlo": "gnaw.export.programs",
    "minifier": "gnaw.api.drop_in",
    "reduce": "gnaw.api.reducing",
    "Reduction": "gnaw.api.reducing",
    "op_name": "gnaw.case.origins",
}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gnaw' has no attribute {name!r}")
    with errors.private_api():
        return getattr(importlib.import_module(_MODULES[name]), name)
