"""Ops that PyTorch would take apart before gnaw sees them, and that are lowered better as they are."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols

aten = torch.ops.aten
_library = torch.library.Library("gnaw", "FRAGMENT")
_library.define(
    "attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, bool is_causal, float? scale,"
    " bool enable_gqa) -> Tensor"
)
_library.define("rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, float eps) -> Tensor")
torch.library.register_fake(
    "gnaw::attention", lambda q, k, v, *_: q.new_empty(*q.shape[:-1], v.size(-1)), lib=_library
)
torch.library.register_fake("gnaw::rms_norm", lambda x, *_: x.new_empty(x.shape), lib=_library)


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor | None:
    batch = query.shape[: -3 if enable_gqa else -2]
    others = [x for x in (key, value, attn_mask) if x is not None]
    # The query has to have all batch axes of the result.
    is_widest = (
        all(x.dim() <= query.dim() for x in others)
        and torch.broadcast_shapes(batch, *(x.shape[: -3 if enable_gqa else -2] for x in others)) == batch
    )
    if dropout_p or not is_widest or isinstance(scale, torch.SymFloat):
        return None
    return torch.ops.gnaw.attention(query, key, value, attn_mask, is_causal, scale, enable_gqa)


def _rms_norm(
    input: torch.Tensor,
    normalized_shape: list[int],
    weight: torch.Tensor | None = None,
    eps: float | None = None,
) -> torch.Tensor | None:
    if not input.is_floating_point() or (weight is not None and weight.dtype != input.dtype):
        return None
    eps = torch.finfo(torch.promote_types(input.dtype, torch.float32)).eps if eps is None else eps
    return torch.ops.gnaw.rms_norm(input, normalized_shape, weight, eps)


def _narrow(input: torch.Tensor, dim: int, start: Any, length: int) -> torch.Tensor | None:
    """With a start that depends on data."""
    if not isinstance(start, torch.Tensor):
        if not has_free_unbacked_symbols(start):
            return None
        start = torch.scalar_tensor(start, dtype=torch.int64, device=input.device)
    start = torch.where(start < 0, start + input.size(dim), start)
    return input.index_select(dim, torch.arange(length, device=input.device) + start)


def _linear(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """For other strides PyTorch multiplies each matrix of a batch by a copy of the weight."""
    return torch.nn.functional.linear(input.contiguous(), weight, bias)


_STAND_INS: dict[Any, Callable[..., torch.Tensor | None]] = {
    **dict.fromkeys(
        [torch.nn.functional.scaled_dot_product_attention, aten.scaled_dot_product_attention.default],
        _attention,
    ),
    **dict.fromkeys([torch.nn.functional.rms_norm, torch.rms_norm, aten.rms_norm.default], _rms_norm),
    **dict.fromkeys([torch.nn.functional.linear, aten.linear.default], _linear),
    **dict.fromkeys([torch.narrow, torch.Tensor.narrow, aten.narrow.default, aten.narrow.Tensor], _narrow),
}


class KeepWhole(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # Autocast has rules for PyTorch's own ops.
        stand_in = (
            None
            if torch._C._is_any_autocast_enabled() or torch.is_autocast_enabled("cpu")
            else _STAND_INS.get(function)
        )
        result = stand_in(*args, **kwargs) if stand_in else None
        return function(*args, **kwargs) if result is None else result
