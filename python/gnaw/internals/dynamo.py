"""Hooks between Dynamo and its backends, and other uses of Dynamo's private API."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch import fx

from gnaw import internals
from gnaw.native import Json


@dataclass
class CompileRequest:
    """A graph that Dynamo is passing to a backend."""

    module: fx.GraphModule
    inputs: Sequence[Any]
    compile: Callable[[], Callable[..., Any]]
    backend: Any  # a name if torch knows it by one, or else the function
    keywords: Json  # "mode" and "options"


def describe_backend(wrapper: Any, patches: Json | None) -> tuple[Any, Json]:
    if not hasattr(wrapper, "compiler_fn"):
        options = wrapper.config | (patches or {})
        return "inductor", {"options": options} if options else {}
    function, name = wrapper.compiler_fn, wrapper.compiler_name
    registered = internals.find("torch._dynamo.backends.registry:_BACKENDS")
    everywhere = name in registered and (
        registered[name] is not None or str(getattr(function, "__module__", "")).startswith("torch.")
    )
    return name if everywhere else function, dict(wrapper.kwargs)


def intercept(handle: Callable[[CompileRequest], Callable[..., Any]]) -> None:
    """Calls `handle` in place of every torch.compile backend. It returns the compiled callable."""

    def call(original: Any, wrapper: Any, module: Any, inputs: Any, **keywords: Any) -> Any:
        compile = functools.partial(original, wrapper, module, inputs, **keywords)
        backend, given = describe_backend(wrapper, keywords.get("config_patches"))
        # torch.cond and other higher-order ops use a debugging backend to run eagerly.
        if getattr(backend, "__module__", None) == "torch._dynamo.backends.debugging":
            return compile()
        return handle(CompileRequest(module, inputs, compile, backend, given))

    internals.wrap("torch:_TorchCompileInductorWrapper.__call__", call)
    internals.wrap("torch:_TorchCompileWrapper.__call__", call)


def intercept_backward(handle: Callable[..., Any]) -> None:
    """Wraps each run of the autograd engine in `handle(original, *args, **kwargs)`."""
    internals.wrap("torch.autograd:_engine_run_backward", handle)


def asks_to_restart(error: BaseException) -> bool:
    """Whether a backend raised this to have Dynamo trace again, or skip the frame."""
    errors = internals.find("torch._dynamo:exc")
    return isinstance(error, (errors.RestartAnalysis, errors.SkipFrame))


def is_compile_error(error: BaseException) -> bool:
    return isinstance(error, internals.find("torch._dynamo.exc:BackendCompilerFailed"))


def is_wrapped_float(placeholder: fx.Node) -> bool:
    """Whether the input is a Python float that Dynamo passes as a tensor."""
    wrapped = getattr(placeholder.meta.get("grapharg"), "pass_arg_as_tensor", False)
    return wrapped and all(user.target == "item" for user in placeholder.users)


def is_static_input(placeholder: fx.Node) -> bool:
    """Whether the input is a parameter, a buffer or another tensor that stays from call to call."""
    marked = placeholder.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    return bool(marked) or isinstance(placeholder.meta.get("example_value"), torch.nn.Parameter)


def is_fake(thing: Any) -> bool:
    return internals.find_once("torch._subclasses.fake_tensor:is_fake")(thing)


def is_tracing() -> bool:
    return internals.find_once("torch._guards:TracingContext").try_get() is not None


def forward_as_it_is(module: fx.GraphModule) -> Callable[..., Any]:
    """Dynamo's modules generate their code at the first call, by when a backend may have edited the graph."""
    internals.find("torch.fx._lazy_graph_module:_LazyGraphModule").force_recompile(module)
    return module.forward


def outside_tracing() -> Any:
    return internals.find("torch._guards:tracing")(None)


def mark(tensor: torch.Tensor, symbolic: Sequence[int]) -> None:
    for axis in range(tensor.dim()):
        (torch._dynamo.maybe_mark_dynamic if axis in symbolic else torch._dynamo.mark_static)(tensor, axis)


def find_backend(name: str) -> Any:
    return internals.find("torch._dynamo.backends.registry:lookup_backend")(name)


