"""Which torch a Python has, without the seconds that importing it takes."""

import importlib.util
import os
import platform
import runpy
from typing import Any


def versions(_: Any) -> dict[str, Any]:
    spec: Any = importlib.util.find_spec("torch")
    torch = runpy.run_path(os.path.join(spec.submodule_search_locations[0], "version.py"))
    return {"python": platform.python_version(), "torch": torch["__version__"], "git": torch["git_version"]}
