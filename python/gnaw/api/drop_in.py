"""gnaw.minifier, which stands in for torch._functorch.fx_minifier.minifier."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from gnaw.api import predicate
from gnaw.api.live_graph import LiveGraph
from gnaw.case import arguments
from gnaw.case.retrace import errors_mean_cannot
from gnaw.errors import GnawError
from gnaw.native import Json


def print_state(fx_g: fx.GraphModule, inps: Sequence[Any]) -> None:
    types = [(tuple(x.shape), x.dtype, x.device.type) if isinstance(x, torch.Tensor) else x for x in inps]
    print(f"# {len(fx_g.graph.nodes)} nodes still fail, on the inputs {types}\n{fx_g.code.strip()}\n")


def minifier(
    fail_f: fx.GraphModule,
    inps: Sequence[Any],
    module_fails: Callable[[fx.GraphModule, Sequence[Any]], Any],
    dump_state: Callable[[fx.GraphModule, Sequence[Any]], None] = print_state,
    *,
    save_dir: str | None = None,
    offload_to_disk: bool = False,
    skip_offload: bool = False,
    skip_sanity: bool = False,
    max_granularity: int | None = None,
) -> tuple[fx.GraphModule, Sequence[Any]]:
    """A small module, and its inputs, for which `module_fails` is still true. `dump_state` gets each step.

    Intermediate values are always kept on disk (under `save_dir`, if given), and the search has no
    granularity. So `offload_to_disk`, `skip_offload` and `max_granularity` are accepted, but have no effect.
    """
    if max_granularity is not None and (max_granularity < 1 or max_granularity & (max_granularity - 1)):
        raise RuntimeError(f"max_granularity {max_granularity} not power of two")
    if offload_to_disk and save_dir is None:
        raise AssertionError("offload_to_disk needs a save_dir")
    if save_dir is not None:
        os.makedirs(save_dir, exist_ok=True)
    queries = 0

    def build(graph: Json) -> tuple[fx.GraphModule, list[Any]]:
        return live.module_of(graph), live.inputs_of(graph)

    def fails(graph: Json) -> Any:
        nonlocal queries
        queries += 1
        return module_fails(*build(graph))

    with tempfile.TemporaryDirectory(prefix="gnaw-", dir=save_dir) as store, arguments.opaque_scope():
        live = LiveGraph(fail_f, inps, store)
        if not skip_sanity and not fails(live.case.graph):
            raise RuntimeError("Input graph did not fail the tester")
        dump_state(*build(live.case.graph))
        smallest = predicate.reduce(live.case, fails, lambda graph: dump_state(*build(graph)))
        if smallest is None:
            raise RuntimeError("Input graph did not fail the tester, and no part of it did")
        module, inputs = build(smallest)
    before, after = len(fail_f.graph.nodes), len(module.graph.nodes)
    print(f"gnaw: from {before} nodes to {after}, in {queries} queries", file=sys.stderr)
    if os.environ.get("XLA_HLO_DEBUG", "") not in ("", "0"):
        from gnaw.export.programs import save_torch_model_as_stablehlo

        try:
            with errors_mean_cannot("export the graph"):
                save_torch_model_as_stablehlo(module, tuple(inputs), os.path.abspath("hlo_files"))
        except GnawError as error:
            print(f"gnaw: the reduced graph is not saved in hlo_files: {error}", file=sys.stderr)
    return module, inputs
