"""Models and exported programs as StableHLO."""

import functools
import inspect
import os
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from gnaw.case import from_fx, retrace
from gnaw.errors import GnawError
from gnaw.export import bundle, lower
from gnaw.native import Json


def _example_of(traced: torch.Tensor) -> torch.Tensor:
    """A tensor with the sizes of the example, which takes no memory."""
    value = from_fx.type_of(traced)
    with torch._subclasses.FakeTensorMode():
        return torch.empty(value["shape"], dtype=traced.dtype, device=traced.device)


def _variable_of(is_model: Callable[[torch.nn.Module], bool]) -> str:
    """The name under which the nearest caller outside gnaw holds the model, or ""."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if not frame.f_globals.get("__name__", "").startswith("gnaw."):
            for name, held in (frame.f_globals | frame.f_locals).items():
                if (
                    issubclass(type(held), torch.nn.Module)
                    and name.isidentifier()
                    and name != "self"
                    and is_model(held)
                ):
                    return name
    return ""


def _is_model_of(program: torch.export.ExportedProgram, model: torch.nn.Module) -> bool:
    stacks = (node.meta.get("nn_module_stack") for node in program.graph.nodes)
    root = next(iter(next(filter(None, stacks), {"": ("", "")}).values()))[1]
    return str(root).rpartition(".")[2] == type(model).__name__ and all(
        program.state_dict.get(name) is weight for name, weight in model.named_parameters()
    )


def _declared_ranges(program: torch.export.ExportedProgram) -> tuple[Json, set[str]]:
    """The range of each size, and the sizes that the user has declared to be at least 2.

    Dim.AUTO and Dim.DYNAMIC give that least size too, but have no name."""
    ranges = {str(size): (bounds.lower, bounds.upper) for size, bounds in program.range_constraints.items()}
    values = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")]
    shape_env = getattr(torch._guards.detect_fake_mode(values), "shape_env", None)
    named = (
        (shape_env.source_to_var.get(source) for source in shape_env.source_name_to_debug_name)
        if shape_env
        else ()
    )
    return ranges, {size for size in map(str, named) if ranges.get(size, (0,))[0] == 2}


def _results_of(program: torch.export.ExportedProgram, inputs: list[Any]) -> Any:
    """A program that has been made functional returns its updates. This makes them in place."""
    signature, results, has_gradients = program.graph_signature, [], False
    positions = {
        spec.target or spec.arg.name: position for position, spec in enumerate(signature.input_specs)
    }
    outputs = retrace.Interpreter(program.graph_module).run(*inputs, enable_io_processing=False)
    updates = []
    for output, spec in zip(outputs, signature.output_specs, strict=True):
        if spec.kind.name.endswith("MUTATION"):
            updates.append((inputs[positions[spec.target]], output.clone()))
        else:
            results.append(output.clone() if updates and isinstance(output, torch.Tensor) else output)
            has_gradients |= spec.kind.name.startswith("GRADIENT")
    for tensor, update in updates:
        tensor.copy_(update)
    return tuple(results) if has_gradients else pytree.tree_unflatten(results, program.call_spec.out_spec)


def exported_program_to_stablehlo(
    program: torch.export.ExportedProgram,
    options: bundle.StableHLOExportOptions | None = None,
    *,
    metadata: bool = True,
    composites: bool = True,
    inline_weights: bool = False,
    for_iree: bool = False,
    seed: int = 0,
) -> bundle.StableHloProgram:
    """Symbolic sizes become `?`. docs/stablehlo.md has the options."""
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
    is_joint = any(spec.kind.name.startswith("GRADIENT") for spec in signature.output_specs)
    check_sizes = getattr(None if is_joint else program.module(), "_guards_fn", lambda *leaves: None)
    ranges, above_one = _declared_ranges(program)
    symbols = [retrace.symbols_of(from_fx.type_of(values[position])) for position in taken]

    def run(*given: torch.Tensor) -> Any:
        inputs = list(values)
        for position, tensor in zip(taken, given, strict=True):
            inputs[position] = tensor
        sizes = retrace.sizes_of(given, symbols)
        retrace.check_ranges(sizes, ranges)
        for symbol in sorted(above_one & sizes.keys()):
            torch._check(sizes[symbol] >= 2)
        check_sizes(*(inputs[position] for position in from_user))
        return _results_of(program, inputs)

    examples = [_example_of(values[position]) for position in taken]
    weights = {
        at: source[1] if isinstance(source, tuple) else source
        for at, source in enumerate(sources)
        if not isinstance(source, int)
    }
    wishes = lower.Options(
        metadata,
        composites,
        may_draw=True,
        for_iree=for_iree,
        custom_calls=options.custom_ops_allowed_in_graph if options else (),
        root=_variable_of(functools.partial(_is_model_of, program)) if metadata else "",
        inlined=weights if inline_weights else None,
    )
    function = lower.lower(run, examples, symbols, wishes)
    bundle.warn_of_fixed_axes(function, symbols, [signature.input_specs[i].arg.name for i in taken])
    trees = program.call_spec.in_spec, function.traced.tree
    return bundle.StableHloProgram(
        function, sources, [values[position] for position in from_user], trees, seed
    )


def save_as_stablehlo(
    exported_model: torch.export.ExportedProgram,
    stablehlo_dir: str | os.PathLike[str],
    options: bundle.StableHLOExportOptions | None = None,
    **more: Any,
) -> None:
    """Writes torch_xla's folder. `more` are the keywords of exported_program_to_stablehlo."""
    exported_program_to_stablehlo(exported_model, options, **more).save(stablehlo_dir, options)


def save_torch_model_as_stablehlo(
    model: torch.nn.Module,
    args: tuple[Any, ...],
    path: str | os.PathLike[str],
    options: bundle.StableHLOExportOptions | None = None,
    *,
    kwargs: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    **more: Any,
) -> None:
    """Like save_as_stablehlo. `args`, `kwargs` and `dynamic_shapes` are those of torch.export.export."""
    with torch.fx.traceback.preserve_node_meta():
        program = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
    save_as_stablehlo(program, path, options, **more)
