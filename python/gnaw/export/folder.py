"""Writing an export folder so that a failure never leaves one that looks complete."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gnaw import native
from gnaw.errors import CANNOT, GnawError

_PART = re.compile(r"data|constants|inputs|expected|functions|kept\.\d+|\.gnaw-\w+")


def _is_replaceable(path: Path) -> bool:
    names = os.listdir(path)
    is_export = any((path / "functions" / name).is_file() for name in ("forward.meta", ".gnaw-files"))
    return not names or (is_export and all(map(_PART.fullmatch, names)))


@contextlib.contextmanager
def replacing(destination: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a folder whose contents go to the destination: a new or empty folder, or an earlier export."""
    path = Path(destination)
    try:
        if (is_old := os.path.lexists(path)) and not (path.is_dir() and _is_replaceable(path)):
            raise GnawError(f"{path} is in the way: name a new or empty folder, or that of an earlier export")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gnaw-", dir=path if is_old else path.parent) as staged:
            yield Path(staged)
            native.gnaw_export_publish(staged, path)
    except OSError as error:
        raise GnawError(f"cannot write {path}: {error.strerror}", CANNOT) from None