def custom_op_files(namespace: str, name: str) -> list[str]:
    """The source files that may have registered an operator, the likeliest first."""
    qualified = f"{namespace}::{name}"
    definition = internals.find("torch._library.custom_ops:OPDEFS").get(qualified)
    function = getattr(definition, "_init_fn", None)
    files = [function.__code__.co_filename] if hasattr(function, "__code__") else []  # type: ignore[union-attr]
    fake = internals.find("torch._library.simple_registry:singleton").find(qualified).fake_impl.kernel
    places = [fake.source] if fake else []
    for line in internals.find("torch._C:_dispatch_dump")(qualified).splitlines():
        places += line.split("registered at ")[1:]
    return files + [place.rpartition(".py:")[0] + ".py" for place in places if ".py:" in place]


def is_tracing_error(error: BaseException) -> bool:
    errors = internals.find("torch._dynamo:exc")
    shapes = internals.find("torch.fx.experimental.symbolic_shapes:ConstraintViolationError")
    return isinstance(error, (errors.TorchDynamoException, shapes)) and not is_compile_error(error)


def uncompiled(model: Any) -> Any:
    """The module or function that went through torch.compile, or `model` itself if it has not."""
    if isinstance(model, internals.find("torch._dynamo.eval_frame:OptimizedModule")):
        return model._orig_mod
    return internals.find("torch._dynamo.eval_frame:innermost_fn")(model)


def triton_launch(node: fx.Node) -> tuple[Any, list[Any], Json] | None:
    """The kernel that a node launches, its grid for each configuration, and its arguments by name."""
    if not isinstance(node.target, torch._ops.HigherOrderOperator) or "kernel_idx" not in node.kwargs:
        return None
    table = internals.find("torch._higher_order_ops.triton_kernel_wrap:kernel_side_table")
    kernel = table.get_kernel(node.kwargs["kernel_idx"])
    given = {**node.kwargs["kwargs"], **table.get_constant_args(node.kwargs["constant_args_idx"])}
    order = {name: index for index, name in enumerate(kernel.arg_names)}
    return (
        kernel,
        node.kwargs["grid"],
        dict(sorted(given.items(), key=lambda item: order.get(item[0], len(order)))),
    )


def is_stream_or_event(thing: Any) -> bool:
    return isinstance(thing, (torch.Stream, torch.Event, torch.cuda.Stream, torch.cuda.Event))


def only_orders_work(node: fx.Node) -> bool:
    """Whether it makes or uses a stream or an event, or waits for a device, and computes nothing."""
    if isinstance(node.meta.get("example_value"), torch.Tensor):
        return False
    waits = node.target in (torch.cuda.synchronize, torch.accelerator.synchronize)
    handles = [part.meta.get("example_value") for part in (node, *node.all_input_nodes)]
    return waits or str(node.target).startswith("streams.") or any(map(is_stream_or_event, handles))


@contextlib.contextmanager
def keeping_streams() -> Iterator[None]:
    """Compiled code finds its streams and events in a global table, which any other compile clears."""
    module = internals.find("torch._dynamo.graph_bytecode_inputs:")
    table, owners = dict(module.index_to_external_object_weakref), list(module.keep_alive)
    try:
        yield
    finally:
        module.index_to_external_object_weakref.update(table)
        module.keep_alive[:] = owners


@contextlib.contextmanager
def unseen_by_the_program() -> Iterator[None]:
    """A block without the program's hooks on saved tensors, such as those of activation checkpointing, and
    without its dispatch modes. A compile in it is not split for DistributedDataParallel."""
    autograd, hooks = torch._C._autograd, []
    while top := autograd._top_saved_tensors_default_hooks(True):
        hooks.append(top)
        autograd._pop_saved_tensors_default_hooks()
    no_modes = internals.find("torch.utils._python_dispatch:_disable_current_modes")
    try:
        with (
            no_modes() if torch._C._len_torch_dispatch_stack() else contextlib.nullcontext(),
            mock.patch.object(torch.nn.parallel.DistributedDataParallel, "_active_ddp_module", None),
        ):
            yield
    finally:
        for pack, unpack in reversed(hooks):
            autograd._push_saved_tensors_default_hooks(pack, unpack)


def has_saved_tensor_hooks() -> bool:
    return bool(torch._C._autograd._top_saved_tensors_default_hooks(True))


def is_recomputing() -> bool:
    """Whether activation checkpointing is repeating a call, which it ends early by an exception."""
    return torch._C._current_graph_task_id() != -1 and has_saved_tensor_hooks()
