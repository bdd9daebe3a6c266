"""StableHLO's text and bytecode, an exported folder, or HLO's text, as a case."""

import importlib.metadata
import json
import platform
import re
from pathlib import Path
from typing import Any

from gnaw import mlir
from gnaw.errors import GnawError
from gnaw.native import Json


def versions(_: Any) -> Json:
    mlir.require()
    return {"python": platform.python_version(), "jaxlib": importlib.metadata.version("jaxlib")}


def _from_hlo(text: str) -> bytes:
    from jaxlib import _hlo, _jax

    try:
        return _jax.mlir.hlo_to_stablehlo(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
    except RuntimeError as error:
        raise GnawError(f"it is not HLO that jaxlib can read: {str(error)[:2000]}") from None


def _parse(content: bytes) -> Any:
    if content.startswith(mlir.BYTECODE_START):
        return mlir.parse(content, "it is not bytecode that jaxlib can read")
    text = content.decode("utf-8-sig", errors="replace")
    is_hlo = re.search(r"^\s*(HloModule|ENTRY) ", text, re.MULTILINE)
    return mlir.parse(_from_hlo(text) if is_hlo else text, "it is not valid StableHLO")


def _files_of(folder: Path) -> list[tuple[Path, Json]]:
    """For each argument, the file that may hold it, and its signature."""
    meta = json.loads((folder / "functions/forward.meta").read_bytes())
    return [
        (
            folder
            / {"parameter": f"data/{Path(at['name']).name}", "constant": f"constants/{at['position']}"}.get(
                at["type_"], f"inputs/{at['position']}.npy"
            ),
            signature,
        )
        for at, signature in zip(meta["input_locations"], meta["input_signature"], strict=True)
    ]


def _load_inputs(folder: Path, inputs: list[Json], store: str) -> None:
    import numpy

    from gnaw.modules import arrays

    for node, (file, signature) in zip(inputs, _files_of(folder), strict=True):
        value = node["value"] = node["value"] | {"shape": signature["shape"]}
        if file.exists():
            array = numpy.load(file, allow_pickle=False)
            if list(array.shape) != value["shape"] or array.itemsize != numpy.dtype(value["dtype"]).itemsize:
                raise GnawError(f"{file} does not hold a {value['dtype']}{value['shape']}")
            value["data"] = arrays.put(array.view(value["dtype"]), store)


def _read(path: Path, store: str) -> Json:
    from gnaw.modules import arrays, to_case

    files = (
        [path / "functions" / name for name in ("forward.mlir", "forward.bytecode")]
        if path.is_dir()
        else [path]
    )
    module = _parse(next(filter(Path.exists, files), files[0]).read_bytes())
    case, notes = to_case.convert(module), []
    inputs = case["graph"]["inputs"]
    for position, node in enumerate(inputs):
        if "dtype" not in node["value"]:
            raise GnawError(
                f"argument {position} is a {node['value']['type']}, and gnaw can make up only plain tensors"
            )
    if path.is_dir():
        _load_inputs(path, inputs, store)
    for node in (lacking := [node for node in inputs if "data" not in node["value"]]):
        node["value"] = arrays.made_up(node["value"])
    if lacking:
        notes.append(
            "for inputs without data, gnaw uses seeded random values, and ones for integers and masks"
        )
    if not path.is_dir() and any("sym" in node["value"] for node in inputs):
        notes.append(f"where the module has to run, each symbolic size of an input is {to_case.EXAMPLE_SIZE}")
    if dropped := set(
        re.findall(r"\b(?!jax\.)(\w+\.\w+) = ", str(dict(mlir.main_of(module).attributes).get("arg_attrs")))
    ):
        notes.append(f"gnaw leaves out these attributes of the arguments: {', '.join(sorted(dropped))}")
    return {"case": case, "notes": notes}


def read(request: Json) -> Json:
    """Reads the file or folder request["script"], and puts its tensors in request["store"]."""
    mlir.require()
    try:
        return _read(Path(request["script"]), request["store"])
    except OSError as error:
        raise GnawError(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, EOFError) as error:
        raise GnawError(f"{request['script']} is damaged: {type(error).__name__}: {error}") from None
