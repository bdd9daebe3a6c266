"""Quicker ways to get Inductor's C++ kernels than to build each by itself."""

import contextlib
import functools
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gnaw import internals

_INCLUDE = re.compile(r"^[ \t]*#include.*\n", re.MULTILINE)


def _codecache() -> Any:
    return internals.find_once("torch._inductor.codecache:")


def count_threads() -> int:
    """How many runs of the C++ compiler Inductor makes at once."""
    return max(1, internals.find("torch._inductor.async_compile:get_compile_threads")())


def _side_by_side(build: Callable[[Any], Any], things: Iterable[Any]) -> None:
    with ThreadPoolExecutor(count_threads()) as pool:
        list(pool.map(build, things))


class _Kernel:
    """One that is not in Inductor's cache."""

    def __init__(self, build: functools.partial[None], load_singly: Callable[[], Callable[..., Any]]) -> None:
        """`load_singly` builds it by itself, unless `build` has."""
        self.build, self.load_singly, builder = build, load_singly, build.args[1][0]
        self.command, self.target = builder.get_command_line(), Path(builder.get_target_file_path())
        self.source = self.target.with_suffix(".cpp")
        self.name = f"kernel_{self.target.name.partition('.')[0]}"
        self.pointer = self.target.with_suffix(".gnaw-batch")  # names the library that has it

    def find_library(self) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            return str(Path(self.pointer.read_text("utf-8")).resolve(strict=True))
        return None

    def load(self) -> Callable[..., Any]:
        if not (library := self.find_library()):
            return self.load_singly()
        cache = type("Batch", (_codecache().CppPythonBindingsCodeCache,), {"entry_function": self.name})
        return cache._load_library_inner(library, "gnaw").kernel  # type: ignore[attr-defined]

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


def _build_together(kernels: list[_Kernel]) -> None:
    """With the flags of the first. Most of the time of a build goes to the header, which they share."""
    texts = {kernel.name: kernel.source.read_text("utf-8") for kernel in kernels}
    includes = dict.fromkeys(line for text in texts.values() for line in _INCLUDE.findall(text))
    whole = "#define PY_SSIZE_T_CLEAN\n" + "".join(includes)
    for name, text in texts.items():
        whole += (
            f"#define kernel {name}\n#define PyInit_kernel PyInit_{name}\n"
            f"namespace of_{name} {{\n{_INCLUDE.sub('', text)}\n}}\n#undef kernel\n#undef PyInit_kernel\n"
        )
    first, source = kernels[0], Path(_codecache().write(whole, "main.cpp")[1])
    library = str(source.with_suffix(".so"))
    paths = {str(first.source): str(source), str(first.target): library}
    command = shlex.join(paths.get(word, word) for word in shlex.split(first.command))
    failed = internals.find("torch._inductor.exc:CppCompileError")
    # If it fails, each is built singly, which gives the error that the user gets.
    with contextlib.suppress(failed, subprocess.CalledProcessError):
        internals.find("torch._inductor.cpp_builder:run_compile_cmd")(command, os.getcwd())
        for kernel in kernels:
            _codecache().write_atomic(str(kernel.pointer), library)


class Kernels:
    """While `skipped`, C++ kernels are not built, and do nothing. While `batched`, those of a graph are built
    in one run of the compiler for each of Inductor's threads."""

    def __init__(self) -> None:
        self.skipped = self.batched = False
        self._missing: dict[str, _Kernel] = {}  # by their source
        # The globals of each generated module that has kernels from a batch, and those by name.
        self._with_batch: list[tuple[dict[str, Any], dict[str, _Kernel]]] = []
        internals.wrap("torch._inductor.async_compile:AsyncCompile.cpp_pybinding", self._bind)
        internals.wrap("torch._inductor.async_compile:AsyncCompile.wait", self._wait)

    def _bind(self, bind: Callable[..., Any], compiler: Any, types: list[str], source: str) -> Any:
        if self.skipped:
            return lambda *_: None
        # A macro would reach into the kernels after it.
        if not self.batched or "#define" in source:
            return bind(compiler, types, source)
        builds: list[Any] = []
        cache = _codecache().CppPythonBindingsCodeCache
        load = cache.load_pybinding_async(types, source, submit_fn=builds.append)
        if builds:
            self._missing[source] = _Kernel(builds[0], load)
        return self._missing.get(source) or load()

    def _wait(self, wait: Callable[..., None], compiler: Any, scope: dict[str, Any]) -> None:
        kernels = {name: thing for name, thing in scope.items() if isinstance(thing, _Kernel)}
        unbuilt = [
            kernel
            for kernel in dict.fromkeys(kernels.values())
            if not kernel.target.exists() and not kernel.find_library()
        ]
        if len(unbuilt) > (threads := count_threads()):
            _side_by_side(_build_together, (unbuilt[first::threads] for first in range(threads)))
        elif len(unbuilt) > 1:
            _side_by_side(lambda kernel: kernel.build(), unbuilt)
        if any(kernel.find_library() for kernel in kernels.values()):
            self._with_batch.append((scope, kernels))
        scope |= {name: kernel.load() for name, kernel in kernels.items()}
        wait(compiler, scope)

    @contextlib.contextmanager
    def batching(self, wanted: bool) -> Iterator[None]:
        before, self.batched = self.batched, wanted
        try:
            yield
        finally:
            self.batched = before

    @property
    def has_batch(self) -> bool:
        return bool(self._with_batch)

    def replace_batches(self) -> None:
        """Gives the compiled code the kernels that Inductor itself would have built."""
        modules, self._with_batch, self._missing = self._with_batch, [], {}
        _side_by_side(lambda kernel: kernel.build(), {k for _, kernels in modules for k in kernels.values()})
        for scope, kernels in modules:
            scope |= {name: kernel.load_singly() for name, kernel in kernels.items()}
