"""The start of the warm parent, which notes what `import torch` loads before gnaw loads more of it."""

import ast
import importlib
import sys
from types import ModuleType

_loaded_with_torch: set[str] = set()


def _load() -> ModuleType:
    importlib.import_module("torch")
    _loaded_with_torch.update(sys.modules)
    return importlib.import_module("gnaw.worker.zygote")


def main() -> None:
    _load().main()


def share() -> None:
    _load().share()


def missing_imports(text: str) -> str:
    """Statements for the parts of torch that the text uses and a query has, but a script would lack."""
    chains = {ast.unparse(node) for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute)}
    # torch loads these when they are first named.
    lazy = ("torch._dynamo", "torch._inductor", "torch._export", "torch.onnx", "torch._dynamo.config")
    names = (
        {name for name in chains if name.startswith("torch.") and name in sys.modules}
        - _loaded_with_torch
        - {*lazy}
    )
    return "".join(line for name in sorted(names) if (line := f"import {name}\n") not in text)
