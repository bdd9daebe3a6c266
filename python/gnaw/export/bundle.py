"""A StableHLO function with its weights, and saving it in torch_xla's folder layout."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from gnaw import native
from gnaw.case import tensors
from gnaw.errors import GnawError
from gnaw.export import folder, xla
from gnaw.export.lower import Function
from gnaw.native import Json


class ExportWarning(UserWarning):
    """The export is usable, but differs from what was asked for."""


def warn(message: str) -> None:
    warnings.warn(message, ExportWarning, stacklevel=3)


def warn_of_fixed_axes(function: Function, symbols: Sequence[dict[int, str]], names: Sequence[str]) -> None:
    for value, axes, name in zip(function.inputs, symbols, names, strict=False):
        for axis in sorted(axes.keys() - _signature(value)["dynamic_dims"]):
            warn(f"axis {axis} of {name} is fixed at {value['shape'][axis]}: PyTorch traces no other size")


def location(kind: str, position: int = -1, name: str = "") -> Json:
    return {"type_": kind, "position": position, "name": name}


def _signature(value: Json) -> Json:
    dynamic = [axis for axis, symbol in enumerate(value.get("sym", [])) if symbol]
    return {"shape": value["shape"], "dtype": value["dtype"], "dynamic_dims": dynamic}


def _tree_text(tree: Any) -> str | None:
    try:
        return pytree.treespec_dumps(tree)
    except NotImplementedError:  # A container that is registered without a name.
        return None


def _save_tensors(path: Path, named: Mapping[str, torch.Tensor]) -> None:
    path.mkdir()
    for name, tensor in named.items():
        if "/" in name or name in ("", ".", ".."):
            raise GnawError(f"the weight {name!r} needs a name that a file can have")
        native.gnaw_npy_write(path / name, tensors.view(tensor))


class StableHloProgram:
    """Callable like the original model. It runs on XLA, at any sizes that the export allows."""

    def __init__(
        self,
        function: Function,
        sources: Sequence[torch.Tensor | tuple[str, torch.Tensor] | int],
        leaves: Sequence[Any],
        trees: tuple[Any, Any],
    ) -> None:
        """`sources` gives each argument: a constant, a (name, weight) pair, or an index into `leaves`.

        `leaves` are an example call's flattened arguments. `trees` are the input and output pytree specs.
        """
        self._function = function
        self._executable = xla.Executable(function.text)
        self._leaves, (self._input_tree, self._output_tree) = leaves, trees
        self._weights: dict[str, torch.Tensor] = {}
        self._constants: list[torch.Tensor] = []
        self._locations = [self._locate(source) for source in (*sources, *function.constants)]

    def _locate(self, source: torch.Tensor | tuple[str, torch.Tensor] | int) -> Json:
        if isinstance(source, int):
            return location("input_arg", source)
        if isinstance(source, tuple):
            self._weights[source[0]] = source[1]
            return location("parameter", name=source[0])
        self._constants.append(source)
        return location("constant", len(self._constants) - 1)

    def get_stablehlo_text(self) -> str:
        return self._function.text

    def get_stablehlo_bytecode(self) -> bytes:
        return xla.serialize(self._function.text)

    def _arguments(self, leaves: Sequence[Any]) -> list[torch.Tensor]:
        holders = {"input_arg": leaves, "constant": self._constants}
        return [
            self._weights[at["name"]] if at["name"] else holders[at["type_"]][at["position"]]
            for at in self._locations
        ]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            leaves = self._input_tree.flatten_up_to((args, kwargs))
        except ValueError as error:
            raise GnawError(f"the arguments are not arranged as the example's were: {error}") from None
        for position, (given, example) in enumerate(zip(leaves, self._leaves, strict=True)):
            if not isinstance(example, torch.Tensor):
                if isinstance(given, torch.Tensor) or repr(given) != repr(example):
                    raise GnawError(f"input {position} must be {example!r}, as it was for the export")
            elif not isinstance(given, torch.Tensor) or given.dtype != example.dtype:
                raise GnawError(f"input {position} must be a tensor of {example.dtype}")
        return self._function.unflatten(self._executable(self._arguments(leaves)))

    def _meta(self) -> Json:
        whole = self._output_tree.num_leaves == len(self._function.outputs)
        return {
            "name": "forward",
            "stablehlo_version": xla.VERSION,
            "input_signature": [_signature(value) for value in self._function.inputs],
            "output_signature": [_signature(value) for value in self._function.outputs],
            "input_locations": self._locations,
            "unused_inputs": [
                [location("input_arg", position), _signature({"shape": [], "dtype": str(type(leaf))})]
                for position, leaf in enumerate(self._leaves)
                if not isinstance(leaf, torch.Tensor)
            ],
            "input_pytree_spec": _tree_text(self._input_tree),
            "output_pytree_spec": _tree_text(self._output_tree) if whole else None,
        }

    def _write(self, path: Path) -> None:
        (functions := path / "functions").mkdir()
        (functions / "forward.mlir").write_text(self._function.text, "ascii")
        (functions / "forward.meta").write_text(json.dumps(self._meta()), "ascii")
        if xla.is_installed():
            (functions / "forward.bytecode").write_bytes(self.get_stablehlo_bytecode())
        else:
            warn(f"forward.mlir is written, but forward.bytecode needs jaxlib; {xla.HOW_TO_INSTALL}")
        _save_tensors(path / "data", self._weights)
        _save_tensors(path / "constants", {str(i): tensor for i, tensor in enumerate(self._constants)})

    def save(self, path: str | os.PathLike[str]) -> None:
        """`path` is a new or empty folder, or an earlier export, which is replaced."""
        with folder.replacing(path) as staged:
            self._write(staged)


def save_with_example(program: StableHloProgram, path: str, expected: Sequence[torch.Tensor]) -> None:
    """Adds the tensors of the example call, and what it should return."""
    with folder.replacing(path) as staged:
        program._write(staged)
        for name, example in (("inputs", program._leaves), ("expected", expected)):
            _save_tensors(staged / name, {f"{i}.npy": tensor for i, tensor in enumerate(example)})
