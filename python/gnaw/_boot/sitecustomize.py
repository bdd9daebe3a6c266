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
    hook = os.environ.get("GNAW_HOOK")
    within_torch = False

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name == "gnaw":
            return importlib.util.spec_from_file_location(
                name, os.path.join(os.path.dirname(BOOT), "__init__.py")
            )
        # torch._dynamo may be imported by a part of torch that the hook needs: wait for the outermost one.
        if not name.startswith("torch.") or not self.hook or self.within_torch:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return spec
        run_module = spec.loader.exec_module

        def run_module_then_hook(module: Any) -> None:
            self.within_torch = True
            try:
                run_module(module)
            finally:
                self.within_torch = False
            if self.hook and "torch._dynamo" in sys.modules:
                from gnaw import call

                parent, _, child = name.rpartition(".")
                sys.modules[parent].__dict__[child] = sys.modules[name]
                hook, self.hook = self.hook, None
                call.start(hook)

        spec.loader.exec_module = run_module_then_hook
        return spec


def run_hidden_sitecustomize() -> None:
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.path[:] = [folder for folder in sys.path if folder != BOOT]
sys.meta_path.insert(0, Finder())
if "GNAW_OVERLAY" in os.environ:
    importlib.import_module("gnaw.fix.overlay").install()
run_hidden_sitecustomize()
