"""What an export is made of, and the folder in which torch_xla keeps that."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch

from gnaw import mlir, native
from gnaw.case import tensors
from gnaw.errors import GnawError
from gnaw.native import Json


@dataclass
class Parts:
    meta: Json
    text: str | None
    bytecode: bytes | None = None
    # torch_xla refuses a forward.meta with a key that it does not know, so this has a file of its own.
    state: Json | None = None
    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    constants: dict[str, torch.Tensor] = field(default_factory=dict)


def save_tensors(path: Path, named: Mapping[str, torch.Tensor]) -> None:
    path.mkdir()
    for name, tensor in named.items():
        if "/" in name or name in ("", ".", ".."):
            raise GnawError(f"the weight {name!r} needs a name that a file can have")
        native.gnaw_npy_write(path / name, tensors.view(tensor))


def write(parts: Parts, path: Path) -> None:
    (functions := path / "functions").mkdir()
    (functions / "forward.meta").write_text(json.dumps(parts.meta), "ascii")
    if parts.state:
        (functions / "forward.state").write_text(json.dumps(parts.state), "ascii")
    if parts.text:
        (functions / "forward.mlir").write_text(parts.text, "utf-8")
    if parts.bytecode:
        (functions / "forward.bytecode").write_bytes(parts.bytecode)
    save_tensors(path / "data", parts.weights)
    save_tensors(path / "constants", parts.constants)


def _load_tensor(path: Path, dtype: str) -> torch.Tensor:
    """NumPy lacks some of torch's dtypes, so the bytes are read as the signature says."""
    import numpy

    array = numpy.load(path, allow_pickle=False)
    if not array.size:
        return torch.empty(array.shape, dtype=getattr(torch, dtype))
    return torch.frombuffer(bytearray(array.tobytes()), dtype=getattr(torch, dtype)).view(array.shape)


def _read(path: Path) -> Parts:
    def content(suffix: str) -> bytes | None:
        file = path / "functions" / f"forward.{suffix}"
        return file.read_bytes() if file.exists() else None

    text, state = content("mlir"), content("state")
    meta = json.loads((path / "functions/forward.meta").read_bytes())
    parts = Parts(
        meta,
        text.decode("utf-8-sig") if text else None,
        content("bytecode"),
        json.loads(state) if state else None,
    )
    if not (parts.text or parts.bytecode):
        raise GnawError(f"{path}/functions has neither forward.bytecode nor forward.mlir")
    for at, signature in zip(meta["input_locations"], meta["input_signature"], strict=True):
        if at["type_"] == "constant":
            parts.constants[str(at["position"])] = _load_tensor(
                path / "constants" / str(at["position"]), signature["dtype"]
            )
        elif at["type_"] == "parameter" and (file := path / "data" / os.path.basename(at["name"])).exists():
            parts.weights[at["name"]] = _load_tensor(file, signature["dtype"])
    return parts


def read(path: str | os.PathLike[str]) -> Parts:
    """Weights that were not saved are absent."""
    mlir.require()
    try:
        return _read(Path(path))
    except OSError as error:
        raise GnawError(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError, EOFError) as error:
        raise GnawError(f"{path} is a damaged export: {type(error).__name__}: {error}") from None
