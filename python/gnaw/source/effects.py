"""Watching a rehearsal: saving the state that it reaches, and stopping before a lasting effect."""

import contextlib
import logging
import os
import re
import sys
import threading
import types
import warnings
from collections.abc import Iterator
from typing import Any, TextIO
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gnaw.internals import frames
from gnaw.run import wide
from gnaw.source import owners
from gnaw.source.snapshot import Snapshot
from gnaw.source.state import Irreversible, has_storage

_SYSTEM_CALLS = {"open", "write", "remove", "unlink", "rename", "replace", "mkdir", "rmdir", "system", "fork"}
_SYSTEM_CALLS |= {
    "fork_exec",
    "posix_spawn",
    "chdir",
    "kill",
    "_exit",
    "start_new_thread",
}
_SYSTEM_CALLS |= {"start_joinable_thread", "input", "breakpoint"}
_SYSTEM_MODULES = {"posix", "io", "_io", "_thread", "_posixsubprocess", "builtins"}
_REGISTRIES = (
    "torch.utils._pytree",
    "torch.utils._cxx_pytree",
    "torch.library",
    "torch._library",
    "torch._dynamo.decorators",
)
_HOUSEKEEPERS = ("tokenize", "linecache", "torch._dynamo", "torch._inductor", "torch._logging")

# Matched against "module:function".
_LASTING = re.compile(
    r"(socket|queue|subprocess):|threading:(acquire|release|set|wait|notify)|torch\.serialization:save"
    r"|torch\.distributed\.(distributed_c10d|_functional_collectives):(all_|reduce|broadcast|gather|scatter|i?send|i?recv|barrier)"
    r"|torch\.(utils\._(cxx_)?pytree|library|_library\.\w+|_dynamo\.decorators):"
    r"(_?(private_)?register_|define$|impl$|custom_op$|allow_in_graph$)"
)

_thread = threading.local()


def is_without_compiler() -> bool:
    return getattr(_thread, "is_without_compiler", False)


@contextlib.contextmanager
def without_compiler() -> Iterator[None]:
    """A block in which the program's compiled functions are to run as they were written."""
    _thread.is_without_compiler = True
    try:
        yield
    finally:
        _thread.is_without_compiler = False


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """For a compile that torch makes in eager mode, as for torch.cond: Dynamo would trace the watcher."""
    watcher = sys.getprofile()
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(watcher)


class _Writes(TorchDispatchMode):
    """Copies a storage just before it is first written."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()
        self.snapshot = snapshot

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        with paused():
            schema, kwargs = op._schema, kwargs or {}
            given = dict(zip((parameter.name for parameter in schema.arguments), args, strict=False)) | kwargs
            written = [given.get(p.name) for p in schema.arguments if p.alias_info and p.alias_info.is_write]
            for tensor in filter(has_storage, wide.tensors_in(written)):
                if (
                    tensor.untyped_storage()._cdata in self.snapshot.viewed
                    and torch.is_grad_enabled()
                    and any(t.requires_grad for t in wide.tensors_in(args, kwargs))
                ):
                    raise Irreversible("it updates a view with a value that needs a gradient")
                self._before_write(tensor.untyped_storage())
        return op(*args, **kwargs)

    def _before_write(self, storage: torch.UntypedStorage) -> None:
        if storage._cdata not in self.snapshot.uncopied and storage._cdata not in self.snapshot.copied:
            return
        for tensor in self.snapshot.with_history:
            if has_storage(tensor) and tensor.untyped_storage()._cdata == storage._cdata:
                raise Irreversible("it updates a tensor that is not a leaf of autograd")
        self.snapshot.copy_storage(storage)


def _is_housekeeping(frame: Any) -> bool:
    """Whether a system call only reads source for a warning, or serves the compiler's caches."""
    while frame and owners.of_globals(frame.f_globals) == "platform":
        if str(frame.f_globals.get("__name__")).startswith(_HOUSEKEEPERS):
            return True
        frame = frame.f_back
    return False


def _is_torchs_own(frame: Any) -> bool:
    """Whether torch registers something for itself, as it does when a feature is first used."""
    while frame and str(frame.f_globals.get("__name__")).startswith(_REGISTRIES):
        frame = frame.f_back
    return bool(frame) and str(frame.f_globals.get("__name__")).startswith("torch.")


