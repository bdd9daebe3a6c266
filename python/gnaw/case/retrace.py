"""Running a graph again under one of PyTorch's tracers, with its symbolic sizes and its origins."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import fx

from gnaw.case import Case, origins, to_fx
from gnaw.errors import GnawError, raise_if_moved
from gnaw.native import Json


class Interpreter(fx.Interpreter):
    """Passes each node's origin on to the ops traced from it. `table` resolves to_fx's "gnaw_origin"."""

    def __init__(self, module: fx.GraphModule, table: Sequence[Json] = ()) -> None:
        super().__init__(module)
        self.table = table
        self.extra_traceback = False

    def run_node(self, node: fx.Node) -> Any:
        index = node.meta.get("gnaw_origin", len(self.table))
        origin = self.table[index] if index < len(self.table) else origins.origin_of(node.meta)
        with fx.traceback.preserve_node_meta(), origins.tracing_from(origin):
            return getattr(self, node.op)(node.target, *self.fetch_args_kwargs_from_env(node))

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if isinstance(target, torch._ops.HigherOrderOperator):
            if target.name() == "tag_activation_checkpoint":
                return Interpreter(args[0], self.table).run(*args[1:])
            if target.name() == "autograd_function_apply":
                return Interpreter(args[0], self.table).run(*args[2:])[0]
            args = [self._wrap(arg) if isinstance(arg, fx.GraphModule) else arg for arg in args]
        return target(*args, **kwargs)

    def _wrap(self, subgraph: fx.GraphModule) -> Any:
        return lambda *inputs: Interpreter(subgraph, self.table).run(*inputs)


def symbols_of(value: Json) -> dict[int, str]:
    """The symbolic axes of a tensor, with their expressions."""
    return {axis: symbol for axis, symbol in enumerate(value.get("sym", [])) if symbol}


def sizes_of(tensors: Sequence[torch.Tensor], symbols: Sequence[dict[int, str]]) -> dict[str, Any]:
    """The size that each expression stands for. Axes that share one must be equally long."""
    sizes: dict[str, Any] = {}
    for tensor, axes in zip(tensors, symbols, strict=True):
        for axis, symbol in axes.items():
            torch._check(sizes.setdefault(symbol, tensor.size(axis)) == tensor.size(axis))
    return sizes


def check_ranges(sizes: dict[str, Any], ranges: dict[str, Any]) -> None:
    """Checks each size against its range. As in torch.export, a minimum of 2 also allows 0 and 1."""
    for symbol, size in sizes.items():
        least, greatest = ranges.get(symbol, (None, None))
        # A size may have been reduced to below its range.
        if isinstance(size, torch.SymInt) and least is not None and 2 < least <= size.node.hint:
            torch._check(size >= int(least))
        if isinstance(size, torch.SymInt) and greatest is not None and size.node.hint <= greatest < 2**62:
            torch._check(size <= int(greatest))


class CaseModule(torch.nn.Module):
    """A case as a module that takes only tensors. A scalar input is read from their sizes, or is constant."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        inputs, nodes = case.inputs(), case.graph["inputs"]
        self.nodes = [node for node in nodes if "scalar" not in node["value"]]
        self.examples = tuple(given for given in inputs if isinstance(given, torch.Tensor))
        self.symbols = [symbols_of(node["value"]) for node in self.nodes]
        self._ranges = case.json.get("ranges", {})
        self._scalars = [
            (position, node["value"].get("sym"), inputs[position])
            for position, node in enumerate(nodes)
            if "scalar" in node["value"]
        ]
        self._interpreter = functools.partial(
            Interpreter, to_fx.module(case.graph), case.json.get("origins", [])
        )
        self._autocast = case.settings.get("autocast", {})

    def forward(self, *tensors: torch.Tensor) -> Any:
        sizes = sizes_of(tensors, self.symbols)
        check_ranges(sizes, self._ranges)
        inputs = list(tensors)
        for position, symbol, example in self._scalars:
            inputs.insert(position, sizes.get(symbol, example))
        with contextlib.ExitStack() as modes:
            for device, dtype in self._autocast.items():
                modes.enter_context(torch.autocast(device, getattr(torch, dtype)))
            return self._interpreter().run(*inputs)


@contextlib.contextmanager
def errors_mean_cannot(what: str, who: str = "PyTorch") -> Iterator[None]:
    """Turns an exception from tracing into a GnawError: it is a limit of export, not a compiler bug."""
    try:
        yield
    except GnawError:
        raise
    except Exception as error:
        if isinstance(error, ImportError) or isinstance(getattr(error, "obj", None), ModuleType):
            raise_if_moved(error)
        reason = str(error).strip().split("\n\n")[0]
        raise GnawError(f"{who} cannot {what}: {type(error).__name__}: {reason}") from error
