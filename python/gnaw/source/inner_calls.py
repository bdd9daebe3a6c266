"""The calls that are made within the compiled calls of a case, each as a case of its own."""

import collections
import contextlib
import gc
import inspect
import random
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._pytree import tree_map

from gnaw import native
from gnaw.case import Case
from gnaw.internals import frames
from gnaw.native import Json
from gnaw.source import lookup, owners, script, state
from gnaw.source.rehearsal import Backward, Call
from gnaw.source.script import Codes, Script

_NOT_A_PLAIN_CALL = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# A function's code, the type of its first argument, and which of the forms of arguments that it gets.
Key = tuple[types.CodeType, type, int]


@dataclass
class _Inner:
    is_users: bool
    codes: Codes = field(default_factory=dict)  # all that runs within it
    cost: int = 0  # the calls that it makes
    scripts: list[Script] = field(default_factory=list)


def _arguments(frame: types.FrameType) -> tuple[list[Any], Json]:
    names, rest, more, given = inspect.getargvalues(frame)
    count = frame.f_code.co_argcount
    args = [given[name] for name in names[:count]] + list(given[rest] if rest else ())
    return args, {name: given[name] for name in names[count:]} | (given[more] if more else {})


def _function_of(frame: types.FrameType) -> types.FunctionType | None:
    """None for a function of a preloaded library, which is frozen. Its wrappers make larger repros."""
    for thing in gc.get_referrers(frame.f_code):
        if type(thing) is types.FunctionType and thing.__code__ is frame.f_code:
            cells = zip(frame.f_code.co_freevars, thing.__closure__ or (), strict=True)
            if all(state.content(cell) is frame.f_locals.get(name, state.ABSENT) for name, cell in cells):
                return thing
    return None


def _call_of(frame: types.FrameType, exports: bool) -> Call | None:
    args, kwargs = _arguments(frame)
    name = frame.f_code.co_name
    method = lookup.unwrapped(inspect.getattr_static(type(args[0]), name, None)) if args else None
    if method and method.__code__ is frame.f_code and inspect.ismethod(getattr(args[0], name)):
        is_module = isinstance(args[0], torch.nn.Module) and name == "forward"
        function: Any = args.pop(0) if is_module else getattr(args.pop(0), name)
    elif not (function := _function_of(frame)):
        return None
    # Arguments that have their defaults would only lengthen the call.
    written = method or function
    for default in reversed(getattr(written, "__defaults__", None) or ()):
        if not args or args[-1] is not default or frame.f_code.co_flags & inspect.CO_VARARGS:
            break
        args.pop()
    return Call(function, tuple(args), kwargs, shows_state=not exports)


class _Follower:
    """Stands in for the compiler. `enter` gets the first call of each kind within each compiled call."""

    def __init__(self, enter: Callable[[Key, types.FrameType], Any]) -> None:
        self.enter, self.options = enter, dict[str, Any]()
        self._open: list[tuple[types.FrameType, _Inner]] = []
        self._forms: dict[Any, list[Any]] = {}
        self._importing: types.FrameType | None = None

    def compile(self, function: Any, *_: Any, **options: Any) -> Any:
        self.options = options

        def call(*args: Any, **kwargs: Any) -> Any:
            self._forms = collections.defaultdict(list)
            sys.setprofile(self._event)
            try:
                return function(*args, **kwargs)
            finally:
                sys.setprofile(None)

        return call

    def _key(self, frame: types.FrameType) -> Key | None:
        code = frame.f_code
        is_special = code.co_name.startswith(("<", "__")) and code.co_name not in ("<lambda>", "__call__")
        args, kwargs = ([], {}) if is_special or code.co_flags & _NOT_A_PLAIN_CALL else _arguments(frame)
        if not script.holds_tensors([args, kwargs]):
            return None
        kind = type(args[0]) if args else type(None)
        forms = self._forms[code, kind]
        form = [(arg.shape, arg.dtype) if type(arg) is torch.Tensor else type(arg) for arg in args]
        if form in forms or len(forms) == native.GNAW_FORMS_OF_A_CALL:
            return None
        forms.append(form)
        return code, kind, len(forms)

    def _event(self, frame: types.FrameType, event: str, _: Any) -> None:
        if event == "return" and self._open and self._open[-1][0] is frame:
            self._open.pop()
        if self._importing or event == "return":
            self._importing = None if event == "return" and frame is self._importing else self._importing
            return
        for _, inner in self._open:
            inner.cost += 1
        if event == "call" and "importlib" in str(frame.f_globals.get("__name__")):
            self._importing = frame
        elif event == "call" and owners.of_globals(frame.f_globals) != "platform":
            if (key := self._key(frame)) and (inner := self.enter(key, frame)):
                self._open.append((frame, inner))
            for _, inner in self._open:
                inner.codes[frame.f_code] = frame.f_globals


def _options_for(call: Call, options: Json) -> Json:
    """Which sizes of an inner call are dynamic is not known, so export is left to find out."""
    if "dynamic_shapes" not in options:
        return options

    def axes(given: Any) -> Any:
        return [torch.export.Dim.AUTO] * given.dim() if isinstance(given, torch.Tensor) else None

    shapes = tree_map(axes, (*call.args, *call.kwargs.values()))
    return options | {"dynamic_shapes": shapes if isinstance(call.function, torch.nn.Module) else (shapes,)}


def write_all(run: Callable[[Any], Any], case: Case) -> list[Json]:
    """Each has its "function", its "cost", whether it "is_users", and "cases": the first with the code of
    libraries lifted, and if that makes a difference, a second with it imported."""
    found: dict[Key, _Inner] = {}
    source = case.json["source"]
    text, exports = "\n".join(source["lines"]), case.settings.get("backend") in ("export", "aoti")
    order = ("loss.backward()" in text) + ("create_graph=True, allow_unused" in text)

    def survey(key: Key, frame: types.FrameType) -> _Inner:
        return found.setdefault(key, _Inner(frame.f_code.co_filename.startswith("<")))

    def write(key: Key, frame: types.FrameType) -> None:
        inner = chosen.get(key)
        with contextlib.suppress(Exception):  # one call that cannot be written must not cost the others
            if inner and (call := _call_of(frame, exports)):
                options = _options_for(call, writer.options)
                inner.scripts = inner.scripts or [Script(options, exports, lifts) for lifts in (True, False)]
                for one in inner.scripts:
                    one.add(call, inner.codes, [random.random.__self__])  # type: ignore[attr-defined]

    for around in frames.PretendingToCompile(), contextlib.nullcontext():
        with contextlib.suppress(Exception), around:
            run(_Follower(survey).compile)
    ranked = sorted(found.items(), key=lambda item: (not item[1].is_users, item[1].cost))
    chosen, writer = dict(ranked[: native.GNAW_INNER_CALLS - 1] + ranked[-1:]), _Follower(write)
    with contextlib.suppress(Exception):
        run(writer.compile)
    calls = []
    for (code, *_), inner in chosen.items():
        cases = []
        for one in inner.scripts:
            with contextlib.suppress(Exception):
                cases.append(one.case(case.store, case.settings, source["check"], Backward(order)))
        distinct = cases[: 1 + (cases[:1] != cases[1:])]
        calls.append(
            {"function": code.co_name, "cost": inner.cost, "is_users": inner.is_users, "cases": distinct}
        )
    return calls
