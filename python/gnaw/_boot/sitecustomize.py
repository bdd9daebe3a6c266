"""Runs first in every Python that the gnaw command starts, and in the Pythons that those start.

It makes the gnaw package importable, whichever Python this is. If GNAW_HOOK is "module:function", it calls
that function as soon as the program has imported torch._dynamo, so the program still gets to set up its
environment before torch reads it.
"""

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

BOOT = os.path.dirname(os.path.abspath(__file__))


class Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name == "gnaw":
            return importlib.util.spec_from_file_location(
                name, os.path.join(os.path.dirname(BOOT), "__init__.py")
            )
        if name != "torch._dynamo" or "GNAW_HOOK" not in os.environ:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        run_module = spec.loader.exec_module

        def run_module_then_hook(module: Any) -> None:
            import pkgutil

            run_module(module)
            sys.modules["torch"].__dict__["_dynamo"] = module
            pkgutil.resolve_name(os.environ["GNAW_HOOK"])()

        spec.loader.exec_module = run_module_then_hook
        return spec


def run_hidden_sitecustomize() -> None:
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.path[:] = [folder for folder in sys.path if folder != BOOT]
sys.meta_path.insert(0, Finder())
run_hidden_sitecustomize()
