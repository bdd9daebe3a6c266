"""Hooks around whole calls of compiled functions, and what Dynamo and export keep on Python objects."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch.autograd import forward_ad

from gnaw import internals
from gnaw.internals import dynamo
from gnaw.native import Json

_MARKS = {
    "_dynamo_dynamic_indices": "mark_dynamic",
    "_dynamo_weak_dynamic_indices": "maybe_mark_dynamic",
    "_dynamo_static_indices": "mark_static",
    "_dynamo_unbacked_indices": "decorators.mark_unbacked",
}
_OPTIONS = ("fullgraph", "dynamic", "mode", "options")

Handler = Callable[[Callable[..., Any], tuple[Any, ...], Json], Any]


def hide_from_dynamo(function: Any, with_callees: bool = False) -> None:
    """Dynamo does not compile its frames, even while a compiled function runs."""
    hooks = internals.find("torch._C._dynamo.eval_frame:")
    action = hooks._FrameAction
    strategy = hooks._FrameExecStrategy(action.SKIP, action.SKIP if with_callees else action.DEFAULT)
    hooks.set_code_exec_strategy(function.__code__, strategy)


def _is_users(frame: Any, passing: tuple[str, ...]) -> bool:
    while frame.f_globals.get("__name__") in passing:
        frame = frame.f_back
    return not str(frame.f_globals.get("__name__")).startswith(("torch.", "gnaw"))


def _find_frame(module: str, function: str) -> Any:
    frame: Any = sys._getframe()
    while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != (module, function):
        frame = frame.f_back
    return frame


@dataclass
class Request:
    """What the program has asked to be compiled or exported."""

    model: Any
    backend: Any  # a name if torch knows it by one, or else the function
    options: Json


def _find_request(function: Any) -> Request | None:
    """None if torch itself has called torch.compile, as torch.cond does."""
    frame = _find_frame("torch", "compile")
    if not frame or not _is_users(frame, ("torch", "torch.compiler", "torch.nn.modules.module")):
        return None
    given = frame.f_locals
    options = {key: given[key] for key in _OPTIONS if given[key] not in (None, "default")}
    model = function if isinstance(given["model"], type) else dynamo.uncompiled(given["model"])
    if getattr(model, "__name__", None) == "_call_impl":  # from Module.compile
        model = model.__self__
    kept = {key: held for key, held in options.items() if held is not False or key == "dynamic"}
    return Request(model, dynamo.describe_backend(given["backend"], None)[0], kept)


def intercept_export(handle: Callable[[Request, tuple[Any, ...], Json, Callable[[], Any]], Any]) -> None:
    """Calls `handle(request, args, kwargs, export)` in place of the program's own torch.export.export."""

    def wrap(
        original: Any, module: Any, args: Any, kwargs: Any = None, dynamic_shapes: Any = None, **more: Any
    ) -> Any:
        export = functools.partial(original, module, args, kwargs, dynamic_shapes, **more)
        frame = _find_frame("torch.export", "export")
        if not frame or not _is_users(frame, ("torch.export",)) or not isinstance(args, tuple):
            return export()
        given = more | {"dynamic_shapes": dynamic_shapes, "pre_dispatch": None}
        request = Request(module, "export", {key: held for key, held in given.items() if held})
        return handle(request, args, kwargs or {}, export)

    internals.wrap("torch.export._trace:_export", wrap)


def intercept_exported_calls(handler_for: Callable[[Any, Any], Handler | None]) -> None:
    """For each `program.module()`, `handler_for(program, module)` may give a handler for its calls."""

    def wrap(original: Any, program: Any, *args: Any, **kwargs: Any) -> Any:
        module = original(program, *args, **kwargs)
        handle = handler_for(program, module) if _is_users(sys._getframe(2), ()) else None
        if handle:
            plain = type(module).__call__  # each GraphModule has a class of its own

            def call(own: Any, *args: Any, **kwargs: Any) -> Any:
                if torch.compiler.is_compiling():
                    return plain(own, *args, **kwargs)
                return handle(functools.partial(plain, own), args, kwargs)

            type(module).__call__ = call
        return module

    internals.wrap("torch.export:ExportedProgram.module", wrap)


