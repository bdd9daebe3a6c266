"""The parts of PyTorch's minifier that its dumped scripts call."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import fx

from gnaw import internals

# A script that is dumped in the middle of a compilation holds these, though the user did not choose them.
SET_WHILE_COMPILING = (
    "torch._dynamo.config.assume_static_by_default",
    "torch._functorch.config.debug_partitioner",
    "torch._functorch.config.unlift_effect_tokens",
)


class RunRepro(BaseException):
    """A script has called the run_repro of a module in torch._dynamo.repro."""

    def __init__(self, stage: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.stage, self.positional, self.keywords = stage, positional, keywords


@contextlib.contextmanager
def stopping_at_run_repro(stages: Iterable[str]) -> Iterator[None]:
    def stop(stage: str, *positional: Any, **keywords: Any) -> None:
        raise RunRepro(stage, positional, keywords)

    with contextlib.ExitStack() as patches:
        for stage in stages:
            module = internals.find(f"torch._dynamo.repro.{stage}:")
            patches.enter_context(mock.patch.object(module, "run_repro", functools.partial(stop, stage)))
        yield


def read_inputs(load_args: Callable[[Any], None], storage: Callable[..., torch.UntypedStorage]) -> list[Any]:
    """Calls load_args with a reader that gets each storage from `storage`."""
    reader = internals.find("torch._dynamo.debug_utils:InputReader")(save_dir="")
    reader.storage = storage
    load_args(reader)
    return reader.args


def random_tensor(count: int, dtype: torch.dtype, device: Any) -> torch.Tensor:
    return internals.find("torch._dynamo.testing:rand_strided")((count,), (1,), dtype, device)


def is_forward_only() -> bool:
    return internals.find("torch._dynamo.config:repro_forward_only")


def modules_of_own_ops(module: fx.GraphModule) -> list[str]:
    """Inductor's graphs may hold ops that `import torch` does not define."""
    name = "torch._inductor.inductor_prims"
    own = [op for op in vars(internals.find(f"{name}:")).values() if isinstance(op, torch._ops.OpOverload)]
    return [name] if any(node.target in own for node in module.graph.nodes) else []
