"""What jaxlib does with StableHLO, without torch: parse it, serialise it, and give it sizes."""

import importlib.util
import io
import os
import re
from collections.abc import Sequence
from typing import Any

from gnaw.errors import CANNOT, GnawError

HOW_TO_INSTALL = "install it with: pip install 'gnaw[xla]'"
BYTECODE_START = b"ML\xefR"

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


def new_context() -> Any:
    require()
    from jaxlib.mlir import ir
    from jaxlib.mlir._mlir_libs import _jax_mlir_ext
    from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo

    registry, context = ir.DialectRegistry(), ir.Context()
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    context.enable_multithreading(False)
    mhlo.register_mhlo_dialect(context)
    for dialect in stablehlo, chlo, sdy:
        dialect.register_dialect(context)
    return context


def parse(
    text: str | bytes, complaint: str = "gnaw wrote StableHLO that is not valid, which is a bug in gnaw"
) -> Any:
    """The module of text, of bytecode, or of a portable artifact."""
    context = new_context()
    from jaxlib.mlir import ir
    from jaxlib.mlir.dialects import stablehlo

    try:
        if isinstance(text, bytes) and text.startswith(BYTECODE_START) and b"vhlo" in text:
            return stablehlo.deserialize_portable_artifact(context, text)
        module = ir.Module.parse(text, context)
    except (ir.MLIRError, ValueError) as error:
        raise GnawError(f"{complaint}: {str(error)[:2000]}") from None
    # The parser locates an op without a location in the MLIR text, which would look like model source.
    unknown = ir.Location.unknown(context)

    def forget_place(op: Any) -> Any:
        if isinstance(op.location, ir.FileLineColLoc) and op.location.filename == "-":
            op.location = unknown
        return ir.WalkResult.ADVANCE

    module.operation.walk(forget_place)
    return module


def functions_of(module: Any) -> dict[str, Any]:
    """Those that have a body, by name."""
    found = (op.operation for op in module.body.operations)
    return {
        op.attributes["sym_name"].value: op for op in found if op.name == "func.func" and op.regions[0].blocks
    }


def main_of(module: Any) -> Any:
    functions = functions_of(module)
    public = [
        op for op in functions.values() if "private" not in str(dict(op.attributes).get("sym_visibility"))
    ]
    if "main" not in functions and len(public) != 1:
        raise GnawError("the module needs a function @main, or else just one public function")
    return functions["main"] if "main" in functions else public[0]


def bytecode(module: Any) -> bytes:
    with io.BytesIO() as file:
        module.operation.write_bytecode(file)
        return file.getvalue()


def _with_types(module: Any, types: Sequence[str]) -> bytes:
    from jaxlib import _jax
    from jaxlib.mlir import ir, passmanager
    from jaxlib.mlir.dialects import stablehlo

    stablehlo.register_stablehlo_passes()
    passes = "func.func(stablehlo-legalize-composite-to-call),"
    passes += f"stablehlo-refine-arguments{{types='{','.join(types)}'}}"
    try:
        passmanager.PassManager.parse(f"builtin.module({passes})", module.context).run(module.operation)
        return _jax.mlir.refine_polymorphic_shapes(bytecode(module))
    except (ir.MLIRError, _jax.JaxRuntimeError) as error:
        reason = re.search(r"error: (?:loc\(.*\): )?(.*)", str(error))
        raise GnawError(
            f"the graph does not hold for these sizes: {reason[1] if reason else error}"
        ) from None


def _only_assertions(module: Any) -> Any:
    from jaxlib.mlir import ir

    main = main_of(module)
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


def refine(text: str | bytes, shapes: Shapes) -> bytes:
    """The module in which all sizes are static, given those of its arguments."""
    module = parse(text)
    types = []
    declared = main_of(module).regions[0].blocks[0].arguments.types
    for position, (kind, shape) in enumerate(zip(declared, shapes, strict=True)):
        fixed = [
            given if kind.is_dynamic_size(size) else size
            for size, given in zip(kind.shape, shape, strict=False)
        ]
        if fixed != list(shape) or len(shape) != kind.rank:
            raise GnawError(f"argument {position} is a {kind}, so it cannot have the shape {list(shape)}")
        types.append(f"tensor<{''.join(f'{size}x' for size in shape)}{kind.element_type}>")
    if all(kind.has_static_shape for kind in declared):
        return bytecode(module)
    try:
        return _with_types(module, types)
    except GnawError:
        # An op may fail to verify before a shape assertion gives a clearer error, so try those alone.
        _with_types(_only_assertions(parse(text)), types)
        raise
