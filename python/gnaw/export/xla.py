"""What jaxlib does with StableHLO: serialise it, give it sizes, convert it to HLO, and run it on the CPU."""

import functools
import importlib.util
import io
import os
import re
from collections.abc import Sequence
from typing import Any

import torch

from gnaw.errors import CANNOT, GnawError

# The oldest version of StableHLO that has every op that libgnaw writes, so that the most readers accept it.
VERSION = "1.4.0"
HOW_TO_INSTALL = "install it with: pip install 'gnaw[xla]'"

Shapes = tuple[tuple[int, ...], ...]


def is_installed(module: str = "jaxlib") -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def require(module: str = "jaxlib") -> None:
    if not is_installed(module):
        raise GnawError(f"this needs {module}; {HOW_TO_INSTALL}", CANNOT)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")


def _parse(text: str) -> Any:
    require()
    from jaxlib.mlir import ir
    from jaxlib.mlir._mlir_libs import _jax_mlir_ext
    from jaxlib.mlir.dialects import stablehlo

    registry, context = ir.DialectRegistry(), ir.Context()
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    context.enable_multithreading(False)
    stablehlo.register_dialect(context)
    try:
        module = ir.Module.parse(text, context)
    except ir.MLIRError as error:
        raise GnawError(f"gnaw wrote StableHLO that is not valid, which is a bug in gnaw: {error}") from None
    # The parser locates an op without a location in the MLIR text, which would look like model source.
    unknown = ir.Location.unknown(context)

    def forget_place(op: Any) -> Any:
        if isinstance(op.location, ir.FileLineColLoc):
            op.location = unknown
        return ir.WalkResult.ADVANCE

    module.operation.walk(forget_place)
    return module


def _bytecode(module: Any) -> bytes:
    with io.BytesIO() as file:
        module.operation.write_bytecode(file)
        return file.getvalue()


def serialize(text: str) -> bytes:
    """A portable artifact."""
    module = _parse(text)
    from jaxlib.mlir.dialects import stablehlo

    return stablehlo.serialize_portable_artifact(module, VERSION)


def _with_types(module: Any, types: Sequence[str]) -> bytes:
    from jaxlib import _jax
    from jaxlib.mlir import ir, passmanager
    from jaxlib.mlir.dialects import stablehlo

    stablehlo.register_stablehlo_passes()
    pipeline = f"builtin.module(stablehlo-refine-arguments{{types='{','.join(types)}'}})"
    try:
        passmanager.PassManager.parse(pipeline, module.context).run(module.operation)
        return _jax.mlir.refine_polymorphic_shapes(_bytecode(module))
    except (ir.MLIRError, _jax.JaxRuntimeError) as error:
        reason = re.search(r"error: (?:loc\(.*\): )?(.*)", str(error))
        raise GnawError(
            f"the graph does not hold for these sizes: {reason[1] if reason else error}"
        ) from None


def _only_assertions(module: Any) -> Any:
    from jaxlib.mlir import ir

    main = module.body.operations[0]
    block = main.regions[0].blocks[0]
    for op in reversed(list(block.operations)):
        if op.results and not any(any(result.uses) for result in op.results):
            op.erase()
        elif op.operation.name == "func.return":
            ir.Operation.create("func.return", loc=op.location, ip=ir.InsertionPoint(op))
            op.erase()
    kind = ir.FunctionType.get(list(block.arguments.types), [], module.context)
    main.attributes["function_type"] = ir.TypeAttr.get(kind, module.context)
    return module


def refine(text: str, shapes: Shapes) -> bytes:
    """The module in which all sizes are static, given those of its arguments."""
    module = _parse(text)
    types = []
    declared = module.body.operations[0].regions[0].blocks[0].arguments.types
    for position, (kind, shape) in enumerate(zip(declared, shapes, strict=True)):
        fixed = [
            given if kind.is_dynamic_size(size) else size
            for size, given in zip(kind.shape, shape, strict=False)
        ]
        if fixed != list(shape) or len(shape) != kind.rank:
            raise GnawError(f"argument {position} is a {kind}, so it cannot have the shape {list(shape)}")
        types.append(f"tensor<{''.join(f'{size}x' for size in shape)}{kind.element_type}>")
    if all(kind.has_static_shape for kind in declared):
        return _bytecode(module)
    try:
        return _with_types(module, types)
    except GnawError:
        # An op may fail to verify before a shape assertion gives a clearer error, so try those alone.
        _with_types(_only_assertions(_parse(text)), types)
        raise


def to_hlo(text: str, shapes: Shapes) -> bytes:
    """A serialised HloModuleProto."""
    refined = refine(text, shapes)
    from jaxlib import _jax

    return _jax.mlir.mlir_module_to_xla_computation(refined).as_serialized_hlo_module_proto()


@functools.cache
def _client() -> Any:
    from jaxlib import xla_client

    return xla_client.make_cpu_client(asynchronous=False)


def _packed(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().cpu().resolve_conj().resolve_neg().contiguous().view(-1).view(tensor.shape)


def shapes_of(tensors: Sequence[torch.Tensor]) -> Shapes:
    return tuple(tuple(tensor.shape) for tensor in tensors)


class Executable:
    """Compiles once for each set of sizes that it is called with. What XLA raises passes through."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._compiled: dict[Shapes, Any] = {}

    def __call__(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        require()
        from jaxlib import _jax

        shapes, device = shapes_of(inputs), _client().local_devices()[0]
        if shapes not in self._compiled:
            self._compiled[shapes] = _client().compile_and_load(refine(self._text, shapes), [device])
        buffers = [
            _jax.dlpack_managed_tensor_to_buffer(_packed(tensor).__dlpack__(), device, None)
            for tensor in inputs
        ]
        results = self._compiled[shapes].execute_sharded(buffers).disassemble_into_single_device_arrays()
        return [
            torch.from_dlpack(_jax.buffer_to_dlpack_managed_tensor(result.block_until_ready()))
            for (result,) in results
        ]
