"""Changes to Inductor that leave the code that it generates as it is."""

import contextlib
import functools
import importlib
import inspect
import itertools
import os
import pkgutil
import platform
import shlex
import shutil
from collections.abc import Callable
from typing import Any

import torch

from gnaw import internals
from gnaw.errors import GnawError


def _build_atomically(run: Callable[[str, str], None], command: str, cwd: str) -> None:
    """Inductor trusts any file in its cache, so a build that is killed must not leave half of one."""
    words = shlex.split(command)
    if "-o" not in words or "-E" in words:
        return run(command, cwd)
    at = words.index("-o") + 1
    target = os.path.join(cwd, words[at])
    words[at] = f"{target}.{os.getpid()}.partial"
    run(shlex.join(words), cwd)
    os.replace(words[at], target)


def _reuse_objects(run: Callable[[str, str], None], command: str, cwd: str) -> None:
    """Caches AOTInductor's object files. Each takes seconds to build, and many queries share a source."""
    words = shlex.split(command)
    if "-c" not in words or not words[1].endswith((".wrapper.cpp", ".kernel.cpp")):
        return run(command, cwd)
    source, target = words[1], words[words.index("-o") + 1]
    with open(os.path.join(cwd, source), "rb") as file:
        # Each earlier build has added its command to the source.
        text = file.read().partition(b"\n// Compile cmd")[0].rstrip()
    flags = [torch.__version__, *(word for word in words if word not in (source, target))]
    cache = internals.find("torch._inductor.codecache:")
    kept = cache.get_path(cache.code_hash(text, repr(flags)), "gnaw.o")[2]
    if os.path.exists(kept):
        shutil.copyfile(kept, os.path.join(cwd, target))
        return
    run(command, cwd)
    with open(os.path.join(cwd, target), "rb") as built:
        cache.write_atomic(kept, built.read(), make_dirs=True)


def _name_sources(call: Callable[..., None], group: Any, wrapper: Any, *args: Any, **kwargs: Any) -> None:
    """Gives C++ kernels the "Source Nodes" comment that other kernels have in the wrapper."""
    describe = internals.find("torch._inductor.utils:get_kernel_metadata")
    wrapper.make_comment(describe(group.scheduled_nodes, wrapper)[0])
    call(group, wrapper, *args, **kwargs)


@functools.cache
def _probe_up_to_the_best() -> list[Any]:
    isa = internals.find("torch._inductor.cpu_vec_isa:")
    flags = set(isa.x86_isa_checker())
    candidates = (each for each in isa.supported_vec_isa_list if flags.issuperset(str(each).split()))
    return list(itertools.islice(filter(None, candidates), 1))


def _list_best_isa(list_all: Callable[[], list[Any]]) -> list[Any]:
    """Inductor probes each instruction set with a build of seconds, and takes the first unless it is told."""
    is_told = internals.find("torch._inductor.config:").cpp.simdlen is not None
    if is_told or os.getenv("ATEN_CPU_CAPABILITY") or platform.machine() != "x86_64":
        return list_all()
    return _probe_up_to_the_best()


def turn_off_graph_caches() -> None:
    inductor, autograd = internals.find("torch._inductor.config:"), internals.find("torch._functorch.config:")
    inductor.fx_graph_cache = inductor.fx_graph_remote_cache = False
    autograd.enable_autograd_cache = autograd.enable_remote_autograd_cache = False


def prepare() -> None:
    """Turns off graph caches, which would skip the code under test. Caching kernels by source is safe."""
    turn_off_graph_caches()
    internals.wrap("torch._inductor.cpp_builder:run_compile_cmd", _build_atomically)
    internals.wrap("torch._inductor.cpp_builder:run_compile_cmd", _reuse_objects)
    internals.wrap("torch._inductor.cpu_vec_isa:valid_vec_isa_list", _list_best_isa)
    with contextlib.suppress(GnawError):  # only a hint is lost
        internals.wrap("torch._inductor.codegen.cpp:KernelGroup.call_kernel", _name_sources)


def _link_quickly(folder: str, run: Callable[[str, str], None], command: str, cwd: str) -> None:
    """Links against empty stubs of libtorch, since reading its symbols takes a third of a kernel's build. The
    stubs have the real sonames, so the symbols still resolve when the kernel is loaded."""
    words = shlex.split(command)
    for at, word in enumerate(words):
        if word in ("-ltorch", "-ltorch_cpu", "-ltorch_python") and ".main.so" in command:
            name = f"lib{word[2:]}.so"
            empty = os.path.join(folder, f"empty-{name}")
            if not os.path.exists(empty):
                run(
                    shlex.join([words[0], "-shared", "-xc", os.devnull, f"-Wl,-soname,{name}", "-o", empty]),
                    cwd,
                )
            words[at] = f"-Wl,--push-state,--no-as-needed,-l:empty-{name},--pop-state"
    run(shlex.join([*words, f"-L{folder}"]), cwd)


def prepare_for_queries() -> None:
    internals.find("torch._inductor.config:").compile_threads = 1
    with contextlib.suppress(GnawError):  # Dynamo times its guards for a log, which takes a tenth of a query
        internals.wrap("torch._dynamo.guards:profile_guard_manager", lambda *_: 0.0)
    cache = internals.find("torch._inductor.runtime.cache_dir_utils:cache_dir")()
    internals.wrap("torch._inductor.cpp_builder:run_compile_cmd", functools.partial(_link_quickly, cache))


# Modules that a GPU compile imports lazily. Not every version of torch has each.
_LOADED_LATE = (
    "torch._inductor.fx_passes.serialized_patterns.*",
    "torch._inductor.fx_passes.fuse_attention",
    "torch._inductor.fx_passes.pad_mm",
    "torch._inductor.fx_passes.split_cat",
    "torch._inductor.fx_passes.mkldnn_fusion",
    "torch._inductor.codegen.cuda_combined_scheduling",
    "torch._inductor.codegen.cpp_wrapper_gpu",
    "torch._inductor.codegen.halide",
    "torch._inductor.codegen.mps",
    "torch._inductor.codegen.pallas",
    "torch._inductor.codegen.wrapper_fxir",
    "torch._inductor.choices",
    "torch._inductor.cudagraph_trees",
    "sympy.tensor.tensor",
)


def load_for_gpus() -> None:
    """Preloads Inductor's imports and hashes without touching a GPU. Failures are left to the queries."""
    internals.find("torch._inductor.compile_fx:")
    internals.find("torch._inductor.codecache:torch_key")()
    with contextlib.suppress(Exception):
        internals.find("torch._inductor.runtime.triton_compat:triton_key")()
    for name in _LOADED_LATE:
        with contextlib.suppress(Exception):
            module = importlib.import_module(name.removesuffix(".*"))
            for part in pkgutil.iter_modules(module.__path__) if name.endswith(".*") else ():
                importlib.import_module(f"{module.__name__}.{part.name}")


def build_headers() -> None:
    """Precompiles the headers of C++ kernels. Errors are ignored here; a query will report them."""
    with contextlib.suppress(Exception):
        internals.find("torch._inductor.codecache:CppPythonBindingsCodeCache").load_pybinding_async([], "")


def build_probes() -> None:
    """Caches the probes of the other instruction sets, which a Python without gnaw asks for."""
    with contextlib.suppress(Exception):
        inspect.unwrap(internals.find("torch._inductor.cpu_vec_isa:valid_vec_isa_list"))()
