"""Torch tensors as libgnaw's views, as files in the store, and as the values of a case."""

import ctypes
import os
from collections.abc import Callable, Iterable
from typing import Any

import torch

from gnaw import native
from gnaw.case import arguments
from gnaw.errors import GnawError
from gnaw.native import Json

# Smaller storages are copied instead, since a mapping would waste most of its pages.
SMALLEST_MAPPED = 1 << 16


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def find_dtype(dtype: torch.dtype) -> int | None:
    """The address of the GnawDtype."""
    return native.gnaw_dtype_find(dtype_name(dtype))


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether a tensor is a strided view of one storage, which is all that gnaw can save."""
    wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return (
        not (
            wrapper
            or tensor.is_nested
            or tensor.is_meta
            or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        )
        and tensor.layout == torch.strided
        and find_dtype(tensor.dtype) is not None
    )


def overreaches(thing: Any) -> bool:
    """Whether it is a view that extends past its storage. Only miscompiled code can create one."""
    if (
        not isinstance(thing, torch.Tensor)
        or not is_plain(thing)
        or thing._is_zerotensor()
        or not thing.numel()
    ):
        return False
    last = sum((size - 1) * step for size, step in zip(thing.shape, thing.stride(), strict=True))
    return (thing.storage_offset() + last + 1) * thing.itemsize > thing.untyped_storage().nbytes()


def view(tensor: torch.Tensor) -> Any:
    """A GnawTensor, which keeps alive the memory that it points to."""
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    if tensor._is_zerotensor():
        tensor = torch.zeros(tensor.shape, dtype=tensor.dtype)
    result = native.GnawTensor(
        tensor.data_ptr(), find_dtype(tensor.dtype), tensor.dim(), tuple(tensor.shape), tensor.stride()
    )
    result.owner = tensor
    return result


def put(storage: torch.UntypedStorage, store: str | None) -> str:
    """Returns the storage's hash, and saves it unless `store` is None."""
    on_host = storage.cpu()
    name = ctypes.create_string_buffer(native.GNAW_HASH_SIZE)
    if store is None:
        native.gnaw_store_hash(on_host.data_ptr(), on_host.nbytes(), name)
    else:
        native.gnaw_store_put(store, on_host.data_ptr(), on_host.nbytes(), name)
    return name.value.decode()


def map_storage(store: str, name: str) -> torch.UntypedStorage:
    """A private copy-on-write mapping."""
    path = os.path.join(store, name)
    try:
        size = os.path.getsize(path)
    except OSError as error:
        raise GnawError(f"cannot read the tensor {path}: {error.strerror}") from None
    storage = torch.UntypedStorage.from_file(path, False, size) if size else torch.UntypedStorage(0)
    return storage if size >= SMALLEST_MAPPED else storage.clone()


def row_major(shape: Iterable[int]) -> list[int]:
    strides, step = [], 1
    for size in reversed(list(shape)):
        strides.append(step)
        step *= max(size, 1)
    return strides[::-1]


def describe(tensor: torch.Tensor) -> Json:
    """A real tensor's value, without its data."""
    value: Json = {"dtype": dtype_name(tensor.dtype), "shape": list(tensor.shape)}
    optional = {
        "stride": list(tensor.stride()) != row_major(tensor.shape) and list(tensor.stride()),
        "offset": tensor.storage_offset(),
        "device": tensor.device.type != "cpu" and str(tensor.device),
        "requires_grad": tensor.requires_grad,
        "non_leaf": not tensor.is_leaf,
        "parameter": isinstance(tensor, torch.nn.Parameter),
        "conj": tensor.is_conj(),
        "neg": tensor.is_neg(),
        "fill": tensor._is_zerotensor() and "zerotensor",
    }
    return value | {key: setting for key, setting in optional.items() if setting}


def save_inputs(inputs: Iterable[Any], store: str) -> list[Json]:
    """The values of real tensors and scalars, with their storages put in the store."""
    values = []
    sharing: dict[int, list[Json]] = {}
    for given in inputs:
        if not isinstance(given, torch.Tensor):
            values.append({"scalar": arguments.encode(given)})
            continue
        if not is_plain(given):
            kind = f"{type(given).__name__} ({given.layout}, {given.dtype}, on {given.device})"
            raise GnawError(f"an input is a {kind}, and gnaw can save only plain strided tensors")
        value = describe(given)
        values.append(value)
        if "fill" not in value:
            storage = given.untyped_storage()
            views = sharing.setdefault(storage._cdata, [])
            value |= {"data": views[0]["data"] if views else put(storage, store), "bytes": storage.nbytes()}
            views.append(value)
    for number, views in enumerate(views for views in sharing.values() if len(views) > 1):
        for value in views:
            value["storage"] = number
    return values


def made_up(value: Json) -> Json:
    """A value of the same type and strides that needs no data."""
    kept = {key: part for key, part in value.items() if key not in ("data", "bytes", "storage", "offset")}
    if "dtype" not in value or "fill" in value:
        return value
    kept |= {"stride": row_major(value["shape"])} if 0 in value.get("stride", ()) else {}
    return kept | {
        "fill": "randn" if value["dtype"].startswith(("float", "bfloat")) and "8" not in value["dtype"] else 0
    }


def _filled(value: Json, generator: torch.Generator) -> torch.Tensor:
    fill, shape, dtype = value["fill"], value["shape"], getattr(torch, value["dtype"])
    if fill == "zerotensor":
        return torch._efficientzerotensor(shape, dtype=dtype, device=value.get("device", "cpu"))
    if fill == "randn":
        tensor = torch.randn(shape, dtype=dtype, generator=generator)
    elif fill == "arange":
        tensor = torch.arange(torch.Size(shape).numel()).reshape(shape).to(dtype)
    else:
        tensor = torch.full(shape, arguments.decode(fill), dtype=dtype)
    stride, device = value.get("stride") or row_major(shape), value.get("device", "cpu")
    tensor = torch.empty_strided(shape, stride, dtype=dtype, device=device).copy_(tensor)
    return view_storage(tensor.untyped_storage(), value | {"offset": 0})


def view_storage(storage: torch.UntypedStorage, value: Json) -> torch.Tensor:
    tensor = torch.empty(0, dtype=getattr(torch, value["dtype"]), device=storage.device)
    stride = value.get("stride") or row_major(value["shape"])
    tensor.set_(storage, value.get("offset", 0), value["shape"], stride)
    torch._C._set_conj(tensor, value.get("conj", False))
    torch._C._set_neg(tensor, value.get("neg", False))
    return tensor


def load_inputs(
    values: Iterable[Json], store: str, borrow: Callable[[Json], Any] = lambda value: None
) -> list[Any]:
    """Fresh tensors and scalars for the values of a case's inputs. No tensor needs a gradient yet."""
    generator = torch.Generator().manual_seed(0)
    shared: dict[int, torch.UntypedStorage] = {}
    inputs = []
    for value in values:
        if "scalar" in value:
            inputs.append(arguments.decode(value["scalar"]))
        elif "fill" in value:
            inputs.append(_filled(value, generator))
        else:
            storage = shared.get(value.get("storage", -1))
            if storage is None:
                storage = borrow(value)
                if storage is None:
                    storage = map_storage(store, value["data"]).to(
                        device=torch.device(value.get("device", "cpu"))
                    )
                if "storage" in value:
                    shared[value["storage"]] = storage
            inputs.append(view_storage(storage, value))
    return inputs
