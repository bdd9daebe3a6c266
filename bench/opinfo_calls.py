"""Calls to check, from PyTorch's OpInfo database: of its entries, and of core ATen's overloads."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

ENTRIES = {entry.full_name: entry for entry in op_db}

# The entries that reach an op of another name than their own.
REACHED_BY = {
    "_fft_c2r": "irfft irfft2",
    "_fft_r2c": "rfft rfft2 fft",
    "_local_scalar_dense": "item",
    "_native_batch_norm_legit_no_training": "_native_batch_norm_legit",
    "_to_copy": "to double int bool half",
    "alias": "__getitem__",
    "col2im": "unfold",
    "convolution": "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
    "copy": "add",
    "empty": "empty zeros",
    "index": "__getitem__",
    "rand": "randn",
    "randperm": "transpose",
    "reflection_pad": "pad",
    "replication_pad": "pad",
    "sym": "clone as_strided",
    "upsample": "interpolate",
}
# Arguments for the overloads that no entry calls as such, from those of a sample.
ADAPTERS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "_native_batch_norm_legit.no_stats": lambda x, w, b, _m, _v, _t, *rest: (x, w, b, True, *rest),
    "_native_batch_norm_legit_no_training.default": lambda *args: (*args[:5], *args[6:]),
    "alias.default": lambda x, *_: (x,),
    "clamp.default": lambda x, *bounds: (x, *(y if y is None else y.flatten()[0].item() for y in bounds)),
    "native_dropout.default": lambda x, p=0.5, training=True: (x, float(p), training),
    "pow.Tensor_Scalar": lambda x, y: (x, y.flatten()[0].item()),
    "rand.default": lambda size, **_: (size,),
    "pow.Scalar": lambda x, y: (x.flatten()[0].item(), y),
    "randperm.default": lambda x, *_: (x.numel(),),
    "sym_size.int": lambda x, *_: (x, -1),
    "sym_stride.int": lambda x, *_: (x, 0),
    "sym_numel.default": lambda x, *_: (x,),
    "sym_storage_offset.default": lambda x, *_: (x,),
    "sym_is_contiguous.default": lambda x, *_: (x,),
}


@dataclass(eq=False)
class Call:
    """Calls are equal if only the elements of their tensors differ, so that one export serves them."""

    target: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __post_init__(self) -> None:
        self.leaves, self.tree = pytree.tree_flatten(
            (self.args, self.kwargs), lambda leaf: isinstance(leaf, torch.Size)
        )
        self.tensors = [leaf.detach() for leaf in self.leaves if torch.is_tensor(leaf)]

    def __call__(self, *tensors: torch.Tensor) -> Any:
        rest = iter(tensors)
        args, kwargs = self.tree.unflatten(
            [next(rest) if torch.is_tensor(leaf) else leaf for leaf in self.leaves]
        )
        return self.target(*args, **kwargs)

    def __str__(self) -> str:
        return str(
            pytree.tree_map_only(
                torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)}"[6:], (*self.args, self.kwargs)
            )
        )

    @functools.cached_property
    def signature(self) -> str:
        layouts = [(x.stride(), x.storage_offset(), x.untyped_storage().nbytes()) for x in self.tensors]
        return f"{self.target!r} {self} {layouts}"

    def __hash__(self) -> int:
        return hash(self.signature)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self.signature == other.signature

    def eagerly(self, tensors: list[torch.Tensor]) -> Any:
        return self(*copy.deepcopy(tensors))

    def runs(self) -> bool:
        with contextlib.suppress(Exception):
            self.eagerly(self.tensors)
            return all(tensor.layout == torch.strided for tensor in self.tensors)
        return False


def core_overloads() -> dict[str, Any]:
    names = [name[6:].split(".") for name in torch._C._dispatch_get_all_op_names() if name[:6] == "aten::"]
    overloads = [getattr(getattr(torch.ops.aten, name), (*rest, "default")[0]) for name, *rest in names]
    return {str(op)[5:]: op for op in sorted(overloads, key=str) if torch.Tag.core in op.tags}


def of_entry(entry: Any, dtype: torch.dtype) -> list[Call]:
    if dtype not in entry.supported_dtypes("cpu"):
        return []
    samples = entry.sample_inputs_func(entry, "cpu", dtype, False)
    return [Call(entry.op, (sample.input, *sample.args), sample.kwargs) for sample in samples]


def _stem(name: str) -> str:
    for affix in ("native_", "_backward", "_forward", "_with_indices", "_dense"):
        name = name.replace(affix, "")
    return name.rpartition(".")[2].lstrip("_")


def _entries_for(overload: Any) -> list[Any]:
    name = overload.overloadpacket.__name__
    others = [words for start, words in REACHED_BY.items() if f"{name}_".startswith(f"{start}_")]
    others += [words for start, words in REACHED_BY.items() if "pad" in start and name.startswith(start)]
    stems = {_stem(word) for word in [name, *" ".join(others).split()]}
    return [entry for entry in op_db if _stem(entry.name) in stems and "masked." not in entry.name]


class _Recorder(TorchDispatchMode):
    """Collects the calls of an overload, and of its in-place form."""

    def __init__(self, overload: Any) -> None:
        super().__init__()
        self.overload = overload
        self.calls: list[Call] = []

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if str(self.overload) in (str(op), str(op).replace("_forward_only", "").replace("_.", ".")):
            given = pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(), (args, kwargs or {}))
            self.calls.append(Call(self.overload, *given))
        return op(*args, **kwargs or {})


def _recorded(overload: Any, sample: Call) -> list[Call]:
    """Inference mode shows an op before it is decomposed; the other mode has a backward pass."""
    for inference in (False, True):
        tensors = copy.deepcopy(sample.tensors)
        if backward := "backward" in str(overload) or "col2im" in str(overload):
            tensors = [x.requires_grad_(x.is_floating_point()) for x in tensors]
        with contextlib.suppress(Exception), torch.inference_mode(inference), _Recorder(overload) as recorder:
            result = pytree.tree_leaves(sample(*tensors))[0]
            if backward:
                result.backward(torch.randn_like(result))
        if recorder.calls:
            break
    return recorder.calls[:1]


def _candidates(overload: Any, sample: Call) -> Iterator[Call]:
    name, args = str(overload)[5:], sample.args
    if name in ADAPTERS:
        yield Call(overload, ADAPTERS[name](*args, **sample.kwargs), {})
    elif ".Scalar" in name and len(args) > 1 and torch.is_tensor(args[1]):
        yield Call(overload, (args[0], args[1].flatten()[0].item()), sample.kwargs)
    elif name.endswith(".out"):
        yield Call(lambda *args, out: overload(*args, out=out.clone()), args, {"out": sample.target(*args)})
    else:
        yield from _recorded(overload, sample)
        yield Call(overload, args, sample.kwargs)


def samples_for(overload: Any, dtype: torch.dtype) -> list[Call]:
    return [sample for entry in _entries_for(overload) for sample in of_entry(entry, dtype)]


def as_call_of(overload: Any, sample: Call) -> Call | None:
    with contextlib.suppress(Exception):
        return next(call for call in _candidates(overload, sample) if call.runs())
    return None
