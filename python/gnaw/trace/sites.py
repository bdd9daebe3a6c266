"""A site is a place in Inductor's generated code that launches a kernel."""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch import fx
from torch._inductor import ir
from torch._inductor.codegen.wrapper import SymbolicCallArg
from torch._inductor.virtualized import V

from gnaw.case import origins
from gnaw.native import Json

FORMAT = 1

# These only unpack or check a value, and launch nothing. An older torch lacks some.
_NO_LAUNCH = tuple(
    getattr(ir, name)
    for name in (
        "MultiOutput",
        "AssertScalar",
        "DynamicScalar",
        "DynamicSelectStorageOffset",
        "DynamicSliceSize",
        "TMADescriptor",
    )
    if hasattr(ir, name)
)


@dataclass
class Argument:
    name: str
    role: str  # in, out, inout, or new for one that exists only after the launch
    expression: str  # in the generated code
    writer: ir.Operation | None = None  # the last operation of the launch that writes it


@dataclass
class Site:
    kernel: str
    kind: str
    source: str
    operations: list[ir.Operation]
    arguments: list[Argument]
    scalars: dict[str, str] = field(
        default_factory=dict
    )  # by name, each as an expression of the generated code

    def encode(self) -> str:
        """The site as base64 JSON, which needs no escaping in generated code."""
        nodes = {node for operation in self.operations for node in _nodes_of(operation)}
        description = {
            "format": FORMAT,
            "kernel": self.kernel,
            "kind": self.kind,
            "graph": "backward" if V.graph.is_backward else "forward",
            "ops": describe_ops(sorted(nodes, key=lambda node: node._sort_key)),
            "tensors": [{"name": argument.name, "role": argument.role} for argument in self.arguments],
            "source": self.source,
        }
        return base64.b64encode(to_json(description)).decode()


def _nodes_of(operation: ir.Operation) -> Iterable[fx.Node]:
    """An extern call gives only its own node: its origins include ops that other kernels compute."""
    call = getattr(operation, "fx_node", None)
    return [call] if call else operation.get_origins()


def to_json(thing: Any) -> bytes:
    """Replaces bytes that are not UTF-8, which a path may contain but JSON may not."""
    return json.dumps(thing, ensure_ascii=False).encode(errors="replace")


def describe_ops(nodes: Iterable[fx.Node]) -> list[Json]:
    return [_describe_op(node) for node in nodes if node.op == "call_function"]


def _describe_op(node: fx.Node) -> Json:
    named = isinstance(node.target, torch._ops.OpOverload)
    op = {"name": node.name, "target": str(node.target) if named else node.target.__name__}
    origin = origins.origin_of(node.meta)
    frames = origin.get("stack", [])
    own = [frame for frame in frames if not frame.get("file", "").startswith(torch.__path__[0] + "/")]
    for frame in (own or frames)[-1:]:
        op |= {key: frame[key] for key in ("file", "line", "code") if key in frame}
    module = (origin.get("modules") or [{}])[-1].get("path")
    return op | {"module": module} if module else op


def variable_of(name: str) -> str:
    """An update in place gives a buffer a new name, while the generated code keeps the first."""
    buffer = V.graph.try_get_buffer(name)
    updated = buffer.get_mutation_names() if isinstance(buffer, ir.Buffer) else []
    is_update = updated and isinstance(buffer.layout, ir.MutationLayoutSHOULDREMOVE | ir.NoneLayout)
    return variable_of(updated[0]) if is_update else name


def _is_tensor(name: Any) -> bool:
    buffer = V.graph.try_get_buffer(name) if isinstance(name, str) else None
    return isinstance(buffer, ir.IRNode) and buffer.has_tensor_output()


def written_by(operation: ir.Operation) -> list[str]:
    """The variables that an operation defines or updates."""
    return [
        variable_of(name)
        for output in operation.get_outputs()
        for name in (*output.get_mutation_names(), output.get_name())
    ]


