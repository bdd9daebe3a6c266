"""The inputs that a dumped script's load_args describes."""

import itertools
import re
import zipfile
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

from gnaw.dumps.script import Script, blaming
from gnaw.errors import GnawError
from gnaw.internals import minifier

LoadArgs = Callable[[Any], None]


class Storages:
    """Replaces PyTorch's storage reader, which invents missing tensors and aliases those with equal bytes."""

    def __init__(self, script: Script, save_dir: str | None) -> None:
        self._script, self._save_dir = script, save_dir
        self._missing: list[str] = []
        self._n_loaded = self._n_made_up = 0

    def __call__(
        self, name: str | None, size: int, *, device: Any = "cpu", dtype_hint: torch.dtype = torch.float32
    ) -> torch.UntypedStorage:
        path = name and self._script.find(self._save_dir, f"storages/{name}")
        if not path:
            self._missing += [name] if name else []
            self._n_made_up += 1
            return minifier.random_tensor(size // dtype_hint.itemsize, dtype_hint, device).untyped_storage()
        with blaming(f"cannot read the tensor {path}"), zipfile.ZipFile(path) as archive:
            intact = archive.testzip() is None
            storage = torch.load(path, "cpu", weights_only=True, mmap=True).untyped()
        if not intact or storage.nbytes() != size:
            raise GnawError(f"the tensor {path} is corrupt: its size or checksum is wrong")
        self._n_loaded += 1
        return storage.to(device=torch.device(device))

    def account(self) -> None:
        if self._missing and self._n_loaded:
            raise GnawError(f"the tensor storages/{self._missing[0]} is missing, though its others are there")
        if self._n_made_up:
            name = self._script.path.name
            why = (
                f"the tensors of {name} are not in {self._save_dir} or beside it"
                if self._missing
                else f"{name} brings no data for {self._n_made_up} of its inputs"
            )
            self._script.notes.append(f"{why}: using random values, and zeros for integers")


def load(script: Script, load_args: LoadArgs, save_dir: str | None) -> list[Any]:
    storages = Storages(script, save_dir)
    with blaming("its load_args fails"):
        inputs = minifier.read_inputs(load_args, storages)
    storages.account()
    return inputs


def _shapes(load_args: LoadArgs) -> list[tuple[int, ...]]:
    reader = mock.Mock(["storage", "tensor", "symint", "const", "unsupported", "generator", "opaque"])
    load_args(reader)
    return [call.args[1] for call in reader.tensor.call_args_list]


def symbolic_axes(script: Script, load_args: LoadArgs, inputs: list[Any]) -> list[list[int]]:
    """For each input, the axes that were symbolic."""
    symbols = {name: size for name, size in script.globals.items() if re.fullmatch(r"s\d+", name)}
    if symbols:
        with mock.patch.dict(script.globals, {name: 8 * size + 8 for name, size in symbols.items()}):
            others = iter(_shapes(load_args))
        pairs = [
            zip(given.shape, next(others), strict=True) if torch.is_tensor(given) else () for given in inputs
        ]
        return [[axis for axis, (size, other) in enumerate(sizes) if size != other] for sizes in pairs]
    # Other scripts give only the example's shapes, and the value of each symbol as an input of its own.
    numbers = {given for given in inputs if isinstance(given, int) and given > 1}
    numbers |= {a * b for a, b in itertools.combinations(numbers, 2)}
    shapes = [given.shape if torch.is_tensor(given) else () for given in inputs]
    return [[axis for axis, size in enumerate(shape) if size in numbers] for shape in shapes]
