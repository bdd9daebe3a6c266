"""The text of the hooks, in Inductor's Python wrapper and in its C++ wrapper."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from torch._inductor.codegen.wrapper import PythonWrapperCodegen, WrapperLine
from torch._inductor.utils import IndentedBuffer
from torch._inductor.virtualized import V

from gnaw.trace.sites import Site

# Without GNAW_TAP the hooks do nothing, so a package that has them runs anywhere. See src/gnaw.h.
_CPP_PRELUDE = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
namespace gnaw_hooks {
static void* find(const char* name) {
    const char* path = secure_getenv("GNAW_TAP");
    if (!path || !*path) return nullptr;
    void* library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    void* function = library ? dlsym(library, name) : nullptr;
    if (!function) {
        fprintf(stderr, "gnaw: GNAW_TAP: %s%c", dlerror(), 10);
        exit(3);
    }
    return function;
}
template <typename T> static void* handle(const T& tensor) {
    if constexpr (std::is_convertible_v<const T&, AtenTensorHandle>) return AtenTensorHandle(tensor);
    else return nullptr;
}
[[maybe_unused]] static void scalar(const char* name, double value) {
    static auto tap = (void (*)(const char*, double))find("gnaw_tap_scalar");
    if (tap) tap(name, value);
}
template <typename... T> static void* before(const char* site, const T&... tensors) {
    static auto tap = (void* (*)(const char*, void* const*, int))find("gnaw_tap_before");
    void* handles[] = {handle(tensors)..., nullptr};
    return tap ? tap(site, handles, sizeof...(T)) : nullptr;
}
template <typename... T> static void after(void* launch, const char* key, const T&... tensors) {
    static auto tap = (void (*)(void*, const char*, void* const*, int))find("gnaw_tap_after");
    void* handles[] = {handle(tensors)..., nullptr};
    if (tap) tap(launch, key, handles, sizeof...(T));
}
}
"""


def _prepare(wrapper: PythonWrapperCodegen) -> None:
    while parent := getattr(wrapper, "parent_wrapper", None):
        wrapper = parent
    if not hasattr(wrapper, "has_gnaw_hooks"):
        wrapper.has_gnaw_hooks = True
        wrapper.header.splice(
            _CPP_PRELUDE if V.graph.cpp_wrapper else "import gnaw.trace.runtime as gnaw_hooks"
        )


def _call(function: str, first: Iterable[str], tensors: Iterable[str]) -> str:
    if not V.graph.cpp_wrapper:
        return f"gnaw_hooks.{function}({', '.join([*first, *tensors])})"
    if getattr(V.graph.wrapper_code, "allow_stack_allocation", False):
        tensors = (f"borrow_arrayref_tensor_as_tensor({tensor})" for tensor in tensors)
    return f"gnaw_hooks::{function}({', '.join([*first, *tensors])});"


@dataclass
class _Hook:
    """The two lines around a launch. The first is filled in last, since it may quote the lines between."""

    site: Site
    variable: str
    key: str
    place: int = 0

    def open(self, code: IndentedBuffer) -> None:
        for name, expression in self.site.scalars.items():
            code.writeline(_call("scalar", [json.dumps(name), expression], ()))
        self.place = len(code._lines)
        code.writeline("@")

    def close(self, code: IndentedBuffer) -> None:
        between = [line.strip() for line in code._lines[self.place + 1 :] if isinstance(line, str)]
        ignored = ("#", "//", "assert_", "gnaw_hooks", "gnaw_launch", "void* gnaw_launch")
        self.site.source = self.site.source or "\n".join(
            line for line in between if line and not line.startswith(ignored)
        )
        declaration, prefix = ("void* ", "") if V.graph.cpp_wrapper else ("", "b")
        present = [argument.expression for argument in self.site.arguments if argument.role != "new"]
        call = _call("before", [f'{prefix}"{self.site.encode()}"'], present)
        code._lines[self.place] = code._lines[self.place].replace(
            "@", f"{declaration}{self.variable} = {call}"
        )
        everything = [argument.expression for argument in self.site.arguments]
        code.writeline(_call("after", [self.variable, f'"{self.key}"'], everything))


@dataclass
class _Line(WrapperLine):
    codegen: Any


def surround(wrapper: PythonWrapperCodegen, site: Site, key: str, write_launch: Any) -> None:
    """Puts hooks around a launch. `key` identifies the site for --blame, and is otherwise empty."""
    _prepare(wrapper)
    hook = _Hook(site, f"gnaw_launch_{len(wrapper.lines)}", key)
    wrapper.writeline(_Line(hook.open))
    write_launch()
    wrapper.writeline(_Line(hook.close))


def show_to_blame(wrapper: PythonWrapperCodegen, key: str, variables: Iterable[str]) -> None:
    _prepare(wrapper)
    wrapper.writeline(_call("after", ["nullptr" if V.graph.cpp_wrapper else "None", f'"{key}"'], variables))