def intercept(handler_for: Callable[[Request | None, Callable[..., Any]], Handler | None]) -> None:
    """For each function that goes through torch.compile, `handler_for(request, function)` may give a handler
    for its calls, which gets the compiled function and the arguments."""
    set_callback = internals.find("torch._C._dynamo.eval_frame:set_eval_frame")

    def wrap(original: Any, context: Any, function: Any) -> Any:
        compiled = original(context, function)
        if isinstance(function, (torch.nn.Module, type)) or context.export:
            return compiled  # it has come here again, with the module's __call__
        handle = handler_for(_find_request(function), dynamo.uncompiled(function))
        if not handle:
            return compiled

        @functools.wraps(compiled)
        def call(*args: Any, **kwargs: Any) -> Any:
            outer = set_callback(None)
            if outer is not None:  # an outer compiled function is running
                set_callback(outer)
                return compiled(*args, **kwargs)
            return handle(compiled, args, kwargs)

        hide_from_dynamo(call)
        call._torchdynamo_wrapper_id = id(call)  # type: ignore[attr-defined]
        return call

    internals.wrap("torch._dynamo.eval_frame:OptimizeContext.__call__", wrap)


def bypass() -> None:
    """Makes the program's torch.compile return what it is given."""

    def wrap(original: Any, context: Any, function: Any) -> Any:
        return function if _find_request(function) else original(context, function)

    internals.wrap("torch._dynamo.eval_frame:OptimizeContext.__call__", wrap)


def is_being_traced() -> bool:
    """By export, by fx or by the JIT, which see through a compiled function."""
    symbolic = internals.find("torch.fx._symbolic_trace:is_fx_symbolic_tracing")()
    return dynamo.is_tracing() or symbolic or torch.compiler.is_compiling() or torch._C._is_tracing()


def why_not_to_rehearse() -> str | None:
    """What would notice another run of a call here and now."""
    if torch._C._current_graph_task_id() != -1:
        return "it is made in a backward pass"
    if dynamo.has_saved_tensor_hooks():
        return "it runs under activation checkpointing, or other hooks on saved tensors"
    if torch._C._len_torch_dispatch_stack() or torch._C._functorch.maybe_current_level() is not None:
        return "it runs under a dispatch mode or a transform of torch.func"
    return None


def count_compiles() -> int:
    """Rises whenever Dynamo traces a frame."""
    return sum(internals.find_once("torch._dynamo.convert_frame:FRAME_COMPILE_COUNTER").values())


def is_disabled(function: Any) -> bool:
    return bool(getattr(function, "_torchdynamo_disable", False))


class PretendingToCompile(contextlib.ExitStack):
    """A block in which eager mode takes the branches that are meant for the compiler."""

    def __enter__(self) -> "PretendingToCompile":
        self.enter_context(mock.patch.object(torch.compiler, "_is_compiling_flag", True))
        asks = torch.compiler.is_dynamo_compiling
        self.callback(setattr, asks, "__code__", asks.__code__)
        asks.__code__ = _asked_by_program.__code__
        return self


def _asked_by_program() -> bool:
    """torch's own code would take it that it is being traced."""
    return not __import__("sys")._getframe(1).f_globals.get("__name__", "").startswith("torch.")


@contextlib.contextmanager
def no_dispatch_modes() -> Iterator[None]:
    disable = internals.find("torch.utils._python_dispatch:_disable_current_modes")
    with disable() if torch._C._len_torch_dispatch_stack() else contextlib.nullcontext():
        yield


def set_version(tensor: torch.Tensor, version: int) -> None:
    torch._C._autograd._unsafe_set_version_counter((tensor,), (version,))


def is_in_dual_level() -> bool:
    return forward_ad._current_level >= 0


def tangent_of(tensor: torch.Tensor) -> torch.Tensor | None:
    return forward_ad.unpack_dual(tensor).tangent if is_in_dual_level() else None


def marks_of(tensor: torch.Tensor) -> dict[str, list[int]]:
    """By the function of torch._dynamo that makes each."""
    return {mark: sorted(vars(tensor)[name]) for name, mark in _MARKS.items() if vars(tensor).get(name)}


def source_of_dim(thing: Any) -> str | None:
    """For a part of the `dynamic_shapes` of an export."""
    if type(thing).__module__ != "torch.export.dynamic_shapes":
        return None
    if hasattr(thing, "root"):
        return thing.__name__.replace(thing.root.__name__, str(source_of_dim(thing.root)), 1)
    ends = {end: getattr(thing, end, None) for end in ("min", "max")}
    bounds = [f"{end}={size}" for end, size in ends.items() if isinstance(size, int) and 0 < size < 1 << 62]
    if hasattr(thing, "type"):
        return f"torch.export.Dim.{thing.type.name}" + f"({', '.join(bounds)})" * bool(bounds)
    return (
        f"torch.export.Dim({', '.join([repr(thing.__name__), *bounds])})"
        if hasattr(thing, "__name__")
        else None
    )
