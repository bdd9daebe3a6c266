"""Lifting functions and classes out of their modules, as source for a script of their own."""

import ast
import builtins
import collections
import copy
import dis
import enum
import functools
import inspect
import keyword
import linecache
import re
import symtable
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from gnaw.source import owners, state

_RESERVED = {
    "torch",
    "run",
    "load",
    "compiled",
    "output",
    "outputs",
    "loss",
    "gradients",
    "expected",
    "actual",
}
_RESERVED |= {"INPUTS", "package", "eager", *dir(builtins), *keyword.kwlist}
# Statements at the top of a file that tell torch about a custom op or class.
_REGISTERS = re.compile(
    r"torch\.library\.|\bLibrary\(|\bcustom_op\(|\.(define|impl|register_(fake|autograd|kernel|vmap|autocast))\b"
    r"|\b(register_(pytree_node|dataclass|constant|fake)|allow_in_graph|substitute_in_graph)\b"
)
# Methods that only the compiler calls, or only a backward pass.
_CALLED_LATER = {"backward", "jvp", "__tensor_flatten__", "__tensor_unflatten__", "__torch_dispatch__"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class CannotWrite(Exception):
    """No source is known that gives this object."""


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module:
    return ast.parse(text)


def _tree(file: str, names: dict[str, Any]) -> ast.Module:
    try:
        return _parse("".join(linecache.getlines(file, names)))
    except SyntaxError:
        raise CannotWrite(file) from None


def _first_line(node: Any) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _find_function(function: types.FunctionType) -> Any:
    code = function.__code__
    nodes = [
        node
        for node in ast.walk(_tree(code.co_filename, function.__globals__))
        if isinstance(node, (*_FUNCTIONS, ast.Lambda))
        and (getattr(node, "name", "<lambda>"), _first_line(node)) == (code.co_name, code.co_firstlineno)
    ]
    columns = [column for _, _, column, end in getattr(code, "co_positions", list)() if end]
    # Of several lambdas on one line, it is the last that starts before its code does.
    before = [node for node in nodes if node.col_offset <= min(columns, default=0)]
    if not nodes:
        raise CannotWrite(function.__qualname__)
    return copy.deepcopy(max(before, key=lambda node: node.col_offset) if before else nodes[0])


def unwrapped(thing: Any) -> types.FunctionType | None:
    """The function that was written, under all that decorates it."""
    for _ in range(20):
        held = state.own_dict(thing)
        inner = (
            getattr(thing, "__func__", None)
            if type(thing) in (staticmethod, classmethod, types.MethodType)
            else None
        )
        inner = (
            thing.fget
            if type(thing) is property
            else inner or held.get("_init_fn") or held.get("__wrapped__")
        )
        if inner is None and not (
            inner := held.get("func") if type(thing) is functools.cached_property else None
        ):
            break
        thing = inner
    return thing if type(thing) is types.FunctionType else None


def _methods(kind: type) -> Iterator[types.FunctionType]:
    found = (unwrapped(held) for held in vars(kind).values())
    return (method for method in found if method and owners.of_globals(method.__globals__) != "platform")


def _globals_of(kind: type) -> dict[str, Any]:
    own = (m.__globals__ for m in _methods(kind) if m.__globals__.get("__name__") == kind.__module__)
    return next(own, None) or state.own_dict(sys.modules.get(kind.__module__))


def _find_class(kind: type) -> ast.ClassDef:
    names = _globals_of(kind)
    codes = [
        method.__code__ for method in _methods(kind) if not method.__code__.co_filename.startswith("<string")
    ]
    tree = _tree(names.get("__file__") or next((code.co_filename for code in codes), ""), names)
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == kind.__name__]
    holding = [
        n for n in nodes if any(n.lineno <= code.co_firstlineno <= (n.end_lineno or 0) for code in codes)
    ]
    if not nodes:
        raise CannotWrite(kind.__qualname__)
    return copy.deepcopy((holding or nodes)[-1])


