"""Running graphs on XLA, as torch.compile's backend "gnaw_xla" does."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.nn.attention import SDPBackend, sdpa_kernel

from gnaw import mlir
from gnaw.case import retrace
from gnaw.export import lower, xla


def runner(function: lower.Function, executable: xla.Executable) -> Callable[..., Any]:
    devices = [value.device for value in function.returned]

    def run(*inputs: Any) -> Any:
        tensors = [given for given in inputs if isinstance(given, torch.Tensor)]
        seed = [torch.randint(2**62, (), device="cpu")] if function.draws else []
        outputs = [
            output.to(device)
            for output, device in zip(
                executable([*tensors, *function.constants, *seed]), devices, strict=True
            )
        ][: len(devices) - len(seed)]
        for position, update in zip(reversed(function.traced.updated), reversed(outputs), strict=False):
            tensors[position].detach().copy_(update)
        return function.unflatten(outputs)

    return run


def _laid_out_like(output: Any, traced: Any) -> Any:
    """Restores the traced dim order, since code after the graph may rely on the output's strides."""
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

        examples = [given for given in inputs if isinstance(given, torch.Tensor)]
        function = lower.lower(run, examples, options=lower.Options(may_draw=True))
        return runner(function, xla.Executable(function.text))

    def call(*inputs: Any) -> list[Any]:
        key = repr([given.shape if isinstance(given, torch.Tensor) else given for given in inputs])
        if key not in runners:
            runners[key] = compile_for(inputs)
        return list(map(_laid_out_like, runners[key](*inputs), traced))

    return make_boxed_func(call)


def compile_graph(module: fx.GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """The entry point. Forward and backward graphs are compiled for each set of sizes that they meet."""
    mlir.require()
    with sdpa_kernel(SDPBackend.MATH):
        return aot_autograd(fw_compiler=_compile_aten)(module, example_inputs)
