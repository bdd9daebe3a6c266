"""What src/fix/draft.c asks for. "copies" maps the real path of each edited file to that of its copy."""

import difflib
import io
import os
from pathlib import Path
from typing import Any

from gnaw.fix.edits import KINDS
from gnaw.fix.source_file import SourceFile, Unfit


def edit(request: dict[str, Any]) -> dict[str, Any]:
    """Makes the "edits", and puts the new copies in "folder". One that is "optional" may be unfit."""
    copies, done = dict(request["copies"]), []
    files: dict[str, SourceFile] = {}
    try:
        for each in request["edits"]:
            path = os.path.realpath(each["file"])
            try:
                file = files.get(path) or SourceFile(copies.get(path, path))
                done.append(KINDS[each["kind"]](file, each))
                files[path] = file
            except Unfit:
                if not each.get("optional"):
                    raise
        for number, (path, file) in enumerate(files.items()):
            copies[path] = os.path.join(request["folder"], f"{number}.py")
            Path(copies[path]).write_bytes(file.edited())
    except Unfit as why:
        return {"unfit": str(why)}
    return {"copies": copies, "what": ", and ".join(done)}


def _lines(path: str) -> list[bytes]:
    return io.BytesIO(Path(path).read_bytes()).readlines()


def _quote(name: str) -> bytes:
    """As GNU patch reads a name that has spaces or other odd characters."""
    plain = os.fsencode(name)
    escaped = b"".join(b"\\%03o" % byte if byte < 32 or byte in b'"\\' else bytes([byte]) for byte in plain)
    return b'"%s"' % escaped if b" " in plain or escaped != plain else plain


def write_patch(request: dict[str, Any]) -> dict[str, Any]:
    """Writes it at "path". Gives the "folder" that it applies in: the working directory, or one above it."""
    folder = os.path.commonpath([os.getcwd(), *request["copies"]])
    with open(request["path"], "wb") as patch:
        for path, copy in request["copies"].items():
            old, new = (_quote(f"{side}/{os.path.relpath(path, folder)}") for side in "ab")
            for line in difflib.diff_bytes(difflib.unified_diff, _lines(path), _lines(copy), old, new):
                patch.write(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return {"folder": os.path.relpath(folder)}
