"""Where an fx node came from, as the origins of a case."""

import json
import re
from typing import Any

from gnaw.lib import Json

_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)(?:\n +(?!File ")(.*))?')
_STEP = re.compile(r"\._(?:modules|parameters|buffers)\['(.*?)'\]|\['?(.*?)'?\]|\.(\w+)")


def _module_path(source: str) -> str:
    """Turns Dynamo's L['self']._modules['stem'][0] into export's stem.0, which it leaves as it is."""
    while wrapped := re.search(r"getattr\(([^()]*), '(.*?)'\)", source):
        source = f"{source[: wrapped.start()]}{wrapped[1]}['{wrapped[2]}']{source[wrapped.end() :]}"
    if not source.startswith(("L[", "G[")):
        return source
    steps = ["".join(step) for step in _STEP.findall(source[1:])]
    return ".".join(steps[1:] if steps[0] == "self" else steps)


def origin_of(meta: dict[str, Any]) -> Json:
    stack = [
        {"file": file, "line": int(line), "function": function, "code": code.strip()}
        for file, line, function, code in _FRAME.findall(meta.get("stack_trace") or "")
    ]
    modules = [
        {
            "path": _module_path(path),
            "class": kind.rpartition(".")[2] if isinstance(kind, str) else kind.__name__,
        }
        for path, kind in (meta.get("nn_module_stack") or {}).values()
    ]
    return {key: part for key, part in {"stack": stack, "modules": modules}.items() if part}


class Origins:
    """A table in which each origin stands once."""

    def __init__(self) -> None:
        self.table: list[Json] = []
        self._indices: dict[str, int] = {}

    def add(self, origin: Json) -> int:
        index = self._indices.setdefault(json.dumps(origin), len(self.table))
        if index == len(self.table):
            self.table.append(origin)
        return index
