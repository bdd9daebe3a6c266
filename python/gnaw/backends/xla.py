"""XLA's CPU compiler, as a backend under test."""

import importlib.metadata
import itertools
from collections.abc import Callable
from typing import Any

import torch

from gnaw import arguments, retrace, to_fx
from gnaw.case import Case
from gnaw.hlo import cases, lower, running, xla
from gnaw.lib import Json
from gnaw.scene import Scene


def _describe(case: Case, function: lower.Function) -> Json:
    """What src/report/script_xla.c needs to make the same call."""
    positions = itertools.count()
    leaves = [
        None
        if kind is type(None)
        else {"result": next(positions), "number": not issubclass(kind, torch.Tensor)}
        for kind in function.traced.leaves
    ]
    returned = function.traced.tree.unflatten(leaves)
    alone = len(case.graph["outputs"]) == 1 and not case.graph.get("bare_output")
    constants = [
        {"values": tensor.flatten().tolist(), "dtype": tensor.dtype, "shape": list(tensor.shape)}
        for tensor in function.constants
    ]
    return {
        "text": function.text,
        "jaxlib": importlib.metadata.version("jaxlib"),
        "constants": [{key: arguments.encode(part) for key, part in each.items()} for each in constants],
        "updated": function.traced.updated,
        "returned": returned[0] if alone else returned,
    }


def build(case: Case) -> Callable[..., Any]:
    """XLA compiles only static sizes, so the case is lowered at those of its inputs."""
    scene = Scene.current
    # Whatever goes wrong in this phase, a crash included, is not XLA's failure.
    with scene.during("lower"), retrace.refusing("lower the graph", "gnaw"):
        xla.require()
        module = retrace.CaseModule(case)
        function = cases.lower_case(module, dynamic=False, metadata=False)
        executable, examples = xla.Executable(function.text), [*module.examples, *function.constants]
        refined, description = executable.refine(examples), _describe(case, function)
    scene.write("stablehlo.json", description)
    executable.compile(examples, refined)
    run = running.runner(function, executable)

    def call(*inputs: Any) -> Any:
        scene.write("stablehlo.json", description)  # A program may have built other graphs since.
        return run(*(given() if isinstance(given, to_fx.Deferred) else given for given in inputs))

    return call


def warm_up() -> None:
    """Loads what lowering needs. XLA's client is left to each query, since it starts threads."""
    square = torch.ones(4, 4)
    function = lower.lower(lambda x: (x @ x).softmax(-1).sum(), [square])
    if xla.is_installed():
        xla.Executable(function.text).refine([square])
        importlib.import_module("jaxlib.xla_client")
