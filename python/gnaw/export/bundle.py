"""A StableHLO function with its weights, which can be called, saved and loaded."""

import collections
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch.utils import _pytree as pytree

from gnaw import mlir
from gnaw.errors import GnawError
from gnaw.export import folder, parts, xla
from gnaw.export.lower import Function
from gnaw.native import Json

RANDOM_STATE = "gnaw.random_state"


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


@dataclass
class StableHLOExportOptions:
    """torch_xla's, with the same defaults. docs/stablehlo.md says which have no effect."""

    include_human_readable_text: bool = True
    override_tracing_arguments: tuple[Any, ...] | None = None
    override_tracing_kwargs: Mapping[str, Any] | None = None
    save_weights: bool = True
    inline_all_constant: bool = True
    export_weights: bool = True
    custom_ops_allowed_in_graph: set[str] = field(default_factory=set)
    export_node_metadata: bool = False


Source: TypeAlias = torch.Tensor | tuple[str, torch.Tensor] | int


def _describe(
    function: Function, sources: Sequence[Source], leaves: Sequence[Any], trees: tuple[Any, Any], seed: int
) -> parts.Parts:
    whole = parts.Parts({}, function.text)
    sources = [
        *sources,
        *function.constants,
        *[(RANDOM_STATE, torch.tensor(seed, device="cpu"))] * function.draws,
    ]
    updated = [*function.traced.updated, *[len(sources) - 1] * function.draws]
    locations = {}
    for position, source in enumerate(sources):
        # The model goes on updating its own tensors.
        own = (lambda tensor: tensor.detach().clone()) if position in updated else (lambda tensor: tensor)
        if isinstance(source, int):
            locations[position] = location("input_arg", source)
        elif position in function.inlined:
            continue
        elif isinstance(source, tuple):
            whole.weights[source[0]], locations[position] = (
                own(source[1]),
                location("parameter", name=source[0]),
            )
        else:
            locations[position] = location("constant", len(whole.constants))
            whole.constants[str(len(whole.constants))] = own(source)
    n_results = len(function.outputs) - len(updated)
    whole.meta = {
        "name": "forward",
        "stablehlo_version": xla.VERSION,
        "input_signature": [_signature(function.inputs[position]) for position in locations],
        "output_signature": [_signature(value) for value in function.outputs],
        "input_locations": list(locations.values()),
        "unused_inputs": [
            [location("input_arg", position), _signature({"shape": [], "dtype": str(type(leaf))})]
            for position, leaf in enumerate(leaves)
            if not isinstance(leaf, torch.Tensor)
        ],
        "input_pytree_spec": _tree_text(trees[0]),
        "output_pytree_spec": _tree_text(trees[1]) if trees[1].num_leaves == len(function.outputs) else None,
    }
    if updated:
        whole.state = {
            "updates": [{"output": n_results + i, "location": locations[at]} for i, at in enumerate(updated)],
            "result_pytree_spec": _tree_text(trees[1]) if trees[1].num_leaves == n_results else None,
        }
    return whole


def _rebuilder(text: str | None) -> Callable[[list[torch.Tensor]], Any]:
    return pytree.treespec_loads(text).unflatten if text else list


