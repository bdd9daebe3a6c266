"""StableHLO's tensors have no strides, and a decomposition may give other strides than its op did."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from gnaw.errors import GnawError

aten = torch.ops.aten
_VIEWS = {
    torch.Tensor.view: torch.Tensor.reshape,
    aten.view: aten.reshape.default,
    aten.view.default: aten.reshape.default,
    aten._unsafe_view.default: aten.reshape.default,
}
_SEE_STORAGE = ("as_strided", "stride", "sym_stride", "storage_offset", "sym_storage_offset")
_UNKNOWN_STORAGE = "the graph reads a tensor's storage by strides, and StableHLO cannot express its layout"


def _fills_storage(tensor: torch.Tensor) -> bool:
    same_size = tensor.untyped_storage().nbytes() == tensor.numel() * tensor.element_size()
    return statically_known_true(same_size) and tensor.is_contiguous()


class AnyLayout(torch.overrides.TorchFunctionMode):
    """Traces a function on contiguous inputs, and raises if its result could depend on the real strides."""

    def __init__(self, examples: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.examples = examples

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        if name.startswith(_SEE_STORAGE) and not all(map(_fills_storage, self.examples)):
            raise GnawError(_UNKNOWN_STORAGE)
        if function in _VIEWS and not kwargs and not isinstance(args[-1], torch.dtype):
            function = _VIEWS[function]
        return function(*args, **kwargs)


def rebase(node: fx.Node) -> None:
    """Rewrites an as_strided so that its input is contiguous and covers the whole storage."""
    if node.target is aten.as_strided_scatter.default and not _fills_storage(node.args[0].meta["val"]):
        raise GnawError(_UNKNOWN_STORAGE)
    if node.target is not aten.as_strided.default:
        return
    base, size, stride, *given = node.args
    offset = base.meta["val"].storage_offset() if given in ([], [None]) else given[0]
    while getattr(base.target, "is_view", False) and not _fills_storage(base.meta["val"]):
        base = base.args[0]
    value = base.meta["val"]
    if not _fills_storage(value):
        order = list(value.dim_order())
        with node.graph.inserting_before(node):
            base = node.graph.call_function(aten.permute.default, (base, order))
        base.meta = node.meta | {"val": value.permute(order)}
    if (
        not _fills_storage(base.meta["val"])
        or isinstance(offset, torch.SymInt)
        or value.dtype != node.meta["val"].dtype
    ):
        raise GnawError(_UNKNOWN_STORAGE)
    node.args = (base, size, stride, offset)
