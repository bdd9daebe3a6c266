"""The custom ops, backends and passes that a script defines, as statements that define them again."""

import ast
import builtins
import copy
import functools
import sys
from typing import Any

from gnaw.source import code_source, definitions, lookup, state
from gnaw.source.lookup import CannotWrite
from gnaw.source.objects import Objects

# What a repro of a graph defines itself.
_TAKEN = ("model", "Model", "backend", "allocate", "margins", "load_input")


def _bound_by(statement: ast.AST) -> set[str]:
    targets = getattr(statement, "targets", [])
    return {getattr(statement, "name", "_"), *(getattr(target, "id", "_") for target in targets)} - {"_"}


def _heads(statement: ast.stmt) -> list[ast.AST]:
    """Its parts that run at once."""
    return (
        [ast.Constant(statement.name), *statement.decorator_list]
        if isinstance(statement, lookup.FUNCTIONS)
        else [statement]
    )


def _statements_about(ops: list[str], names: dict[str, Any]) -> list[ast.stmt]:
    """Those that name one of the ops or what such a statement has bound, and those that make libraries."""
    found, words = lookup.registrations(names, anywhere=True), {op.partition("::")[2] for op in ops}
    chosen = []
    for statement in found:
        nodes = [node for head in _heads(statement) for node in ast.walk(head)]
        texts = [
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
        ]
        said = {text.partition("(")[0].rpartition("::")[2].partition(".")[0].strip() for text in texts}
        said |= {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}
        if "Library" in said or said & words:
            words |= set() if "Library" in said else _bound_by(statement)
            chosen.append(copy.deepcopy(statement))
    return chosen


class Registrations:
    """Collects the setting "definitions" for one graph."""

    def __init__(self) -> None:
        self._names = state.own_dict(sys.modules.get("__main__"))
        self._ops: list[str] = []
        self._things: list[Any] = []
        self.statements: list[str] = []

    def _write(self, ops: list[str], things: list[Any]) -> list[str]:
        """Sets `statements`, and returns what they call the things."""
        script, names = Objects(False), self._names
        for name in _TAKEN:
            script.definitions.name(name)
        script.is_finishing, script.lines = True, script.top
        chosen = _statements_about(ops, names) if ops else []
        bound = set[str]().union(*map(_bound_by, chosen))
        if any(
            definitions.free_names(part) - bound - names.keys() - vars(builtins).keys() for part in chosen
        ):
            raise CannotWrite("a variable of an enclosing function")
        for name in bound:
            script.globals[id(names), name] = script.definitions.name(name, (id(names), name)), name
        with state.plain_torch():
            called = [script.source(thing) for thing in things]
            for statement in chosen:
                renamed = script.definitions.rename(
                    statement, functools.partial(code_source.resolve, script, names, {})
                )
                code_source.write_definitions(script)
                script.top.append(ast.unparse(renamed))
            code_source.write_definitions(script)
        if (ops and not chosen) or any(
            "load(#" in text or text.endswith(" = None") and text.split()[0] in called for text in script.top
        ):
            raise CannotWrite("a large tensor, or code without a source file")
        self.statements = [*script.definitions.imports, *definitions.in_order(script.top)]
        self._ops, self._things = ops, things
        return called

    def add_op(self, qualified: str) -> bool:
        """Whether the statements now define this op."""
        try:
            self._write([*self._ops, qualified], self._things)
        except CannotWrite:
            return False
        return True

    def add(self, attribute: str) -> bool:
        """The same for a global of the script, which keeps its name."""
        before = self._ops, self._things, self.statements
        try:
            if self._write(self._ops, [*self._things, self._names[attribute]])[-1] == attribute:
                return True
        except CannotWrite:
            pass
        self._ops, self._things, self.statements = before
        return False
