"""Does the computing for the device of mockcuda.c: ATen's CUDA kernels give way to its CPU kernels, and
Triton's compiler to its interpreter. A .pth file imports this, so it imports neither torch nor Triton: it
patches each when the program does, and leaves it to the program to initialise CUDA."""

import importlib
import importlib.machinery
import sys

PATCHES = {
    "torch": "mockcuda.eager",
    "triton": "mockcuda.kernels",
    "torch._inductor.runtime.triton_heuristics": "mockcuda.inductor",
}


class Finder:
    """Patches each of those modules as soon as it has been imported."""

    def find_spec(self, name, path, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in PATCHES else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_patch(module):
                execute(module)
                importlib.import_module(PATCHES[name]).patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec


sys.meta_path.insert(0, Finder())
