"""Hand-written Triton kernels as source that a case can hold, and back."""

import ast
import functools
import linecache
import re
import sys
import textwrap
from types import ModuleType
from typing import Any

import torch

from gnaw import native
from gnaw.native import Json

_JIT_OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")


class Unprintable(Exception):
    """A kernel uses something that cannot be printed as source code."""


def is_launch(op: Json) -> bool:
    """Whether it launches a Triton kernel, which may mutate any argument without bumping its `_version`."""
    first = (op.get("args") or [None])[0]
    return isinstance(first, dict) and (
        "triton" in first or first.get("opaque") == "TritonKernelWrapperMutation"
    )


def _literal(thing: Any) -> str:
    import triton.language as tl

    if isinstance(thing, tl.constexpr):
        return f"triton.language.constexpr({_literal(thing.value)})"
    if isinstance(thing, tl.dtype):
        return repr(thing)
    if isinstance(thing, float) and not -sys.float_info.max <= thing <= sys.float_info.max:
        return f'float("{thing}")'
    try:
        ast.literal_eval(repr(thing))
    except (ValueError, SyntaxError):
        raise Unprintable(repr(thing)) from None
    return repr(thing)


def _autotune(tuner: Any) -> str:
    if tuner.user_defined_pre_hook or tuner.user_defined_post_hook or any(c.pre_hook for c in tuner.configs):
        raise Unprintable("a hook")
    lines = ["@triton.autotune(", "    configs=["]
    for config in tuner.configs:
        launch = "".join(f", {k}={v!r}" for k, v in config.all_kwargs().items() if k not in config.kwargs)
        own = ", ".join(f"{name!r}: {_literal(value)}" for name, value in config.kwargs.items())
        lines.append(f"        triton.Config({{{own}}}{launch}),")
    lines += ["    ],", f"    key={list(tuner.keys)!r},"]
    lines += [
        f"    {key}={names!r},"
        for key in ("reset_to_zero", "restore_value")
        if (names := getattr(tuner, key))
    ]
    return "\n".join([*lines, ")\n"])


class Sources:
    """The source of one graph's kernels. They share one script's globals, so a name that is already taken
    gets a numeric suffix."""

    def __init__(self) -> None:
        self._owners: dict[str, Any] = {"triton": "triton", "torch": "torch"}
        self._parts: dict[int, tuple[Any, list[str]]] = {}

    def _name(self, wanted: str, owner: Any) -> str:
        name, number = wanted, 1
        while native.gnaw_print_is_hidden(name) or self._owners.setdefault(name, owner) != owner:
            number += 1
            name = f"{wanted}_{number}"
        return name

    def encode(self, kernel: Any) -> Json:
        """Its name, then the statements that define it."""
        return {"triton": self._define(kernel)}

    def _define(self, kernel: Any) -> list[str]:
        if id(kernel) in self._parts:
            return self._parts[id(kernel)][1]
        jitted = kernel.fn if hasattr(kernel, "configs") else kernel
        if not hasattr(jitted, "src"):
            raise Unprintable(type(jitted).__name__)
        function, source = jitted.fn, textwrap.dedent(jitted.src).strip()
        name = self._name(function.__name__, id(kernel))
        tree = ast.parse(source)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        known = function.__globals__ | {key: cell.cell_contents for key, cell in cells}
        local = {*function.__code__.co_varnames, *function.__code__.co_cellvars, function.__name__}
        uses = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id not in local]
        parts, renamed = ["import triton"], False
        for node in (node for node in uses if node.id in known):
            own, *needed = self._define_global(node.id, known[node.id])
            parts += needed
            renamed, node.id = renamed or own != node.id, own
        source = re.sub(r"def \w+", f"def {name}", ast.unparse(tree) if renamed else source, count=1)
        options = ", ".join(
            f"{key}={given!r}" for key in _JIT_OPTIONS if (given := getattr(jitted, key, None))
        )
        decorator = "triton.jit" if hasattr(jitted, "run") else "triton.constexpr_function"
        tuning = _autotune(kernel) if kernel is not jitted else ""
        parts.append(f"{tuning}@{decorator}{f'({options})' if options else ''}\n{source}")
        in_order = sorted(
            dict.fromkeys(parts), key=lambda part: (part.startswith("@"), "import " not in part[:7])
        )
        self._parts[id(kernel)] = kernel, [name, *in_order]
        return [name, *in_order]

    def _define_global(self, wanted: str, thing: Any) -> list[str]:
        home = getattr(thing, "__module__", None) or ""
        if isinstance(thing, ModuleType):
            name = self._name(wanted, thing.__name__)
            return [name, f"import {thing.__name__}" + f" as {name}" * (name != thing.__name__)]
        if home.partition(".")[0] in ("triton", "torch") and hasattr(thing, "__name__"):
            name = self._name(wanted, id(thing))
            return [name, f"from {home} import {thing.__name__}" + f" as {name}" * (name != thing.__name__)]
        if hasattr(thing, "src"):
            return self._define(thing)
        text = _literal(thing)
        name = self._name(wanted, text)
        return [name, f"{name} = {text}"]


@functools.cache
def rebuild(name: str, *parts: str) -> Any:
    source = "\n".join(parts) + "\n"
    file = f"<kernel {hash(source):x}>"
    # Triton reads a kernel's source by way of inspect.
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    namespace = {"__name__": "gnaw_kernel", "torch": torch}
    exec(compile(source, file, "exec"), namespace)
    return namespace[name]


def pick_grid(grids: list[Any], meta: Json) -> Any:
    """The grid for the autotune config that matches `meta`. `grids` holds (config, grid) pairs."""
    return next((grid for config, grid in grids if config.items() <= meta.items()), grids[-1][1])
