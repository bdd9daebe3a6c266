"""ATen's CUDA kernels, by way of its CPU kernels."""

import functools
import warnings

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from mockcuda.device import ASSERT, SHIFT, add_to_graph, check_launch, hidden_from_dynamo, is_capturing, lib

# These launch no kernel, so PyTorch's own CUDA code runs. So it does for views.
NATIVE = {
    "empty",
    "empty_strided",
    "resize_",
    "set_",
    "is_set_to",
    "record_stream",
    "_local_scalar_dense",
    "_efficientzerotensor",
    "_fused_sdp_choice",
}
# These have no CUDA kernel of their own, but reach CUDA code that has no twin on the CPU.
COMPOSITE = ["copy_", "convolution", "convolution_backward"]
INDEXING = {"index", "_index_put_impl_", "index_select", "gather"}
kernels = torch.library.Library("aten", "IMPL")
MIXING_DEVICES = {"copy_", "index", "_index_put_impl_"}


def on_host(tensor):
    """A CPU tensor over the same memory."""
    storage = tensor.untyped_storage()
    alias = torch.empty(0, dtype=tensor.dtype)
    if not tensor.numel():  # may be an `out` that the op resizes
        return alias.new_empty_strided(tensor.shape, tensor.stride())
    memory = torch._C._construct_storage_from_data_pointer(
        storage.data_ptr() + SHIFT, alias.device, storage.nbytes()
    )
    alias.set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(alias, tensor.is_conj())
    torch._C._set_neg(alias, tensor.is_neg())
    return alias


def each(function, value):
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(each(function, item) for item in value)
    return function(value)


def draw(call, generator):
    """Runs a random op from the state of a CUDA generator, which it advances. The CPU's stays as it was."""
    kept = torch.default_generator.get_state()
    torch.default_generator.manual_seed(hash((generator.initial_seed(), generator.get_offset())) % 2**32)
    generator.set_offset(generator.get_offset() + 4)
    try:
        return call()
    finally:
        torch.default_generator.set_state(kept)


def compute(name, overload, args, kwargs):
    op = getattr(getattr(torch.ops.aten, name), overload or "default")
    aliases, devices = {}, {}

    def lower(value):
        if isinstance(value, torch.device):
            devices[
                value if value.index is not None else torch.device("cuda", torch._C._cuda_getDevice())
            ] = None
            return torch.device("cpu")
        if not isinstance(value, torch.Tensor):
            return value
        if value.is_cuda or value.dim():
            devices[value.device] = None
        if value.is_cuda and id(value) not in aliases:
            aliases[id(value)] = value, on_host(value)
        return aliases[id(value)][1] if value.is_cuda else value

    def lift(value):
        if not isinstance(value, torch.Tensor) or (name == "copy_" and args[0].is_cpu):
            return value
        for tensor, alias in aliases.values():
            if alias is value:
                if not tensor.numel():
                    on_host(tensor.resize_(alias.shape)).copy_(alias)
                return tensor
        tensor = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=device)
        if 0 in value.stride():  # copy_ refuses overlapping elements
            tensor = torch.empty(value.shape, dtype=value.dtype, device=device)
        on_host(tensor).copy_(value)
        return tensor

    generator = kwargs.pop("generator") if kwargs.get("generator") else None
    lowered, options = each(lower, args), {key: each(lower, value) for key, value in kwargs.items()}
    if not torch._C._should_allow_numbers_as_tensors(name):  # the dispatcher unwraps such a number for Python
        kinds = (isinstance(parameter.type, torch.TensorType) for parameter in op._schema.arguments)
        lowered = [
            torch.as_tensor(x) if is_tensor and x is not None else x
            for x, is_tensor in zip(lowered, kinds, strict=False)
        ]
    if generator:
        options["generator"] = None
    if len(devices) > 1 and name not in MIXING_DEVICES and not name.startswith("_foreach"):
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            + " and ".join(map(str, devices))
            + "!"
        )
    device = next(device for device in devices if device.type == "cuda")
    if name in ("_softmax", "_log_softmax") and args[2]:  # only CUDA widens half to float itself
        lowered = lowered[0].float(), args[1], False

    check_launch()
    blocking_copy = name == "copy_" and any(tensor.is_cpu for tensor in args[:2]) and not any(args[2:])
    if blocking_copy or name == "equal" or name in ("nonzero", "masked_select", "_unique2"):
        torch._C._cuda_synchronize()
    call = functools.partial(op, *lowered, **options)
    if name in INDEXING:
        call = functools.partial(assert_in_range, op, lowered, options)
    run = call
    if torch.Tag.nondeterministic_seeded in op.tags:
        run = functools.partial(draw, call, generator or torch.cuda.default_generators[device.index])
    if not is_capturing():
        return each(lift, run())
    with torch.random.fork_rng(devices=[]):  # a CUDA generator cannot be read during a capture
        results = each(lift, call())
    add_to_graph(functools.partial(compute_again, run, each(on_host_if_cuda, results)))
    return results


def on_host_if_cuda(value):
    return on_host(value) if isinstance(value, torch.Tensor) and value.is_cuda else None


def compute_again(run, places):
    for place, result in zip(tree_leaves(places), tree_leaves(run()), strict=True):
        if place is not None and place.data_ptr() != result.data_ptr():
            place.copy_(result)


def assert_in_range(op, args, kwargs):
    """On a GPU an index that is out of range fails a device-side assert, and the op returns as usual."""
    try:
        return op(*args, **kwargs)
    except (IndexError, RuntimeError) as error:
        if "out of" not in str(error):
            raise
    lib.mock_fault(ASSERT)
    indices = tree_map_only(torch.Tensor, torch.zeros_like, args[1:])
    return op(args[0], *indices, **kwargs)


@hidden_from_dynamo
def eager_kernel(name, overload, /, *args, **kwargs):
    """A real kernel is seen by no mode, autocast or autograd, so this one hides from them."""
    with (
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableAutocast(),
        torch._C._AutoDispatchBelowADInplaceOrView(),
    ):
        return compute(name, overload, args, kwargs)


def patch(_):
    registered = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that kernels are being replaced
        for full_name in [name[6:] for name in registered if name.startswith("aten::")] + COMPOSITE:
            name, _, overload = full_name.partition(".")
            results = torch._C._get_schema(f"aten::{name}", overload).returns
            is_view = any(result.alias_info and not result.alias_info.is_write for result in results)
            if name not in NATIVE and not is_view:
                kernels.impl(
                    full_name, functools.partial(eager_kernel, name, overload), "CUDA", allow_override=True
                )
    torch._C._set_cudnn_enabled(False)
    for attention in ("flash", "mem_efficient", "cudnn"):
        getattr(torch.backends.cuda, f"enable_{attention}_sdp")(False)
