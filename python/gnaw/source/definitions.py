"""Lifting functions and classes out of their modules, as source for a script of their own."""

import ast
import builtins
import collections
import copy
import enum
import functools
import keyword
import re
import symtable
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from gnaw.source import owners, state
from gnaw.source.lookup import (
    FUNCTIONS,
    CannotWrite,
    cells_of,
    find_class,
    find_function,
    first_line,
    globals_of,
    is_decorated,
    owner_of,
    root_of,
    unwrapped,
)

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
# Methods that only the compiler calls, or only a backward pass.
_CALLED_LATER = {"backward", "jvp", "__tensor_flatten__", "__tensor_unflatten__", "__torch_dispatch__"}


def free_names(node: ast.AST) -> set[str]:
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
    """`resolve` gives the new text for a name and the attribute after it, and whether that covers both. It is
    told whether the name `is_declared` global, so that it has to stay a name."""

    def __init__(self, node: ast.AST, resolve: Callable[..., str | None]) -> None:
        self.free, self.resolve = free_names(node), resolve
        self.declared = {name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names}

    def _new(self, name: str) -> str:
        return (self.resolve(name, None, name in self.declared) if name in self.free else None) or name

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self._new(node.id), node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = node.value.id if isinstance(node.value, ast.Name) else ""
        lifted = self.resolve(owner, node.attr) if owner in self.free else None
        return ast.Name(lifted, node.ctx) if lifted else self.generic_visit(node)

    def visit_Global(self, node: Any) -> ast.AST:
        node.names = [*map(self._new, node.names)]
        return node

    visit_Nonlocal = visit_Global


class Definitions:
    """The imports, functions and classes of a script, and the names that it has given out.

    The user's code is always lifted. With `lifts_libraries`, so is what ran of installed libraries.
    """

    def __init__(self, lifts_libraries: bool) -> None:
        self.lifts_libraries = lifts_libraries
        self.ran: set[types.CodeType] = set()
        self.imports: dict[str, None] = {}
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
        roots = [(decorator, root_of(decorator, names)) for decorator in function.decorator_list]
        function.decorator_list = [
            decorator
            for decorator, root in roots
            if keeps_decorators and root is not torch.compile and (is_users or owner_of(root) == "platform")
        ]
        if isinstance(function, FUNCTIONS) and "_op" not in "".join(
            map(ast.unparse, function.decorator_list)
        ):
            function.returns = None
            for parameter in ast.walk(function.args):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = None

    def _keeps(self, kind: type, statement: ast.stmt) -> bool:
        """Whether a statement of a class's body is needed. Objects are built without their __init__."""
        is_users = owners.of_class(kind) == "user"
        if not isinstance(statement, FUNCTIONS):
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
        start = statement.name, first_line(statement)
        if any((code.co_name, code.co_firstlineno) == start for code in self.ran):
            return True
        is_required = any(statement.name in getattr(base, "__abstractmethods__", ()) for base in kind.__mro__)
        return statement.name != "__init__" and (is_users or is_required or statement.name in _CALLED_LATER)

    def has_init(self, kind: type) -> bool:
        """Whether the class, as the script has it, still has an __init__ or a __new__ of its own."""
        if not self.lifts(owners.of_class(kind)) and "<locals>" not in kind.__qualname__:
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
        try:
            node, names = find_class(kind), globals_of(kind)
        except CannotWrite:
            return ast.parse("class Unknown: pass").body[0]
        self._strip(node, names, True)
        node.body = [statement for statement in node.body if self._keeps(kind, statement)] or [ast.Pass()]
        for statement in node.body:
            if isinstance(statement, FUNCTIONS):
                self._strip(statement, names, True)
            elif isinstance(statement, ast.AnnAssign) and not re.search(
                "ClassVar|InitVar", ast.unparse(statement.annotation)
            ):
                statement.annotation = ast.Name("object", ast.Load())
        node.bases, node.keywords = [], [k for k in node.keywords if owners.of_class(kind) == "user"]
        return node

    def _function_node(self, thing: Any) -> ast.stmt:
        function: Any = unwrapped(thing) if is_decorated(thing) else thing
        node = find_function(function)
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
        names, cells = globals_of(thing) if is_class else function.__globals__, cells_of(thing)
        defaults = [] if is_class else node.args.defaults
        if not is_class:
            node.args.defaults = []
        # What a library's class computes in its body is written as its result, without the code for that.
        is_librarys = is_class and owners.of_class(thing) == "library" and not issubclass(thing, enum.Enum)
        computed = [
            part
            for part in node.body
            if is_librarys and isinstance(part, (ast.Assign, ast.AnnAssign)) and part.value
        ]
        for part in computed:
            part.value = ast.Constant(None)
        node = self.rename(node, functools.partial(resolve, names, cells))
        for part in computed:
            target = part.target if isinstance(part, ast.AnnAssign) else part.targets[0]
            part.value = ast.Name(write(vars(thing).get(getattr(target, "id", None))), ast.Load())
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

    def rename(self, node: ast.AST, resolve: Callable[..., str | None]) -> Any:
        return _Renamer(ast.fix_missing_locations(node), resolve).visit(node)


def _walk(start: Any, path: list[str]) -> Any:
    for name in path:
        start = (
            state.own_dict(start).get(name)
            if issubclass(type(start), types.ModuleType)
            else getattr(start, name, None)
        )
    return start


def in_order(statements: list[str]) -> list[str]:
    """Each after those that make what it needs when it runs, and otherwise as they are."""
    makers = collections.defaultdict(list)
    for index, statement in enumerate(statements):
        made = re.search(
            r"(?m)^(?:(?:async )?def |class |vars\(|[\w.]*(?:__init__|setattr_*)\()?(\w+)", statement
        )
        makers[made[1] if made and made[1] != "torch" else None].append(index)
    ordered: list[str] = []
    begun = set()

    def add(index: int) -> None:
        if index not in begun:
            begun.add(index)
            for name in sorted(_needed_at_once(statements[index])):
                for other in makers[name] if index not in makers[name] else ():
                    add(other)
            ordered.append(statements[index])

    for index in range(len(statements)):
        add(index)
    return ordered


def _needed_at_once(text: str) -> set[str]:
    """The names that a statement uses when it runs, not those that its functions use when they are called."""
    tree = ast.parse(text.replace("load(#", "load("))
    for node in ast.walk(tree):
        if isinstance(node, FUNCTIONS):
            node.body = []
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
