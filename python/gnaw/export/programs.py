"""Models and exported programs as StableHLO."""

import os
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from gnaw.case import from_fx, retrace
from gnaw.errors import GnawError
from gnaw.export import bundle, lower


def _example_of(traced: torch.Tensor) -> torch.Tensor:
    """A tensor with the sizes of the example, which takes no memory."""
    value = from_fx.type_of(traced)
    with torch._subclasses.FakeTensorMode():
        return torch.empty(value["shape"], dtype=traced.dtype, device=traced.device)


def exported_program_to_stablehlo(
    program: torch.export.ExportedProgram, *, metadata: bool = True
) -> bundle.StableHloProgram:
    """Symbolic sizes become `?`. Without `metadata`, ops do not say where they came from."""
    if not isinstance(program, torch.export.ExportedProgram):
        raise GnawError(f"expected the result of torch.export.export, not a {type(program).__name__}")
    signature, state = program.graph_signature, program.state_dict | program.constants
    values = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")]
    from_user = [i for i, spec in enumerate(signature.input_specs) if spec.kind == InputKind.USER_INPUT]
    taken = [i for i, value in enumerate(values) if isinstance(value, torch.Tensor)]
    sources: list[Any] = []
    for position, spec in enumerate(signature.input_specs):
        if spec.kind in (InputKind.TOKEN, InputKind.CUSTOM_OBJ) or isinstance(values[position], torch.SymInt):
            raise GnawError(f"input {spec.arg.name} is neither a tensor nor a constant, as StableHLO needs")
        if spec.kind in (InputKind.PARAMETER, InputKind.BUFFER):
            sources.append((spec.target, state[spec.target]))
        elif position in taken:
            sources.append(from_user.index(position) if position in from_user else state[spec.target])
    # _guards_fn raises on sizes that the program is not valid for, so tracing it records those guards.
    check_sizes = getattr(program.module(), "_guards_fn", lambda *leaves: None)
    ranges = {str(size): (bounds.lower, bounds.upper) for size, bounds in program.range_constraints.items()}
    symbols = [retrace.symbols_of(from_fx.type_of(values[position])) for position in taken]
    returned = [spec.kind == OutputKind.USER_OUTPUT for spec in signature.output_specs]

    def run(*given: torch.Tensor) -> Any:
        inputs = list(values)
        for position, tensor in zip(taken, given, strict=True):
            inputs[position] = tensor
        retrace.check_ranges(retrace.sizes_of(given, symbols), ranges)
        check_sizes(*(inputs[position] for position in from_user))
        outputs = retrace.Interpreter(program.graph_module).run(*inputs, enable_io_processing=False)
        results = [output for output, wanted in zip(outputs, returned, strict=True) if wanted]
        return pytree.tree_unflatten(results, program.call_spec.out_spec)

    examples = [_example_of(values[position]) for position in taken]
    function = lower.lower(run, examples, symbols, metadata, updates=False)
    if function.traced.updated or not all(returned):
        bundle.warn("the model updates buffers or inputs in place, and the export returns only its results")
    bundle.warn_of_fixed_axes(function, symbols, [signature.input_specs[i].arg.name for i in taken])
    trees = program.call_spec.in_spec, program.call_spec.out_spec
    return bundle.StableHloProgram(function, sources, [values[position] for position in from_user], trees)


def save_torch_model_as_stablehlo(
    model: torch.nn.Module,
    args: tuple[Any, ...],
    path: str | os.PathLike[str],
    *,
    kwargs: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    metadata: bool = True,
) -> None:
    """Writes torch_xla's folder. `args`, `kwargs` and `dynamic_shapes` are those of torch.export.export."""
    with torch.fx.traceback.preserve_node_meta():
        program = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
    exported_program_to_stablehlo(program, metadata=metadata).save(path)
