"""Quicker ways for a query to get Inductor's C++ kernels than to build each by itself."""

import contextlib
import os
import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gnaw import internals

_INCLUDE = re.compile(r"^[ \t]*#include.*\n", re.MULTILINE)


def _codecache() -> Any:
    return internals.find_once("torch._inductor.codecache:")


class _Kernel:
    """One that is not in Inductor's cache."""

    def __init__(self, builder: Any, build_singly: Callable[[], Callable[..., Any]]) -> None:
        self.build_singly = build_singly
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
            return self.build_singly()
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
    in one run of the compiler."""

    def __init__(self) -> None:
        self.skipped = self.batched = False
        self._missing: dict[str, _Kernel] = {}  # by their source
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
            self._missing[source] = _Kernel(builds[0].args[1][0], load)
        return self._missing.get(source) or load()

    def _wait(self, wait: Callable[..., None], compiler: Any, scope: dict[str, Any]) -> None:
        kernels = {name: thing for name, thing in scope.items() if isinstance(thing, _Kernel)}
        unbuilt = [
            kernel
            for kernel in dict.fromkeys(kernels.values())
            if not kernel.target.exists() and not kernel.find_library()
        ]
        if len(unbuilt) > 1:
            _build_together(unbuilt)
        scope |= {name: kernel.load() for name, kernel in kernels.items()}
        wait(compiler, scope)
