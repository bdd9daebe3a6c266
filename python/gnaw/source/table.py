"""Python source as the table of nodes that src/source/table.h describes."""

import ast
import itertools
import re
from collections.abc import Iterator
from typing import Any

from gnaw.native import Json

_KINDS: dict[Any, str] = {
    (ast.FunctionDef, ast.AsyncFunctionDef): "function",
    ast.ClassDef: "class",
    (ast.Import, ast.ImportFrom): "import",
    ast.Global: "global",
    ast.Nonlocal: "nonlocal",
    ast.Assign: "assignment",
    ast.Return: "return",
    ast.Assert: "assert",
    ast.stmt: "statement",
    ast.Lambda: "lambda",
    ast.Name: "name",
    ast.Call: "call",
    ast.Tuple: "tuple",
    ast.Attribute: "attribute",
    ast.Constant: "constant",
    ast.expr: "expression",
    ast.arg: "parameter",
    ast.AST: "other",
}


class _Normaliser(ast.NodeTransformer):
    """Drops docstrings and needless `pass`, and gives each import and `global` a statement of its own."""

    def generic_visit(self, node: Any) -> Any:
        had_body = isinstance(getattr(node, "body", None), list) and not isinstance(node, ast.Module)
        had_finally = bool(getattr(node, "finalbody", None))
        super().generic_visit(node)
        if had_body and not node.body:
            node.body = [ast.Pass()]
        if had_finally and not node.finalbody and not node.handlers:
            return node.body
        return node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_Expr(self, node: ast.Expr) -> Any:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Import(self, node: Any) -> Any:
        return [type(node)(**vars(node) | {"names": [name]}) for name in node.names]

    visit_ImportFrom = visit_Global = visit_Nonlocal = visit_Import


def normalise(text: str) -> str:
    """With one statement on each line, no comments, and blank lines only where a person would put them."""
    tree = _Normaliser().visit(ast.parse(text))
    blocks = [
        re.sub(r"(?m)(^ *class .*:|\)\:)\n\n", r"\1\n", ast.unparse(statement)) for statement in tree.body
    ]
    gaps = ["\n\n" if "\n" in a or "\n" in b else "\n" for a, b in itertools.pairwise(blocks)]
    return "".join(block + gap for block, gap in zip(blocks, [*gaps, "\n"], strict=False))


def _name_of(node: Any) -> str | None:
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return node.names[0].asname or node.names[0].name.partition(".")[0]
    if isinstance(node, (ast.Global, ast.Nonlocal)):
        return node.names[0]
    found = (getattr(node, key, None) for key in ("id", "name", "arg", "attr"))
    return next((name for name in found if isinstance(name, str)), None)


def _children(node: Any) -> Iterator[tuple[str, Any, Any]]:
    """The role of each, the child, and the node that it ends with."""
    if isinstance(node, ast.Dict):
        for key, held in zip(node.keys, node.values, strict=True):
            yield from (
                [
                    (
                        "items",
                        ast.keyword(value=held, **{k: getattr(key, k) for k in ("lineno", "col_offset")}),
                        held,
                    )
                ]
                if key
                else []
            )
        return
    for role, held in ast.iter_fields(node):
        for child in held if isinstance(held, list) else [held]:
            if isinstance(child, ast.arguments):
                positional = [*child.posonlyargs, *child.args]
                defaults = [
                    *[None] * (len(positional) - len(child.defaults)),
                    *child.defaults,
                    *child.kw_defaults,
                ]
                for parameter, default in zip([*positional, *child.kwonlyargs], defaults, strict=True):
                    parameter.annotation = default or parameter.annotation  # so that it counts as a child
                    yield "parameters", parameter, default or parameter
                yield from (("rest", rest, rest) for rest in (child.vararg, child.kwarg) if rest)
            elif isinstance(child, (ast.withitem, ast.comprehension, ast.match_case)):
                yield from _children(child)
            elif hasattr(child, "lineno") and not isinstance(child, ast.alias):
                yield role, child, child


def describe(text: str) -> Json:
    """The normalised text, and a row for each node: its kind, role, parent, start, end, name, and whether it
    binds that name. Positions are in bytes."""
    text = normalise(text)
    starts = [0, 0, *itertools.accumulate(map(len, text.encode().splitlines(True)))]
    rows: list[list[Any]] = [["other", "", -1, 0, starts[-1], None, False]]

    def add(node: Any, parent: int, is_in_string: bool) -> None:
        for role, child, last in sorted(
            _children(node), key=lambda found: (found[1].lineno, found[1].col_offset)
        ):
            kind = next(name for kinds, name in _KINDS.items() if isinstance(child, kinds))
            line = min(part.lineno for part in (child, *getattr(child, "decorator_list", ())))
            start, end = starts[line] + child.col_offset, starts[last.end_lineno] + last.end_col_offset
            if is_in_string and kind != "name":  # before Python 3.12, positions in an f-string are unreliable
                add(child, parent, True)
                continue
            binds = kind in ("function", "class", "import", "parameter") or isinstance(
                child, ast.ExceptHandler
            )
            binds |= kind == "name" and not isinstance(child.ctx, ast.Load)
            where = (
                ["text", parent, rows[parent][3], rows[parent][3]]
                if is_in_string
                else [role, parent, start, end]
            )
            rows.append([kind, *where, _name_of(child), binds])
            add(child, len(rows) - 1, isinstance(child, ast.JoinedStr))

    add(ast.parse(text), 0, False)
    return {"text": text, "nodes": rows}