class Watcher:
    """Follows the Python calls of a run. `codes` collects the code that ran, with its globals."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.codes: dict[types.CodeType, dict[str, Any]] = {}
        self.imported: set[str] | None = None  # if given, any other import raises MustImport
        self.refusal: Irreversible | None = None
        self.may_run_backward = False
        self._known: set[types.CodeType] = set()
        self._importing: types.FrameType | None = None
        self._sees_writes = False

    def _needs_to_see_writes(self) -> bool:
        snapshot = self.snapshot
        may_give_history = snapshot.viewed and any(tensor.requires_grad for tensor in snapshot.tensors)
        return bool(snapshot.uncopied or snapshot.with_history or may_give_history)

    def _enter(self, frame: types.FrameType) -> None:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        if module.startswith(("importlib", "_frozen_importlib")):
            name = frame.f_locals.get("name") if code.co_name == "_find_and_load" else None
            if (
                name
                and self.imported is not None
                and name not in self.imported
                and not owners.is_platforms(name)
            ):
                raise MustImport(name)
            self._importing = frame  # a module is set up once, whichever run imports it
        elif owners.of_globals(frame.f_globals) != "platform":
            self._known.add(code)
            self.codes[code] = frame.f_globals
            with torch._C._DisableFuncTorch():  # inside torch.func.grad the copies would have no storage
                self.snapshot.add_globals(frame.f_globals, code)
            if not self._sees_writes and self._needs_to_see_writes():
                raise _Restart
        elif _LASTING.match(f"{module}:{code.co_name}"):
            if not (module.startswith(_REGISTRIES) and _is_torchs_own(frame)):
                raise Irreversible(f"it calls {module}.{code.co_name}")
        elif module == "torch.autograd" and code.co_name in ("backward", "grad"):
            if not self.may_run_backward and self.snapshot.with_history:
                raise Irreversible("it runs a backward pass that may reach an older graph")
        elif module.startswith("torch._higher_order_ops") and code.co_name == "__call__":
            if self._sees_writes:
                raise Irreversible("it has a higher-order op, whose updates of tensors cannot be watched")
        else:
            self._known.add(code)

    def _call_builtin(self, frame: types.FrameType, builtin: Any) -> None:
        name = builtin.__name__
        if name in _SYSTEM_CALLS and builtin.__module__ in _SYSTEM_MODULES:
            if not _is_housekeeping(frame):
                raise Irreversible(f"it calls {name}()")
        elif name == "detach_" and any(builtin.__self__ is tensor for tensor in self.snapshot.with_history):
            raise Irreversible("it detaches a tensor in place")
        elif name == "numpy" and isinstance(tensor := builtin.__self__, torch.Tensor) and has_storage(tensor):
            storage = tensor.untyped_storage()
            if storage._cdata in self.snapshot.uncopied:
                self.snapshot.copy_storage(storage)

    def _event(self, frame: types.FrameType, event: str, builtin: Any) -> None:
        try:
            if self._importing:
                self._importing = None if event == "return" and frame is self._importing else self._importing
            elif event == "call" and frame.f_code not in self._known:
                self._enter(frame)
            elif event == "c_call":
                self._call_builtin(frame, builtin)
        except Irreversible as refusal:
            self.refusal = refusal  # in case the program swallows it
            raise
        except Exception as error:  # it must not pass for an error of the program's
            self.refusal = Irreversible(f"gnaw cannot follow it ({type(error).__name__}: {error})")
            raise self.refusal from error

    def run(self, function: Any, may_run_backward: bool = False) -> Any:
        """Raises Irreversible if it had to stop the function."""
        self.may_run_backward, self.refusal, outer = may_run_backward, None, sys.getprofile()
        if outer is not None and not callable(outer):
            raise Irreversible("a profiler is running")
        self._sees_writes = self._needs_to_see_writes()
        try:
            with _Writes(self.snapshot) if self._sees_writes else contextlib.nullcontext():
                try:
                    sys.setprofile(self._event)
                    return function()
                finally:
                    sys.setprofile(outer)
                    if self.refusal:
                        raise self.refusal
        except _Restart:
            self.snapshot.restore()
            return self.run(function, may_run_backward)


class MustImport(Irreversible):
    """The run imports a module for the first time, whose effects on the saved state are there to stay."""


class _Restart(Irreversible):
    """A global has turned out to hold a tensor whose updates have to be watched."""


def _log_only_once(handle: Any) -> Any:
    def once(logger: logging.Logger, record: logging.LogRecord) -> None:
        frame: Any = sys._getframe()
        while frame and not frame.f_code.co_name.endswith("_once"):
            frame = frame.f_back
        if frame:
            with paused():
                handle(logger, record)

    return once


@contextlib.contextmanager
def muted() -> Iterator[TextIO]:
    """Drops what is logged, and yields what is printed. Warnings, and what `warning_once` logs, would not
    show again in the program's own run, so they pass."""
    stderr, show = sys.stderr, warnings.showwarning
    # catch_warnings(record=True) puts a list's append there, and the program's own run will fill that list.
    is_recording = isinstance(getattr(warnings, "_showwarnmsg_impl", None), types.BuiltinMethodType)

    def show_warning(
        message: Any, category: Any, filename: str, lineno: int, file: Any = None, line: Any = None
    ) -> None:
        with paused():
            if not is_recording:
                show(message, category, filename, lineno, file or stderr, line)

    with (
        open(os.memfd_create("printed"), "w", errors="replace") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
        mock.patch.object(logging.Logger, "handle", _log_only_once(logging.Logger.handle)),
        mock.patch.object(warnings, "showwarning", show_warning),
    ):
        yield nowhere


def other_thread_runs_program() -> bool:
    """Whether another thread is in the user's code, so that undoing a run could undo its work too."""
    for thread, innermost in sys._current_frames().items():
        frame: Any = innermost if thread != threading.get_ident() else None
        while frame and owners.of_globals(frame.f_globals) != "user":
            frame = frame.f_back
        if frame:
            return True
    return False


frames.hide_from_dynamo(Watcher._event, with_callees=True)
