"""Running a dumped script, which may come from another machine and another torch."""

import ast
import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gnaw.dumps import devices
from gnaw.errors import GnawError

# Environment variables that only suit the machine that dumped the script: paths, logs, the minifier.
_LOCAL_VARIABLES = re.compile(
    r"^_|(DIR|PATH|HOME)(_|$)|(^|_)(LOGS?|TRACE|DEBUG|REPRO|MINIFIER)(_|$)|DISABLE$|VISIBLE_DEVICES$"
)
_FENCE = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t>]*(```|~~~)", re.MULTILINE)
_SETTING = re.compile(r"(torch\.[\w.]*config\.[\w.]+) = ")


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    """Reports any exception in the block as an error in the script, at `place`."""
    try:
        yield
    except GnawError:
        raise
    except (Exception, SystemExit) as error:
        reason = str(error).strip().split("\n\n")[0]
        raise GnawError(f"{place}: {type(error).__name__}: {reason}") from None


def _parse(path: Path) -> ast.Module:
    """A script that was copied from a bug report may still be inside its Markdown, with prose around it."""
    text = path.read_bytes()
    with blaming("it is not valid Python"):
        try:
            return ast.parse(text, path)
        except SyntaxError:
            if not (fence := _FENCE.search(text)):
                raise
    line = text.count(b"\n", 0, fence.start()) + 1
    raise GnawError(
        f"line {line} is a Markdown fence ({fence[1].decode()}): delete the fences and the text around them"
    )


class Script:
    def __init__(self, path: str, device: str | None = None) -> None:
        self.path = Path(path).resolve()
        self.notes: list[str] = []
        self.globals: dict[str, Any] = vars(sys.modules["__main__"])  # where Dynamo's guards look
        self.globals["__file__"] = str(self.path)
        tree = _parse(self.path)
        self._mover = devices.Mover(device)
        self._statements = [self._move(statement) for statement in tree.body]
        sys.path.insert(0, str(self.path.parent))
        sys.argv = [str(self.path)]

    def _move(self, statement: ast.stmt) -> ast.stmt:
        """Rewrites devices, except in assignments to config or os.environ, where "cuda" is not a device."""
        if isinstance(statement, ast.Assign) and re.match(r"os\.environ|torch\.", ast.unparse(statement)):
            return statement
        return ast.fix_missing_locations(self._mover.visit(statement))

    def require_gpus(self, count: int) -> None:
        device = self._mover.device or f"cuda:{self._mover.last_gpu}"
        if self._mover.last_gpu >= 0 and device.startswith("cuda") and int(device[5:] or 0) >= count:
            sees = f"only {count} GPU{'s' * (count > 1)}" if count else "no GPU"
            other = "cuda:0" if count else "cpu"
            raise GnawError(f"it runs on {device}, but torch sees {sees} here: run it with --device {other}")

    def set_environment(self) -> None:
        """Runs the statements before the first import of torch, which set environment variables."""
        before = dict(os.environ)
        while self._statements and not re.search(
            r"\b(import|from) torch\b", ast.unparse(self._statements[0])
        ):
            self._run(self._statements.pop(0))
        for name in filter(_LOCAL_VARIABLES.search, list(os.environ)):
            del os.environ[name]
            if name in before and "REPRO" not in name:
                os.environ[name] = before[name]

    def run(self) -> None:
        for statement in self._statements:
            self._run(statement)

    def _run(self, statement: ast.stmt) -> None:
        with blaming(f"line {statement.lineno} fails"):
            try:
                exec(compile(ast.Module([statement], []), self.path, "exec"), self.globals)
            except AttributeError:
                if not (setting := _SETTING.match(ast.unparse(statement))):
                    raise
                self.notes.append(
                    f"{self.path.name} sets {setting[1]}, which this torch lacks; going on without it"
                )

    def find(self, written: str | None, name: str) -> Path | None:
        """Looks in the folder that the script names, then beside the script, in case both were moved."""
        folders = [Path(written or self.path.parent), self.path.parent / "checkpoints", self.path.parent]
        return next((folder / name for folder in folders if os.path.exists(folder / name)), None)

    def own_imports(self) -> list[str]:
        """The modules that it imports besides torch and Python's own: those of custom ops."""
        nodes = [node for node in self._statements if isinstance(node, (ast.Import, ast.ImportFrom))]
        names = [
            node.module or "" if isinstance(node, ast.ImportFrom) else alias.name
            for node in nodes
            for alias in node.names
        ]
        foreign = {"torch", "triton", *sys.stdlib_module_names}
        return sorted({name for name in names if name.partition(".")[0] not in foreign})