def cells_of(thing: Any) -> dict[str, types.CellType]:
    """The variables of enclosing functions that a function or a class uses."""
    functions = (
        _methods(thing)
        if isinstance(thing, type)
        else filter(None, [unwrapped(thing) if is_decorated(thing) else thing])
    )
    pairs = (
        zip(f.__code__.co_freevars, f.__closure__ or (), strict=True)
        for f in functions
        if not f.__code__.co_filename.startswith("<string")
    )
    return {name: cell for cells in pairs for name, cell in cells if name != "__class__"}


def is_decorated(thing: Any) -> bool:
    """Whether it is what the decorators of a `def` made, so that writing them again makes it."""
    inner = unwrapped(thing)
    if inner is None or inner is thing or type(thing) is types.MethodType:
        return False
    is_platforms = type(thing) is not types.FunctionType or owners.of_globals(thing.__globals__) == "platform"
    return is_platforms or inner.__globals__.get(inner.__name__) is thing


def _free_names(node: ast.AST) -> set[str]:
    """The names that a statement takes from outside itself."""
    text = re.sub(r"(?m)^( *)nonlocal ", r"\1global ", ast.unparse(node))
    tables, names = [symtable.symtable(text, "", "exec")], set()
    for table in tables:
        tables += table.get_children()
        names |= {
            s.get_name()
            for s in table.get_symbols()
            if s.is_global() and (s.is_referenced() or s.is_declared_global())
        }
    return names


class _Renamer(ast.NodeTransformer):
    """`resolve` gives the new text for a name and the attribute after it, and whether that covers both."""

    def __init__(self, free: set[str], resolve: Callable[[str, str | None], str | None]) -> None:
        self.free, self.resolve = free, resolve

    def _new(self, name: str) -> str:
        return (self.resolve(name, None) if name in self.free else None) or name

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self._new(node.id), node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in self.free:
            if lifted := self.resolve(node.value.id, node.attr):
                return ast.Name(lifted, node.ctx)
        return self.generic_visit(node)

    def visit_Global(self, node: Any) -> ast.AST:
        node.names = [*map(self._new, node.names)]
        return node

    visit_Nonlocal = visit_Global


def _root_of(expression: ast.AST, names: dict[str, Any]) -> Any:
    """What `a.b` or `a.b(...)` names, if that can be told without running anything."""
    if isinstance(expression, ast.Call):
        return _root_of(expression.func, names)
    if isinstance(expression, ast.Attribute):
        return inspect.getattr_static(_root_of(expression.value, names), expression.attr, None)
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


