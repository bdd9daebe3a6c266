"""Files on their way to a node and back, since nodes share no file system."""

import contextlib
import io
import modulefinder
import tarfile
from pathlib import Path


def pack(paths: dict[str, Path], most_bytes: float = float("inf")) -> bytes:
    """Each file or folder goes under its key."""
    buffer = io.BytesIO()

    def weigh(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if buffer.tell() + member.size > most_bytes:
            raise OSError(f"its files pass the limit of {most_bytes / 2**30:.0f} GiB")
        return member

    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as bundle:
        for name, path in paths.items():
            bundle.add(path, name, filter=weigh)
    return buffer.getvalue()


def unpack(data: bytes, folder: str) -> None:
    with tarfile.open(fileobj=io.BytesIO(data)) as bundle:
        bundle.extractall(folder, filter="data")


def files_of(path: Path, is_program: bool) -> list[Path]:
    """An input, the modules beside it that it imports, and the tensors of a dumped script."""
    if path.suffix.lower() != ".py":
        return [path]
    finder = modulefinder.ModuleFinder([str(path.parent)])
    with contextlib.suppress(SyntaxError, ValueError, ImportError):  # its reduction will say what is wrong
        finder.run_script(str(path))
    modules = [Path(file) for module in finder.modules.values() if (file := vars(module)["__file__"])]
    data = [] if is_program else map(path.with_name, ("checkpoints", "storages", "exported_program.pt2"))
    return sorted({path, *modules, *filter(Path.exists, data)})
