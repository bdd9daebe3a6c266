"""XLA's CPU compiler, as a backend under test."""

import importlib.metadata
import itertools

import torch

from gnaw import mlir
from gnaw.case import Case, arguments, retrace
from gnaw.export import cases, xla
from gnaw.export.lower import Options
from gnaw.export.lower import lower as lower_function
from gnaw.native import Json


def lower(case: Case) -> Json:
    """What src/harness/backends/xla.c needs. XLA compiles only static sizes: those of the inputs."""
    mlir.require()
    module = retrace.CaseModule(case)
    function = cases.lower_case(module, False, Options(metadata=False))
    # This refuses a module that gnaw has lowered wrongly, before XLA can be blamed for it.
    mlir.refine(function.text, xla.shapes_of([*module.examples, *function.constants]))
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


def warm_up() -> None:
    """Loads what lowering needs. XLA's client is left to each query, since it starts threads."""
    square = torch.ones(4, 4)
    function = lower_function(lambda x: (x @ x).softmax(-1).sum(), [square])
    if mlir.is_installed():
        mlir.refine(function.text, xla.shapes_of([square]))
        importlib.import_module("jaxlib.xla_client")
