"""A Python file that is edited by ranges, so that all else in it stays as it is, byte for byte."""

import ast
import io
import itertools
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Unfit(Exception):
    """An edit has no place in the file."""


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, (ast.Import, ast.ImportFrom))


def _imports(statement: ast.stmt, module: str) -> bool:
    return isinstance(statement, ast.Import) and any(
        f"{alias.name}.".startswith(f"{module}.") and not alias.asname for alias in statement.names
    )


def first_line(node: Any) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


class SourceFile:
    def __init__(self, path: str) -> None:
        try:
            data = Path(path).read_bytes()
            self._encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
            self.text = data.decode(self._encoding)
            self.tree = ast.parse(data)
        except (OSError, SyntaxError, ValueError) as error:
            raise Unfit(str(error)) from None
        self.lines = io.StringIO(self.text, newline="").readlines()
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]
        self._newline = next(iter(re.findall(r"\r\n|\r|\n", self.text)), "\n")
        self._changes: list[tuple[int, int, str]] = []
        self._needed: list[str] = []  # imports to add
        self._added: list[str] = []  # the lines that follow them

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())

    def start(self, node: Any) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: Any) -> int:
        return self._offset(node.end_lineno, node.end_col_offset)

    def around(self, line: int) -> Iterator[Any]:
        """The statements that hold this line, from the outermost in."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.stmt) and first_line(node) <= line <= (node.end_lineno or 0):
                yield node

    def replace(self, start: int, end: int, text: str) -> None:
        self._changes.append((start, end, text.replace("\n", self._newline)))

    def insert_above(self, line: int, *lines: str) -> None:
        own, at = self.lines[line - 1], self._starts[line - 1]
        indent = own[: len(own) - len(own.lstrip())]
        self.replace(at, at, "".join(f"{indent}{text}\n" for text in lines))

    def _last_import(self) -> ast.stmt | None:
        """Of those that stand together with torch's, or else at the top."""
        body = self.tree.body
        at = next((at for at, statement in enumerate(body) if _imports(statement, "torch")), None)
        at = int(ast.get_docstring(self.tree) is not None) if at is None else at
        count = at + len(list(itertools.takewhile(_is_import, body[at:])))
        return body[count - 1] if count else None

    def need_import(self, module: str) -> None:
        if module not in self._needed and not any(_imports(each, module) for each in self.tree.body):
            self._needed.append(module)

    def add_below_imports(self, *lines: str) -> None:
        self._added += lines

    def edited(self) -> bytes:
        if lines := [*(f"import {module}" for module in self._needed), *self._added]:
            last = self._last_import()
            at = self._starts[(last.end_lineno or 0) if last else first_line(self.tree.body[0]) - 1]
            self._changes.insert(0, (at, at, "".join(line + self._newline for line in lines)))
        pieces, done = [], 0
        for start, end, text in sorted(self._changes, key=lambda change: change[:2]):
            pieces += [self.text[done:start], text]
            done = end
        data = "".join([*pieces, self.text[done:]]).encode(self._encoding, "replace")
        try:
            compile(data, "the edited file", "exec", dont_inherit=True)
        except SyntaxError as error:
            raise Unfit(str(error)) from None
        return data
