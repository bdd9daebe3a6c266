"""Finding the modules from which a worker can import what a graph and its settings use."""

import ast
import os
import sys
import sysconfig
from types import ModuleType
from typing import Any

from gnaw.case import arguments
from gnaw.internals import dynamo
from gnaw.native import Json
from gnaw.source.registrations import Registrations


def _file_of(module: Any) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def _is_installed(module: ModuleType) -> bool:
    file = _file_of(module)
    return not file or "-packages/" in file or file.startswith(sysconfig.get_path("stdlib"))


def _has_main_guard(file: str) -> bool:
    with open(file, "rb") as script:
        statements = ast.parse(script.read()).body
    return any(isinstance(node, ast.If) and "__main__" in ast.dump(node.test) for node in statements)


class Imports:
    """Collects the settings "imports", "path" and "definitions"."""

    def __init__(self) -> None:
        self._imports: dict[str, None] = {}
        self._path: dict[str, None] = {}
        self._ops: dict[str, bool] = {}
        self._script = Registrations()

    def settings(self) -> Json:
        found = {
            "imports": list(self._imports),
            "path": list(self._path),
            "definitions": self._script.statements,
        }
        return {key: entries for key, entries in found.items() if entries}

    def _add(self, name: str, module: ModuleType, needs_import: bool) -> None:
        if needs_import:
            self._imports[name] = None
        if not _is_installed(module):
            folder = os.path.abspath(_file_of(module)).removesuffix("/__init__.py")
            for _ in name.split("."):
                folder = os.path.dirname(folder)
            self._path[folder] = None

    def name(self, thing: Any) -> str | None:
        """The "module:attribute" of a backend or a custom pass. What the script itself defines is copied. If
        it cannot be, the script will do for a module, provided that importing it does not run it."""
        modules = [(name, module) for name, module in list(sys.modules.items()) if module is not None]
        likeliest = getattr(thing, "__module__", None)
        modules.sort(key=lambda pair: (pair[0] in arguments.MAIN_MODULES, pair[0] != likeliest))
        for name, module in modules:
            if _is_installed(module) and name != likeliest:
                continue
            for attribute, held in list(getattr(module, "__dict__", {}).items()):
                if held is not thing or not attribute.isidentifier():
                    continue
                if name in arguments.MAIN_MODULES:
                    if self._script.add(attribute):
                        return f"__main__:{attribute}"
                    file = _file_of(module)
                    name = module.__spec__.name if module.__spec__ else os.path.basename(file)[:-3]
                    if not (name.replace(".", "_").isidentifier() and _has_main_guard(file)):
                        return None
                self._add(name, module, False)
                return f"{name}:{attribute}"
        return None

    def encode(self, setting: Any) -> Any:
        def encode_code(thing: Any) -> Any:
            name = self.name(thing) if callable(thing) else None
            return {"object": name.replace(":", ".")} if name else None

        return arguments.encode(setting, encode_code)

    def _find_op(self, namespace: str, name: str) -> bool:
        files = dynamo.custom_op_files(namespace, name)
        modules = {_file_of(module): key for key, module in list(sys.modules.items()) if module is not None}
        candidates = [modules[file] for file in files if file in modules]
        outside = [owner for owner in candidates if owner.partition(".")[0] != "torch"]
        owner = (
            outside[0] if outside else namespace if namespace in sys.modules else next(iter(candidates), None)
        )
        if owner in arguments.MAIN_MODULES:
            return self._script.add_op(f"{namespace}::{name}")
        if owner:
            self._add(owner, sys.modules[owner], True)
        return True

    def can_rebuild(self, part: Json) -> bool:
        """Whether a worker can rebuild an op or a subgraph, with the modules that this then adds."""
        if any(True for _ in arguments.mentions(part, "opaque")):
            return False
        for name in (*arguments.mentions(part, "target"), *arguments.mentions(part, "object")):
            words = name.split(".")
            if name.startswith("torch.ops.") and words[2] not in ("aten", "prims", "higher_order"):
                if name not in self._ops:
                    self._ops[name] = self._find_op(words[2], words[3])
                if not self._ops[name]:
                    return False
            elif words[0] != "torch" and words[0] in sys.modules:
                self._add(words[0], sys.modules[words[0]], False)
        return True
