"""Records, as Inductor lowers each node, which op's value each buffer holds and when. That is a claim."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from torch import fx
from torch._inductor import ir
from torch._inductor.graph import GraphLowering
from torch._inductor.utils import sympy_product
from torch._inductor.virtualized import V

from gnaw.internals import around
from gnaw.trace import lineage, sites


@dataclass(frozen=True)
class Claim:
    op: fx.Node
    view: tuple[Any, Any, Any] | None  # symbolic sizes, strides and offset; None for the buffer as it is


@dataclass
class _Lowered:
    link: lineage.Link
    content: Any  # a buffer, or loops that may become one
    view: ir.Layout | None
    operations_so_far: int


def _lowered() -> list[_Lowered]:
    return vars(V.graph).setdefault("gnaw_lowered", [])


def _links() -> dict[int, tuple[Any, lineage.Link]]:
    """Links by the id of a node's lowered value. Each entry keeps that value alive, so ids are not reused."""
    return vars(V.graph).setdefault("gnaw_links", {})


def _unbox(value: Any) -> Any:
    return _unbox(value.data) if isinstance(value, ir.MutableBox) else value


def _note(link: lineage.Link, result: Any) -> None:
    content, view = _unbox(result), None
    if isinstance(content, ir.ReinterpretView):
        content, view = _unbox(content.data), content.layout
    if isinstance(content, ir.Buffer | ir.Loops):
        _lowered().append(_Lowered(link, content, view, len(V.graph.operations)))


def _holds_all(lowered: _Lowered, buffer: ir.Buffer) -> bool:
    if not buffer.has_tensor_output() or isinstance(buffer.layout, ir.MutationLayoutSHOULDREMOVE):
        return False
    view = lowered.view
    return view is None or (
        view.dtype == buffer.get_dtype()
        and sympy_product(view.size) == sympy_product(buffer.get_size())
        and not any(stride == 0 and size != 1 for size, stride in zip(view.size, view.stride, strict=True))
    )


def of_outputs() -> dict[tuple[str, str], Claim]:
    """The claims, keyed by a buffer's variable and by the operation after which it holds the value."""
    realised = {id(op.data): op for op in V.graph.buffers if isinstance(op, ir.ComputedBuffer)}
    writers = defaultdict(list)
    order = {operation.get_operation_name(): index for index, operation in enumerate(V.graph.operations)}
    for operation in V.graph.operations:
        for variable in dict.fromkeys(sites.written_by(operation)):
            writers[variable].append(operation.get_operation_name())
    claims: dict[tuple[str, str], Claim] = {}
    for lowered in _lowered():
        buffer = realised.get(id(lowered.content), lowered.content)
        if not isinstance(buffer, ir.Buffer) or not _holds_all(lowered, buffer):
            continue
        all_writers = writers[buffer.get_name()]
        done = [name for name in all_writers if order[name] < lowered.operations_so_far]
        done = done if buffer is lowered.content else all_writers[:1]
        # After a pass has replaced a node, its buffer may hold the value only once all updates are done.
        if done and not (lowered.link.inherited and done != all_writers):
            view = lowered.view and (lowered.view.size, lowered.view.stride, lowered.view.offset)
            claims.setdefault((buffer.get_name(), done[-1]), Claim(lowered.link.op, view))
    return claims


def of_inputs() -> dict[str, fx.Node]:
    """The op that each input and constant of the generated code stands for."""
    given: dict[str, fx.Node] = {}
    for lowered in _lowered():
        is_folded = isinstance(lowered.content, ir.ConstantBuffer) and lowered.link.op.op != "get_attr"
        if isinstance(lowered.content, ir.InputBuffer) and lowered.view is None and not is_folded:
            given.setdefault(lowered.content.get_name(), lowered.link.op)
    return given


def _copy(original: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
    _, link = _links().get(id(source), (None, None))
    if link and source.get_read_names() & V.graph.mutated_buffers:
        link = None
    result = original(source, *args, **kwargs)
    if link:
        _note(link, result)
    return result


def install() -> None:
    @around(GraphLowering, "run_node")
    def lower(original: Any, graph: GraphLowering, node: fx.Node) -> Any:
        result = original(graph, node)
        if isinstance(result, ir.TensorBox):
            if link := lineage.link_of(node):
                _note(link, result)
                _links()[id(result)] = result, link
            else:
                _links().pop(id(result), None)
        return result

    # Copies that have no fx node: to give a kernel the strides that it needs, and into a concatenation.
    around(ir.ExternKernel, "copy_input")(_copy)
    around(ir.ConcatKernel, "realize_into")(_copy)