def _concatenations(buffer: ir.Buffer) -> list[str]:
    """The concatenations that a buffer is a part of."""
    if not isinstance(buffer.layout, ir.NonOwningLayout):
        return []
    whole = V.graph.get_buffer(buffer.layout.view.get_name())
    return [whole.get_name(), *_concatenations(whole)]


def _arguments(names: Iterable[Any], operations: Sequence[ir.Operation]) -> list[Argument]:
    writers = {name: operation for operation in operations for name in written_by(operation)}
    outputs = [output for operation in operations for output in operation.get_outputs()]
    defined = {name for output in outputs for name in (output.get_name(), *_concatenations(output))}

    def role(name: str) -> str:
        if name not in writers and name not in defined:
            return "in"
        while name in defined and name in V.graph.wrapper_code.reuses:
            name = V.graph.wrapper_code.reuses[name]
        return "out" if name in defined else "inout"

    return [
        Argument(name, role(name), name, writers.get(name))
        for name in dict.fromkeys(filter(_is_tensor, names))
    ]


def _scalars(call_args: Sequence[Any]) -> dict[str, str]:
    """The sizes that a fused kernel is given. One that is constant is named by its position."""
    found = {}
    for position, given in enumerate(call_args):
        if isinstance(given, (int, sympy.Integer)):
            found[f"argument {position}"] = str(int(given))
        elif isinstance(given, sympy.Expr):
            found[str(given)] = V.graph.wrapper_code.codegen_sizevar(given)
        elif isinstance(given, SymbolicCallArg) or re.fullmatch(r"(s|u|ps|zu?f)\d+", str(given)):
            found[str(given)] = str(given)
    return found


def fused(kernel: str, source: str, call_args: Sequence[Any], operations: list[ir.Operation]) -> Site:
    return Site(kernel, "fused", source, operations, _arguments(call_args, operations), _scalars(call_args))


def is_launch(operation: ir.Operation) -> bool:
    return not isinstance(operation, _NO_LAUNCH)


def _kernel_name(operation: ir.ExternKernel) -> str:
    """The name that PyTorch's printer uses, where it has one."""
    if (
        V.graph.cpp_wrapper
        and operation.cpp_kernel_name
        and not getattr(operation, "use_runtime_dispatch", False)
    ):
        return operation.get_kernel_name()
    return (operation.python_kernel_name or type(operation).__name__).removeprefix("torch.ops.")


def _results(operation: ir.ExternKernel) -> list[Argument]:
    """The tensors that a call returns. Python wrappers name the parts of a result only later."""
    name = operation.name  # a Triton kernel of the user's has none
    if name is None:
        return []
    if _is_tensor(name):
        return [Argument(name, "new", name, operation)] if not operation.should_allocate() else []
    results = []
    for part in torch.utils._pytree.tree_leaves(getattr(operation, "outputs", [])):
        if isinstance(part, ir.MultiOutput) and _is_tensor(part.name) and part.inputs[0] is operation:
            path = "".join(f"[{index!r}]" for _, index in part.indices)
            results.append(
                Argument(part.name, "new", part.name if V.graph.cpp_wrapper else name + path, part)
            )
    return results


def extern(operation: ir.ExternKernel) -> Site:
    """The site of an extern call. Its source is filled in later, once the call has been generated."""
    inputs = torch.utils._pytree.tree_leaves([operation.inputs, list(operation.kwargs.values())])
    names = [given.maybe_get_name() for given in inputs if isinstance(given, ir.IRNode)]
    if operation.should_allocate():
        names.append(operation.get_name())
    is_extern = isinstance(operation, ir.ExternKernelOut) or type(operation) is ir.ExternKernelAlloc
    arguments = _arguments(names, [operation]) + _results(operation)
    return Site(_kernel_name(operation), "extern" if is_extern else "fallback", "", [operation], arguments)
