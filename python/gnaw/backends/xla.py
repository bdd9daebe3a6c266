"""XLA's CPU compiler, as a backend under test and as torch.compile's backend "gnaw_xla"."""

import importlib.metadata
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.nn.attention import SDPBackend, sdpa_kernel

from gnaw import arguments, retrace, to_fx
from gnaw.case import Case
from gnaw.hlo import cases, lower, xla
from gnaw.lib import Json
from gnaw.scene import Scene


def _runner(function: lower.Function, executable: xla.Executable) -> Callable[..., Any]:
    devices = [value.device for value in function.returned]

    def run(*inputs: Any) -> Any:
        tensors = [given for given in inputs if isinstance(given, torch.Tensor)]
        outputs = [
            output.to(device)
            for output, device in zip(executable([*tensors, *function.constants]), devices, strict=True)
        ]
        for position, update in zip(reversed(function.traced.updated), reversed(outputs), strict=False):
            tensors[position].detach().copy_(update)
        return function.unflatten(outputs)

    return run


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
    run = _runner(function, executable)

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


def _laid_out_like(output: Any, traced: Any) -> Any:
    """The code that follows a graph may count on the order of a result's axes in memory."""
    if not isinstance(output, torch.Tensor) or traced.is_contiguous():
        return output
    return torch.empty_permuted(
        output.shape, traced.dim_order(), dtype=output.dtype, device=output.device
    ).copy_(output)


def _compile_aten(module: fx.GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    runners: dict[str, Callable[..., Any]] = {}
    traced = fx.map_arg(module.graph.output_node().args[0], lambda node: node.meta.get("val"))

    def compile_for(inputs: Sequence[Any]) -> Callable[..., Any]:
        def run(*tensors: torch.Tensor) -> Any:
            rest = iter(tensors)
            return retrace.Interpreter(module).run(
                *(next(rest) if isinstance(given, torch.Tensor) else given for given in inputs)
            )

        function = lower.lower(run, [given for given in inputs if isinstance(given, torch.Tensor)])
        return _runner(function, xla.Executable(function.text))

    def call(*inputs: Any) -> list[Any]:
        key = repr([given.shape if isinstance(given, torch.Tensor) else given for given in inputs])
        if key not in runners:
            runners[key] = compile_for(inputs)
        return list(map(_laid_out_like, runners[key](*inputs), traced))

    return make_boxed_func(call)


def compile_graph(module: fx.GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """The entry point. Forward and backward graphs are compiled for each set of sizes that they meet."""
    xla.require()
    with sdpa_kernel(SDPBackend.MATH):
        return aot_autograd(fw_compiler=_compile_aten)(module, example_inputs)
