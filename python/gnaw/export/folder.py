"""Writing an export folder so that a failure never leaves one that looks complete."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gnaw.errors import CANNOT, GnawError

# The subfolders of an export. Readers look for "functions", so it is removed first and added last.
_PARTS = ("data", "constants", "inputs", "expected", "functions")


def _is_replaceable(path: Path) -> bool:
    names = set(os.listdir(path))
    return not names or (names <= set(_PARTS) and (path / "functions" / "forward.meta").is_file())


@contextlib.contextmanager
def replacing(destination: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a folder whose contents go to the destination: a new or empty folder, or an earlier export."""
    path = Path(destination)
    try:
        if (is_old := os.path.lexists(path)) and not (path.is_dir() and _is_replaceable(path)):
            raise GnawError(f"{path} is in the way: name a new or empty folder, or that of an earlier export")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gnaw-", dir=path if is_old else path.parent) as scratch:
            (staged := Path(scratch, "export")).mkdir()
            yield staged
            if not is_old:
                staged.rename(path)
                return
            for part in reversed(_PARTS):
                if (path / part).exists():
                    shutil.move(path / part, scratch)
            for part in _PARTS:
                if (staged / part).exists():
                    (staged / part).rename(path / part)
    except OSError as error:
        raise GnawError(f"cannot write {path}: {error.strerror}", CANNOT) from None