class StableHloProgram:
    """Callable like the original model. It runs on XLA, at any sizes that the export allows, and keeps the
    model's state from call to call."""

    def __init__(
        self,
        function: Function,
        sources: Sequence[Source],
        leaves: Sequence[Any],
        trees: tuple[Any, Any],
        seed: int = 0,
    ) -> None:
        """`sources` gives each argument: a constant, a (name, weight) pair, or an index into `leaves`.

        `leaves` are an example call's flattened arguments. `trees` are the input and output pytree specs.
        """
        self._begin(_describe(function, sources, leaves, trees, seed), function.unflatten, trees[0])
        self._leaves: Sequence[Any] = leaves

    def _begin(
        self, whole: parts.Parts, rebuild: Callable[[list[torch.Tensor]], Any], input_tree: Any
    ) -> None:
        self._parts, self._rebuild, self._input_tree = whole, rebuild, input_tree
        self._leaves = ()
        self._executable = xla.Executable(whole.bytecode or whole.text or "")

    @classmethod
    def load(cls, directory_path: str | os.PathLike[str]) -> "StableHloProgram":
        """Reads a folder that gnaw or torch_xla has saved."""
        whole, program = parts.read(directory_path), cls.__new__(cls)
        results = whole.state["result_pytree_spec"] if whole.state else whole.meta.get("output_pytree_spec")
        inputs = whole.meta.get("input_pytree_spec")
        program._begin(whole, _rebuilder(results), inputs and pytree.treespec_loads(inputs))
        return program

    def _verify_method(self, name: str | None) -> None:
        if name not in (None, "forward"):
            raise GnawError(f"the export has only the method 'forward', not {name!r}")

    def get_stablehlo_text(self, method_name: str | None = None) -> str:
        self._verify_method(method_name)
        return self._parts.text or mlir.parse(self.get_stablehlo_bytecode()).operation.get_asm(
            enable_debug_info=True
        )

    def get_stablehlo_bytecode(self, method_name: str | None = None) -> bytes:
        self._verify_method(method_name)
        return self._parts.bytecode or xla.serialize(self.get_stablehlo_text())

    def state_dict(self) -> dict[str, torch.Tensor]:
        """The weights and buffers as they are now. Assigning to an item changes what later calls use."""
        return self._parts.weights

    def _place_of(self, at: Json, leaves: list[Any]) -> tuple[Any, Any]:
        """What holds an argument, and its key there."""
        if at["type_"] == "input_arg":
            return leaves, at["position"]
        if at["type_"] == "constant":
            return self._parts.constants, str(at["position"])
        if at["name"] not in self._parts.weights:
            raise GnawError(f"the weight {at['name']} was not saved: assign it to state_dict() first")
        return self._parts.weights, at["name"]

    def _flatten(self, args: tuple[Any, ...], kwargs: Json) -> list[Any]:
        try:
            return (
                self._input_tree.flatten_up_to((args, kwargs))
                if self._input_tree
                else pytree.tree_leaves(args)
            )
        except ValueError as error:
            # torch_xla takes even keyword arguments by position.
            if not kwargs and len(leaves := pytree.tree_leaves(args)) == self._input_tree.num_leaves:
                return leaves
            raise GnawError(f"the arguments are not arranged as the example's were: {error}") from None

    def _verify(self, leaves: list[Any]) -> None:
        for position, (given, example) in enumerate(zip(leaves, self._leaves, strict=False)):
            if not isinstance(example, torch.Tensor) and (
                isinstance(given, torch.Tensor) or repr(given) != repr(example)
            ):
                raise GnawError(f"input {position} must be {example!r}, as it was for the export")
        meta = self._parts.meta
        for at, signature in zip(meta["input_locations"], meta["input_signature"], strict=True):
            dtype, position = getattr(torch, signature["dtype"]), at["position"]
            if at["type_"] == "input_arg" and (
                position >= len(leaves) or getattr(leaves[position], "dtype", None) != dtype
            ):
                raise GnawError(f"input {position} must be a tensor of {dtype}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._verify(leaves := self._flatten(args, kwargs))
        places = [self._place_of(at, leaves) for at in self._parts.meta["input_locations"]]
        arguments = [holder[key] for holder, key in places]
        updates = self._parts.state["updates"] if self._parts.state else []
        targets = [self._place_of(update["location"], leaves) for update in updates]
        refuse_shared_updates([holder[key] for holder, key in targets], arguments)
        outputs = self._executable(arguments)
        for (holder, key), update in zip(targets, updates, strict=True):
            if holder is leaves:
                holder[key].detach().copy_(outputs[update["output"]])
            else:
                holder[key] = outputs[update["output"]].clone()
        return self._rebuild(outputs[: len(outputs) - len(updates)])

    def evaluate(self, method_name: str, args: Sequence[Any]) -> Any:
        self._verify_method(method_name)
        return self(*args)

    def _write(self, path: Path, options: StableHLOExportOptions) -> None:
        has_bytecode = mlir.is_installed()
        if not has_bytecode:
            warn(f"forward.mlir is written, but forward.bytecode needs jaxlib; {mlir.HOW_TO_INSTALL}")
        written = replace(
            self._parts,
            text=self.get_stablehlo_text()
            if options.include_human_readable_text or not has_bytecode
            else None,
            bytecode=self.get_stablehlo_bytecode() if has_bytecode else None,
            weights=self._parts.weights if options.save_weights and options.export_weights else {},
        )
        parts.write(written, path)

    def save(self, path: str | os.PathLike[str], options: StableHLOExportOptions | None = None) -> None:
        """`path` is a new or empty folder, or an earlier export, which is replaced."""
        with folder.replacing(path) as staged:
            self._write(staged, options or StableHLOExportOptions())


def refuse_shared_updates(updated: Sequence[torch.Tensor], inputs: Sequence[torch.Tensor]) -> None:
    storages = collections.Counter(tensor.untyped_storage()._cdata for tensor in inputs)
    for tensor in updated:
        if storages[tensor.untyped_storage()._cdata] > 1 or torch._debug_has_internal_overlap(tensor) == 1:
            raise GnawError("the graph updates an input that shares memory, which StableHLO cannot express")


def save_with_example(program: StableHloProgram, path: str, expected: Sequence[torch.Tensor]) -> None:
    """Adds the tensors of the example call, and what it should return."""
    with folder.replacing(path) as staged:
        program._write(staged, StableHLOExportOptions())
        for name, example in (("inputs", program._leaves), ("expected", expected)):
            parts.save_tensors(staged / name, {f"{i}.npy": tensor for i, tensor in enumerate(example)})
