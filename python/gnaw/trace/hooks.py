"""Puts hooks around each launch as Inductor writes its wrapper. By then fusion and the reuse of buffers are
settled, so the kernels are those of a run without hooks."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import fx
from torch._inductor import codecache, ir, scheduler
from torch._inductor.codegen.wrapper import PythonWrapperCodegen
from torch._inductor.virtualized import V
from torch.export.pt2_archive._package import AOTICompiledModel

from gnaw import native
from gnaw.internals import around, cudagraphs
from gnaw.trace import sites, wrappers


@dataclass
class _Progress:
    """The state of code generation for one graph and its subgraphs."""

    pending: dict[str, ir.Operation] = field(default_factory=dict)  # what the next fused kernel holds
    sources: dict[str, str] = field(default_factory=dict)
    extern: sites.Site | None = None


def _progress() -> _Progress:
    graph = V.graph
    while hasattr(graph, "parent"):
        graph = graph.parent
    return vars(graph).setdefault("gnaw_progress", _Progress())


def _hook_launches(key_of: Callable[[sites.Site], str]) -> None:
    @around(scheduler.Scheduler, "codegen")
    def start_graph(original: Any, planner: Any) -> None:
        # Clear stale state, left by benchmarking kernels or by an extern call that this is a subgraph of.
        _progress().pending.clear()
        _progress().extern = None
        original(planner)

    @around(scheduler.BaseSchedulerNode, "mark_run")
    def note_operation(original: Any, node: Any) -> None:
        if isinstance(node, scheduler.SchedulerNode):
            _progress().pending[node.get_name()] = node.node
        original(node)

    @around(PythonWrapperCodegen, "define_kernel")
    def note_source(
        original: Any, wrapper: Any, kernel_name: str, kernel_body: str, *a: Any, **k: Any
    ) -> None:
        # A Python wrapper holds the source in a string.
        quoted = kernel_body.split("'''")
        _progress().sources[kernel_name] = (quoted[1] if len(quoted) == 3 else kernel_body).strip()
        original(wrapper, kernel_name, kernel_body, *a, **k)

    @around(PythonWrapperCodegen, "generate_kernel_call")
    def hook_fused(original: Any, wrapper: Any, kernel_name: str, call_args: Any, **options: Any) -> None:
        progress, write = _progress(), functools.partial(original, wrapper, kernel_name, call_args, **options)
        source = progress.sources.get(kernel_name, "")
        if progress.extern:  # the user's own Triton kernel
            progress.extern.kernel, progress.extern.source = kernel_name, source
            return write()
        site = sites.fused(kernel_name, source, call_args, list(progress.pending.values()))
        progress.pending.clear()
        wrappers.surround(wrapper, site, key_of(site), write)

    def hook_extern(operation: ir.ExternKernel, wrapper: Any) -> None:
        del operation.codegen
        progress = _progress()
        site = progress.extern = sites.extern(operation)
        wrappers.surround(wrapper, site, key_of(site), functools.partial(operation.codegen, wrapper))
        progress.extern = None

    @around(scheduler.Scheduler, "codegen_extern_call")
    def await_extern(original: Any, planner: Any, node: Any) -> None:
        # The hooks go after the lines that allocate the call's buffers, and before those that free them.
        if isinstance(node, scheduler.ExternKernelSchedulerNode) and sites.is_launch(node.node):
            node.node.codegen = functools.partial(hook_extern, node.node)
        original(planner, node)


def _separate_graph_cache() -> None:
    """Adds source lines to the FX graph cache key, since hooks embed them in the generated code."""
    version = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))

    @around(codecache.FxGraphHashDetails, "__init__")
    def extend_key(original: Any, details: Any, module: Any, *args: Any, **kwargs: Any) -> None:
        original(details, module, *args, **kwargs)
        parts = module.modules() if isinstance(module, fx.GraphModule) else ()
        graphs = [part.graph for part in parts if isinstance(part, fx.GraphModule)]
        details.gnaw_hooks = version.hexdigest(), sites.to_json([sites.describe_ops(g.nodes) for g in graphs])


def _notice_packages() -> None:
    @around(codecache.AotCodeCompiler, "compile")
    def build(original: Any, *args: Any, **kwargs: Any) -> Any:
        if mark := os.environ.get("GNAW_PACKAGE_MARK"):
            Path(mark).touch()
        return original(*args, **kwargs)

    @around(AOTICompiledModel, "__call__")
    def call(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        launches = native.gnaw_launch_count()
        result = original(model, *args, **kwargs)
        if native.gnaw_launch_count() == launches and not vars(model).get("gnaw_noticed"):
            model.gnaw_noticed = True
            print("gnaw: this package was built without hooks; build it under gnaw trace", file=sys.stderr)
        return result


def install(key_of: Callable[[sites.Site], str] = lambda site: "") -> None:
    """`key_of` gives the key by which the blame module identifies a site."""
    _hook_launches(key_of)
    _separate_graph_cache()
    _notice_packages()
    cudagraphs.install(always=True)  # a CUDA graph replay would skip the hooks
