"""A case as StableHLO."""

from dataclasses import replace

import torch
from torch.utils import _pytree as pytree

from gnaw.case import Case, retrace
from gnaw.export import bundle, lower
from gnaw.native import Json


def lower_case(module: retrace.CaseModule, dynamic: bool, options: lower.Options) -> lower.Function:
    function = lower.lower(module, module.examples, module.symbols if dynamic else None, options)
    bundle.refuse_shared_updates([module.examples[at] for at in function.traced.updated], module.examples)
    return function


def _expected(case: Case, function: lower.Function) -> list[torch.Tensor]:
    module = retrace.CaseModule(case)
    with retrace.errors_mean_cannot("run the graph"), torch.no_grad():
        results = [leaf for leaf in pytree.tree_leaves(module(*module.examples)) if leaf is not None]
    results += [module.examples[position] for position in function.traced.updated]
    return [
        torch.as_tensor(result, dtype=getattr(torch, value["dtype"]))
        for result, value in zip(results, function.outputs, strict=True)
    ]


def save(case: Case, path: str, dynamic: bool, options: lower.Options, inline_weights: bool) -> None:
    module = retrace.CaseModule(case)
    weights = {
        position: module.examples[position] for position, node in enumerate(module.nodes) if weight_name(node)
    }
    function = lower_case(module, dynamic, replace(options, inlined=weights if inline_weights else None))
    if function.draws:
        bundle.warn("the graph draws other random numbers than eager mode, so expected/ is empty")
    if dynamic:
        bundle.warn_of_fixed_axes(function, module.symbols, [node["name"] for node in module.nodes])
    sources: list[tuple[str, torch.Tensor] | int] = []
    leaves: list[torch.Tensor] = []
    for node, tensor in zip(module.nodes, module.examples, strict=True):
        if name := weight_name(node):
            sources.append((name, tensor))
        else:
            sources.append(len(leaves))
            leaves.append(tensor)
    trees = pytree.tree_structure((tuple(leaves), {})), pytree.tree_structure((0,) * len(function.outputs))
    program = bundle.StableHloProgram(function, sources, leaves, trees)
    bundle.save_with_example(program, path, [] if function.draws else _expected(case, function))


def weight_name(node: Json) -> str | None:
    return node["value"].get("weight") or (node["name"] if node["value"].get("parameter") else None)
