"""Making a Python read edited copies in place of some source files, which stay as they are.

GNAW_OVERLAY is a JSON file that maps the real path of each to that of its copy.
"""

import importlib.machinery
import importlib.util
import io
import json
import linecache
import os
import sys
from pathlib import Path
from typing import Any

_copies: dict[str, str] = json.loads(Path(os.environ["GNAW_OVERLAY"]).read_bytes())


def _read(path: str) -> bytes:
    source = Path(_copies[os.path.realpath(path)]).read_bytes()
    # With no time of change, linecache never reads the file again.
    linecache.cache[path] = (len(source), None, importlib.util.decode_source(source).splitlines(True), path)
    return source


def _compile(path: str) -> Any:
    return compile(_read(path), path, "exec", dont_inherit=True)


def run_script() -> None:
    del sys.argv[0]
    names, path = vars(sys.modules["__main__"]), os.path.abspath(sys.argv[0])
    if sys.path[:1] == [""]:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    names["__file__"] = path
    exec(_compile(path), names)


def install() -> None:
    if os.path.realpath(sys.argv[0]) in _copies:
        # Python reads a script with no hook on the way.
        python = sys.orig_argv[: -len(sys.argv)]
        start = "__import__('gnaw.fix.overlay').fix.overlay.run_script()"
        os.execv(sys.executable, [*python, "-c", start, *sys.argv])
    loader = importlib.machinery.SourceFileLoader
    get_code, open_code = loader.get_code, io.open_code

    def get_edited_code(own: Any, name: str) -> Any:
        return _compile(own.path) if os.path.realpath(own.path) in _copies else get_code(own, name)

    def open_edited_code(path: str) -> Any:
        return io.BytesIO(_read(path)) if os.path.realpath(path) in _copies else open_code(path)

    loader.get_code = get_edited_code  # type: ignore[method-assign,assignment]
    io.open_code = open_edited_code  # for runpy
    # pytest reads the files whose assertions it rewrites.
    os.environ["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} --assert=plain"
