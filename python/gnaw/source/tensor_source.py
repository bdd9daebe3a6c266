"""Source that makes a tensor, with its memory, its history and its marks."""

import weakref
from collections.abc import Iterator

import torch
from torch import nn

from gnaw import native
from gnaw.case import tensors
from gnaw.internals import frames
from gnaw.source import state, values, visible
from gnaw.source.lookup import CannotWrite
from gnaw.source.statements import Known, Statements


def _as_strided(tensor: torch.Tensor) -> str:
    offset = f", {tensor.storage_offset()}" * bool(tensor.storage_offset())
    return f"as_strided({tuple(tensor.shape)}, {tensor.stride()}{offset})"


def _fingerprint(tensor: torch.Tensor) -> str:
    """Changes with the values of a small tensor. A large one is saved once, as it is in the end."""
    storage = tensor.untyped_storage()
    return tensors.put(storage, None) if storage.nbytes() <= native.GNAW_SMALL_STORAGE else "large"


def expression(script: Statements, tensor: torch.Tensor, known: Known) -> str:
    kind = type(tensor)
    if tensor.layout == torch.jagged:
        rows, offsets = script.source(tensor._values, "values"), script.source(tensor._offsets, "offsets")
        return f"torch.nested.nested_tensor_from_jagged({rows}, {offsets})"
    if hasattr(kind, "__tensor_flatten__") and not tensors.is_plain(tensor):
        parts, context = tensor.__tensor_flatten__()
        inner = script.entries({part: getattr(tensor, part) for part in parts})
        rest = script.items((context, tuple(tensor.shape), tensor.stride()), "context")
        text = f"{script.source(kind)}.__tensor_unflatten__({inner}, {rest})"
        known.written |= {f"attribute {part}": "made" for part in visible.attributes(tensor)}
    elif tensor.is_sparse or tensor.is_sparse_csr:
        text = f"{script.values.source(tensor.detach().to_dense())}.to_sparse(layout={tensor.layout})"
    elif not tensors.is_plain(tensor) and not tensor.is_meta:
        raise CannotWrite(kind.__name__)
    elif view := _view(script, tensor):
        return view
    else:
        text = _memory(script, tensor, known)
        if kind not in (torch.Tensor, nn.Parameter):
            text += f".as_subclass({script.source(kind)})"
    if kind is nn.Parameter:
        text = f"torch.nn.Parameter({text}{'' if tensor.requires_grad else ', requires_grad=False'})"
    elif tensor.requires_grad:
        text += ".requires_grad_()"
    if tensor.is_leaf:
        script.leaves += [known.name] * tensor.requires_grad
        return text
    script.leaves.append(script.definitions.name(f"{known.name}_leaf"))
    script.lines.append(f"{script.leaves[-1]} = {text}")
    return f"{script.leaves[-1]}.clone()"


def _view(script: Statements, tensor: torch.Tensor) -> str | None:
    """As a view of its base, unless that is a whole data set."""
    base = tensor._base
    if base is None or type(base) is not type(tensor) and type(tensor) is not torch.Tensor:
        return None
    if (
        not state.has_storage(base)
        or not values.fills_storage(base)
        or (base.dtype, base.requires_grad, False) != (tensor.dtype, tensor.requires_grad, tensor.is_conj())
    ):
        return None
    if base.nbytes > max(8 * tensor.nbytes, native.GNAW_SMALL_STORAGE) and id(base) not in script.known:
        return None
    is_whole = values.fills_storage(tensor)
    return (
        f"{script.source(base, 'base')}.{f'view({tuple(tensor.shape)})' if is_whole else _as_strided(tensor)}"
    )


def _memory(script: Statements, tensor: torch.Tensor, known: Known) -> str:
    if not state.has_storage(tensor):
        return script.values.source(tensor + 0)
    storage = tensor.untyped_storage()
    alive, other = script.storages.get(storage._cdata, (lambda: None, ""))
    if alive() is not None and alive().dtype == tensor.dtype:
        return f"{other}.detach().{_as_strided(tensor)}"
    if storage.nbytes() > max(8 * tensor.nbytes, native.GNAW_SMALL_STORAGE) or not tensor.numel():
        return script.values.source(tensor, tensor)
    script.storages[storage._cdata] = weakref.ref(tensor), known.name
    known.written[""] = _fingerprint(tensor)
    if values.fills_storage(tensor):
        return script.values.source(tensor, tensor)
    flat = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(storage)
    return f"{script.values.source(flat, tensor)}.{_as_strided(tensor)}"


def parts(script: Statements, tensor: torch.Tensor, known: Known) -> Iterator[tuple[str, str, str]]:
    name = known.name
    is_own = "" in known.written or "." in name
    if is_own and state.has_storage(tensor) and known.written.get("") != (now := _fingerprint(tensor)):
        known.written[""] = now
        script.lines.append(f"{name}.data.copy_({script.values.source(tensor, tensor)})")
    if tensor.is_leaf and tensor.requires_grad and (tensor.grad is not None or "grad" in known.written):
        yield "grad", f"{name}.grad = {script.source(tensor.grad, 'grad')}", ""
    for mark, axes in frames.marks_of(tensor).items():
        yield mark, f"torch._dynamo.{mark}({name}, {axes})", ""
    for index, hook in enumerate((tensor._backward_hooks or {}).values()):
        yield f"hook {index}", f"{name}.register_hook({script.source(hook, 'hook')})", ""