class Definitions:
    """The imports, functions and classes of a script, and the names that it has given out.

    The user's code is always lifted. With `lifts_libraries`, so is what ran of installed libraries.
    """

    def __init__(self, lifts_libraries: bool) -> None:
        self.lifts_libraries = lifts_libraries
        self.ran: set[types.CodeType] = set()
        self.imports: dict[str, None] = {}
        self.imports_library = False
        self._names: dict[Any, str] = {}
        self._taken = set(_RESERVED)
        self._counts: collections.Counter[str] = collections.Counter()

    def lifts(self, owner: str) -> bool:
        return owner == "user" or (owner == "library" and self.lifts_libraries)

    def name(self, wanted: str, key: Any = None) -> str:
        """A name that nothing else has; the same one for the same key."""
        if key is not None and key in self._names:
            return self._names[key]
        stem = name = re.sub(r"\W+|^(?=\d)|^__+", "_", wanted) or "value"
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}"
        self._taken.add(name)
        self._names[key] = name
        return name

    def import_module(self, module: str, alias: str | None = None) -> str:
        root = module.partition(".")[0]
        self.imports_library |= owner_of(sys.modules[module]) == "library"
        if module == "torch" or (
            root == "torch" and not alias and _walk(torch, module.split(".")[1:]) is sys.modules[module]
        ):
            return module
        name = self.name(alias or module.rpartition(".")[2], ("import", module))
        self.imports[f"import {module}" if name == module else f"import {module} as {name}"] = None
        return name

    def import_thing(self, thing: Any) -> str:
        """The dotted name of something that a module defines."""
        if issubclass(type(thing), (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return f"torch.ops.{thing}"
        module, qualified = str(getattr(thing, "__module__", "")), str(getattr(thing, "__qualname__", ""))
        short, parts = str(getattr(thing, "__name__", "")), module.split(".")
        places = [
            (".".join(parts[:n]), path) for n in range(1, len(parts) + 1) for path in (qualified, short)
        ]
        for place, path in [
            *((public, short) for public in ("torch", "torch.nn.functional", "operator", "numpy")),
            *places,
            ("torch", f"Tensor.{short}"),
        ]:
            if (
                place in sys.modules
                and place != "__main__"
                and _walk(sys.modules[place], path.split(".")) is thing
            ):
                return path if place == "builtins" else f"{self.import_module(place)}.{path}"
        raise CannotWrite(repr(type(thing)))

    def _strip(self, function: Any, names: dict[str, Any], keeps_decorators: bool) -> None:
        """Drops what only costs imports: annotations, and the decorators of libraries and of the compiler."""
        is_users = owners.of_globals(names) == "user"
        roots = [(decorator, _root_of(decorator, names)) for decorator in function.decorator_list]
        function.decorator_list = [
            decorator
            for decorator, root in roots
            if keeps_decorators and root is not torch.compile and (is_users or owner_of(root) == "platform")
        ]
        if isinstance(function, _FUNCTIONS) and "_op" not in "".join(
            map(ast.unparse, function.decorator_list)
        ):
            function.returns = None
            for parameter in ast.walk(function.args):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = None

    def _keeps(self, kind: type, statement: ast.stmt) -> bool:
        """Whether a statement of a class's body is needed. Objects are built without their __init__."""
        is_users = owners.of_class(kind) == "user"
        if not isinstance(statement, _FUNCTIONS):
            stored = {
                n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
            }
            used = any(stored & state.names_in(code) for code in self.ran)
            return (
                is_users
                or used
                or issubclass(kind, (enum.Enum, tuple))
                or "__dataclass_fields__" in vars(kind)
                or any(n.startswith("__") for n in stored)
            )
        method = unwrapped(vars(kind).get(statement.name))
        if method and method.__code__ in self.ran:
            return True
        return statement.name != "__init__" and (is_users or statement.name in _CALLED_LATER)

    def has_init(self, kind: type) -> bool:
        """Whether the class, as the script has it, still has an __init__ or a __new__ of its own."""
        if not self.lifts(owners.of_class(kind)):
            return kind not in (object, torch.nn.Module)
        init = unwrapped(vars(kind).get("__init__"))
        return "__new__" in vars(kind) or bool(
            init and (init.__code__ in self.ran or "__dataclass_fields__" in vars(kind))
        )

    def _class_node(self, kind: type) -> ast.stmt:
        if issubclass(kind, tuple) and kind.__bases__ == (tuple,) and hasattr(kind, "_fields"):
            fields = f"{kind.__name__!r}, {list(kind._fields)}"
            return ast.parse(
                f"class Named({self.import_module('collections')}.namedtuple({fields})): pass"
            ).body[0]
        node, names = _find_class(kind), _globals_of(kind)
        self._strip(node, names, True)
        node.body = [statement for statement in node.body if self._keeps(kind, statement)] or [ast.Pass()]
        for statement in node.body:
            if isinstance(statement, _FUNCTIONS):
                self._strip(statement, names, True)
            elif isinstance(statement, ast.AnnAssign) and not re.search(
                "ClassVar|InitVar", ast.unparse(statement.annotation)
            ):
                statement.annotation = ast.Name("object", ast.Load())
        node.bases, node.keywords = [], [k for k in node.keywords if owners.of_class(kind) == "user"]
        return node

    def _function_node(self, thing: Any) -> ast.stmt:
        function: Any = unwrapped(thing) if is_decorated(thing) else thing
        node = _find_function(function)
        if isinstance(node, ast.Lambda):
            named: Any = ast.parse("def function(): pass").body[0]
            named.args, named.body = node.args, [ast.Return(node.body)]
            node = named
        if owner_of(thing) == "library" and function.__code__ not in self.ran:
            return ast.parse("def unused(*args, **kwargs): pass").body[0]
        self._strip(node, function.__globals__, function is not thing)
        return node

    def source(self, thing: Any, name: str, write: Callable[[Any], str], resolve: Any) -> str:
        """The statement that defines a function or a class under this name. `write` gives the source of an
        object, and `resolve(names, cells, name, attribute)` what the script calls a variable from outside."""
        is_class = isinstance(thing, type)
        function: Any = None if is_class else unwrapped(thing) if is_decorated(thing) else thing
        node: Any = self._class_node(thing) if is_class else self._function_node(thing)
        names, cells = _globals_of(thing) if is_class else function.__globals__, cells_of(thing)
        defaults = [] if is_class else node.args.defaults
        if not is_class:
            node.args.defaults = []
        node = self.rename(node, functools.partial(resolve, names, cells))
        node.name = name
        if is_class:
            bases = [base for base in thing.__bases__ if base is not object and not node.bases]
            node.bases += [ast.Name(write(base), ast.Load()) for base in bases if base.__name__ != "Generic"]
        elif defaults:
            node.args.defaults = [ast.Name(write(given), ast.Load()) for given in function.__defaults__ or ()]
        return ast.unparse(node)

    def copy(self) -> "Definitions":
        twin = copy.copy(self)
        vars(twin).update({key: copy.copy(held) for key, held in vars(self).items()})
        return twin

    def rename(self, node: ast.AST, resolve: Callable[[str, str | None], str | None]) -> Any:
        return _Renamer(_free_names(ast.fix_missing_locations(node)), resolve).visit(node)


def registrations(names: dict[str, Any]) -> list[ast.stmt]:
    """The statements at the top of a module of the user's that register something with torch."""
    found = []
    for statement in _tree(names.get("__file__") or "", names).body:
        head = getattr(
            statement, "decorator_list", [statement] * isinstance(statement, (ast.Expr, ast.Assign))
        )
        if any(_REGISTERS.search(ast.unparse(part)) for part in head):
            found.append(copy.deepcopy(statement))
    return found


def _walk(start: Any, path: list[str]) -> Any:
    for name in path:
        start = (
            state.own_dict(start).get(name)
            if issubclass(type(start), types.ModuleType)
            else getattr(start, name, None)
        )
    return start


def has_decorators(thing: Any) -> bool:
    """Whether the `def` of a function that torch has wrapped says how, other than by torch.compile."""
    inner = unwrapped(thing)
    if (
        inner is None
        or isinstance(thing, torch.nn.Module)
        or owners.of_globals(inner.__globals__) == "platform"
    ):
        return False
    decorators = getattr(_find_function(inner), "decorator_list", [])
    return any(_root_of(decorator, inner.__globals__) is not torch.compile for decorator in decorators)


def globals_in(code: types.CodeType) -> set[str]:
    inner = (globals_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return {step.argval for step in dis.get_instructions(code) if step.opname.endswith("_GLOBAL")}.union(
        *inner
    )


def needed_at_once(text: str) -> set[str]:
    """The names that a definition uses when it is made, not when it is called."""
    tree = ast.parse(text.replace("load(#", "load("))
    for node in ast.walk(tree):
        if isinstance(node, _FUNCTIONS):
            node.body = []
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
