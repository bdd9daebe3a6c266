"""Finding the source of a function or a class, and what that source refers to."""

import ast
import builtins
import collections
import dis
import functools
import inspect
import linecache
import pickle
import re
import sys
import types
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from gnaw.source import owners, state

# Statements at the top of a file that tell torch about a custom op or class.
_REGISTERS = re.compile(
    r"torch\.library\.|\bLibrary\(|\bcustom_op\(|\.(define|impl|register_(fake|autograd|kernel|vmap|autocast))\b"
    r"|\b(register_(pytree_node|dataclass|constant|fake)|allow_in_graph|substitute_in_graph)\b"
)


FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


# The wrappers that have been seen under the name of their `def`, which a program may give to another later.
_decorated: weakref.WeakSet[Any] = weakref.WeakSet()


class CannotWrite(Exception):
    """No source is known that gives this object."""


class _File:
    def __init__(self, text: str) -> None:
        self.tree = ast.parse(text)
        self.definitions = collections.defaultdict[str, list[Any]](list)  # by name
        for node in ast.walk(self.tree):
            if isinstance(node, (*FUNCTIONS, ast.Lambda, ast.ClassDef)):
                self.definitions[getattr(node, "name", "<lambda>")].append(node)


_parse = functools.lru_cache(maxsize=256)(_File)


def _read(file: str, names: dict[str, Any]) -> _File:
    try:
        return _parse("".join(linecache.getlines(file, names)))
    except SyntaxError:
        raise CannotWrite(file) from None


def _copy(node: Any) -> Any:
    """Several times as fast as deepcopy."""
    return pickle.loads(pickle.dumps(node))


def first_line(node: Any) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def find_function(function: types.FunctionType) -> Any:
    code = function.__code__
    nodes = [
        node
        for node in _read(code.co_filename, function.__globals__).definitions[code.co_name]
        if not isinstance(node, ast.ClassDef) and first_line(node) == code.co_firstlineno
    ]
    columns = [column for _, _, column, end in getattr(code, "co_positions", list)() if end]
    # Of several lambdas on one line, it is the last that starts before its code does.
    before = [node for node in nodes if node.col_offset <= min(columns, default=0)]
    if not nodes:
        raise CannotWrite(function.__qualname__)
    return _copy(max(before, key=lambda node: node.col_offset) if before else nodes[0])


def _inner(thing: Any) -> Any:
    """What a decorator has wrapped, or None."""
    kind, held = type(thing), state.own_dict(thing)
    if kind in (staticmethod, classmethod, types.MethodType, property, functools.cached_property):
        return next(
            getattr(thing, name)
            for name in ("__func__", "fget", "func")
            if hasattr(kind, name) or name in held
        )
    if inner := held.get("_init_fn") or held.get("__wrapped__"):
        return inner
    if kind is not types.FunctionType or owners.of_globals(thing.__globals__) != "platform":
        return None
    # Some of torch's decorators keep the function only in their closure.
    cells = (state.content(cell) for cell in thing.__closure__ or ())
    return next(
        (
            c
            for c in cells
            if type(c) is types.FunctionType and owners.of_globals(c.__globals__) != "platform"
        ),
        None,
    )


def unwrapped(thing: Any) -> types.FunctionType | None:
    """The function that was written, under all that decorates it."""
    for _ in range(20):
        if (inner := _inner(thing)) is None:
            break
        thing = inner
    return thing if type(thing) is types.FunctionType else None


def _methods(kind: type) -> Iterator[types.FunctionType]:
    found = (unwrapped(held) for held in vars(kind).values())
    return (method for method in found if method and owners.of_globals(method.__globals__) != "platform")


def globals_of(kind: type) -> dict[str, Any]:
    """Those of the module that its source is in, which a class made by a function may deny."""
    written = (
        held
        for held in vars(kind).values()
        if type(held) is types.FunctionType and "<locals>" in kind.__qualname__
    )
    own = (m.__globals__ for m in _methods(kind) if m.__globals__.get("__name__") == kind.__module__)
    named = state.own_dict(sys.modules.get(kind.__module__))
    places = [*own, named, *(method.__globals__ for method in written)]
    defining = (
        names
        for names in places
        if f"class {kind.__name__}" in "".join(linecache.getlines(names.get("__file__") or "", names))
    )
    return next(defining, places[0])


