"""Where an fx node came from, as the origins of a case."""

import ast
import functools
import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch.fx.traceback

from gnaw.errors import missing
from gnaw.native import Json

# Keys in node.meta["custom"], which all of PyTorch's tracers preserve.
_NAME, _ORIGIN = "gnaw.op_name ", "gnaw.origin"

_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)(?:\n +(?!File ")(.*))?')

# What Dynamo goes through on its way to a module, and no user writes.
_PLUMBING = {"__dict__", "_modules", "_orig_mod", "__self__", "__wrapped__", "__closure__", "cell_contents"}


def _steps(source: ast.expr) -> list[str]:
    """The attributes and keys that lead from a variable to a module."""
    match source:
        case ast.Subscript(value, ast.Constant(key)) | ast.Call(_, [value, ast.Constant(key)]):
            before = _steps(value)  # the call is one such as getattr or dict.__getitem__
            is_cell = before[-1:] == ["__closure__"] and key != "cell_contents"
            return before if is_cell else [*before, str(key)]
        case ast.Subscript(value, (ast.Slice() | ast.UnaryOp()) as key):
            return [*_steps(value), ast.unparse(key)]
        case ast.Subscript(value, key) | ast.Call(_, [value, key]):
            return _steps(value) + _steps(key)[-1:]  # the key is one such as list(dict.keys(value))[2]
        case ast.Call(_, [value]) | ast.Call(value, []):
            return _steps(value)
    return []


@functools.lru_cache(maxsize=4096)
def _module_path(source: str) -> str:
    """Turns Dynamo's L['self']._modules['stem'][0] into stem.0. Paths from torch.export are unchanged."""
    if not re.search(r"\b[LG]\['", source):
        return source
    try:
        # Dynamo writes a child whose name is no identifier as an attribute too: h.0.mlp
        tree = ast.parse(re.sub(r"('[^']*')|\.([^.\[(),]+)", _as_key, source), mode="eval")
    except SyntaxError:
        return source
    steps = [step for step in _steps(tree.body) if step not in _PLUMBING]
    # Dynamo calls one of torch's own modules through a wrapper, in which it is `fn`.
    return ".".join(steps[1:] if steps[:1] in (["self"], ["fn"]) else steps)


def _as_key(found: re.Match[str]) -> str:
    return found[1] or f"[{found[2]!r}]"


def op_name(name: str) -> AbstractContextManager[None]:
    """Names the ops of a `with` block. The name goes into their `op_name` in HLO; nested ones are joined."""
    if not hasattr(torch.fx.traceback, "annotate"):
        raise missing("torch.fx.traceback.annotate")
    annotation = torch.fx.traceback.annotate({_NAME + name: name})
    return annotation if torch.compiler.is_dynamo_compiling() else _preserved(annotation)


@contextmanager
def _preserved(annotation: AbstractContextManager[None]) -> Iterator[None]:
    """Without this, torch.export drops annotations."""
    with torch.fx.traceback.preserve_node_meta(), annotation:
        yield


@contextmanager
def tracing_from(origin: Json) -> Iterator[None]:
    """Ops that are traced in the block, under preserve_node_meta, get this origin."""
    meta = torch.fx.traceback.get_current_meta()
    outer = meta.pop("custom", {})
    meta["custom"] = outer | {_ORIGIN: origin}
    try:
        yield
    finally:
        meta.pop("custom", None)
        meta.update({"custom": outer} if outer else {})


def origin_of(meta: dict[str, Any]) -> Json:
    custom = meta.get("custom") or {}
    if _ORIGIN in custom:
        return custom[_ORIGIN]
    name = "/".join(part for key, part in custom.items() if str(key).startswith(_NAME))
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
    return {key: part for key, part in {"stack": stack, "modules": modules, "name": name}.items() if part}


def meta_of(origin: Json) -> dict[str, Any]:
    """The inverse of origin_of."""
    frames = (
        f'  File "{frame.get("file", "")}", line {frame.get("line", 0)}, in {frame.get("function", "")}\n'
        f"    {frame.get('code', '')}\n"
        for frame in origin.get("stack", [])
    )
    modules = [(module.get("path", ""), module.get("class", "")) for module in origin.get("modules", [])]
    return {
        "stack_trace": "".join(frames),
        "nn_module_stack": {f"L__self__{path}": (path, kind) for path, kind in modules},
        "custom": {_NAME + origin["name"]: origin["name"]} if "name" in origin else {},
    }


class Origins:
    """A table of origins without duplicates."""

    def __init__(self) -> None:
        self.table: list[Json] = []
        self._indices: dict[str, int] = {}

    def add(self, origin: Json) -> int:
        index = self._indices.setdefault(json.dumps(origin), len(self.table))
        if index == len(self.table):
            self.table.append(origin)
        return index
