"""Counts the queries of gnaw.minifier and of PyTorch's, with a predicate that only looks at the graph.

The graph is a GPT-2 in ATen ops. It "fails" while it has each of some ops, drawn by a seed.
"""

import argparse
import contextlib
import io
import operator
import random
import statistics
from collections.abc import Callable
from typing import Any

import gnaw
import torch
from torch import fx
from torch._functorch.fx_minifier import minifier as peer
from torch.fx.experimental.proxy_tensor import make_fx
from transformers import GPT2Config, GPT2Model


def trace_gpt2(layers: int) -> tuple[fx.GraphModule, list[torch.Tensor]]:
    sizes = {"n_layer": layers, "n_embd": 8, "n_head": 2, "vocab_size": 16, "n_positions": 8}
    model = GPT2Model(GPT2Config(**sizes, use_cache=False, bos_token_id=0, eos_token_id=0)).eval()
    weights = {name: weight.detach() for name, weight in model.named_parameters()}

    def call(*inputs: torch.Tensor) -> tuple[torch.Tensor]:
        return (torch.func.functional_call(model, dict(zip(weights, inputs[1:], strict=True)), inputs[0])[0],)

    inputs = [torch.randint(16, (1, 4)), *weights.values()]
    traced = make_fx(call, tracing_mode="fake")(*inputs)
    traced.graph.eliminate_dead_code()
    traced.recompile()
    return traced, inputs


def ops_of(module: fx.GraphModule) -> list[fx.Node]:
    return [node for node in module.graph.nodes if node.op == "call_function"]


def one(ops: list[fx.Node], chance: random.Random) -> list[fx.Node]:
    """A getitem cannot stand without its tuple's op."""
    return [chance.choice([op for op in ops if op.target is not operator.getitem])]


def five_connected(ops: list[fx.Node], chance: random.Random) -> list[fx.Node]:
    chosen = one(ops, chance)
    while len(chosen) < 5:
        op = chance.choice(chosen)
        other = chance.choice([*op.all_input_nodes, *op.users])
        can_stand = other.target is not operator.getitem or other.args[0] in chosen
        if other.op == "call_function" and other not in chosen and can_stand:
            chosen.append(other)
    return chosen


def two_far_apart(ops: list[fx.Node], chance: random.Random) -> list[fx.Node]:
    third = len(ops) // 3
    return one(ops[:third], chance) + one(ops[-third:], chance)


class GaveUp(Exception):
    pass


def count(minifier: Callable[..., Any], graph: Any, culprits: list[fx.Node], limit: int) -> tuple[int, int]:
    """The queries, and the ops that are left."""
    names, queries, left = {op.name for op in culprits}, 0, 0

    def fails(module: fx.GraphModule, _: Any) -> bool:
        nonlocal queries
        if queries == limit:
            raise GaveUp
        queries += 1
        return names <= {op.name for op in ops_of(module)}

    def note(module: fx.GraphModule, _: Any) -> None:
        nonlocal left
        left = len(ops_of(module))

    with contextlib.suppress(GaveUp), contextlib.redirect_stderr(io.StringIO()):
        note(*minifier(*graph, fails, note))
    return queries, left


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=53)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--peer-limit", type=int, default=150, help="queries; 0 leaves the peer out")
    options = parser.parse_args()
    graph = trace_gpt2(options.layers)
    ops = ops_of(graph[0])
    print(f"{len(graph[0].graph.nodes)} nodes, of which {len(ops)} are ops; {options.seeds} seeds\n")
    print("| Culprits | gnaw: median | worst | Exactly minimal | First seed: gnaw | PyTorch's minifier |")
    print("|---|---|---|---|---|---|")
    for draw in one, five_connected, two_far_apart:
        draws = [draw(ops, random.Random(seed)) for seed in range(options.seeds)]
        queries, left = zip(*(count(gnaw.minifier, graph, culprits, 1000) for culprits in draws), strict=True)
        asked, kept = count(peer, graph, draws[0], options.peer_limit) if options.peer_limit else (0, 0)
        theirs = f"{'stopped at ' * (asked == options.peer_limit)}{asked}, with {kept} left" if asked else ""
        print(
            f"| {draw.__name__.replace('_', ' ')} | {statistics.median(queries):g} | {max(queries)} "
            f"| {left.count(len(draws[0]))} of {len(draws)} | {queries[0]} | {theirs} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