def _class_node(kind: type) -> ast.ClassDef:
    names = globals_of(kind)
    codes = [
        method.__code__ for method in _methods(kind) if not method.__code__.co_filename.startswith("<string")
    ]
    file = _read(names.get("__file__") or next((code.co_filename for code in codes), ""), names)
    nodes = [node for node in file.definitions[kind.__name__] if isinstance(node, ast.ClassDef)]
    holding = [
        n for n in nodes if any(n.lineno <= code.co_firstlineno <= (n.end_lineno or 0) for code in codes)
    ]
    if not nodes:
        raise CannotWrite(kind.__qualname__)
    return (holding or nodes)[-1]


def find_class(kind: type) -> ast.ClassDef:
    return _copy(_class_node(kind))


def cells_of(thing: Any) -> dict[str, types.CellType]:
    """The variables of enclosing functions that a function or a class uses."""
    if not isinstance(thing, type):
        functions: Any = [unwrapped(thing) if is_decorated(thing) else thing]
    else:
        is_local = "<locals>" in thing.__qualname__
        functions = [m for m in _methods(thing) if is_local and m.__qualname__.startswith(thing.__qualname__)]
    written = (f for f in functions if not f.__code__.co_filename.startswith("<string"))
    pairs = (zip(f.__code__.co_freevars, f.__closure__ or (), strict=True) for f in written)
    return {name: cell for cells in pairs for name, cell in cells if name != "__class__"}


def is_decorated(thing: Any) -> bool:
    """Whether it is what the decorators of a `def` made, so that writing them again makes it."""
    inner = unwrapped(thing)
    if inner is None or inner is thing or type(thing) is types.MethodType:
        return False
    is_platforms = type(thing) is not types.FunctionType or owners.of_globals(thing.__globals__) == "platform"
    if not is_platforms and inner.__globals__.get(inner.__name__) is thing:
        _decorated.add(thing)
    return is_platforms or thing in _decorated


def root_of(expression: ast.AST, names: dict[str, Any]) -> Any:
    """What `a.b` or `a.b(...)` names, if that can be told without running anything."""
    if isinstance(expression, ast.Call):
        return root_of(expression.func, names)
    if isinstance(expression, ast.Attribute):
        return inspect.getattr_static(root_of(expression.value, names), expression.attr, None)
    return (
        names.get(expression.id, getattr(builtins, expression.id, None))
        if isinstance(expression, ast.Name)
        else None
    )


def owner_of(thing: Any) -> str:
    if issubclass(type(thing), types.ModuleType):
        return owners.of_globals(state.own_dict(thing))
    if issubclass(type(thing), type):
        return owners.of_class(thing)
    function = unwrapped(thing) if is_decorated(thing) else thing
    return owners.of_globals(function.__globals__) if type(function) is types.FunctionType else "platform"


def registrations(names: dict[str, Any], anywhere: bool = False) -> list[ast.stmt]:
    """The statements that register something with torch, at the top of a module or else `anywhere` in it."""
    found, tree = [], _read(names.get("__file__") or "", names).tree
    inner = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    for statement in sorted(inner, key=first_line) if anywhere else tree.body:
        head = getattr(
            statement, "decorator_list", [statement] * isinstance(statement, (ast.Expr, ast.Assign))
        )
        if any(_REGISTERS.search(ast.unparse(part)) for part in head):
            found.append(_copy(statement))
    return found


def has_decorators(thing: Any) -> bool:
    """Whether the `def` of a function that torch has wrapped says how, other than by torch.compile."""
    inner = unwrapped(thing)
    if (
        inner is None
        or isinstance(thing, torch.nn.Module)
        or owners.of_globals(inner.__globals__) == "platform"
    ):
        return False
    decorators = getattr(find_function(inner), "decorator_list", [])
    return any(root_of(decorator, inner.__globals__) is not torch.compile for decorator in decorators)


def globals_in(code: types.CodeType) -> set[str]:
    inner = (globals_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return {step.argval for step in dis.get_instructions(code) if step.opname.endswith("_GLOBAL")}.union(
        *inner
    )


def written_methods(kind: type) -> set[str]:
    """The names of the methods that are those in the source of the class, rather than later patches."""
    try:
        nodes = [node for node in _class_node(kind).body if isinstance(node, FUNCTIONS)]
    except CannotWrite:
        return set()
    return {
        node.name
        for node in nodes
        if (method := unwrapped(vars(kind).get(node.name)))
        and (node.decorator_list or first_line(node) == method.__code__.co_firstlineno)
    }
