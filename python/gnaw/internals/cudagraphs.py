"""Running Inductor's code without its CUDA graphs."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from gnaw import internals

_ALIGNMENT = 16
_bypassed = False


def _run_aligned(model: Callable[..., Any], inputs: list[Any], updated: Any) -> Any:
    """Copies misaligned inputs: the kernels assume alignment, which CUDA graphs' static inputs provide."""
    copy = internals.find("torch._inductor.utils:clone_preserve_strides")
    given = {i: x for i, x in enumerate(inputs) if isinstance(x, torch.Tensor) and x.data_ptr() % _ALIGNMENT}
    copies = {index: copy(tensor) for index, tensor in given.items()}
    for index in given:
        inputs[index] = copies[index]
    returned = model(inputs)
    for index in given.keys() & set(updated):
        given[index].copy_(copies[index])
    return returned


def _cudagraphify(original: Any, model: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    graphed, updated = original(model, *args, **kwargs), kwargs.get("mutated_input_idxs", ())
    return lambda inputs: _run_aligned(model, inputs, updated) if _bypassed else graphed(inputs)


def install(always: bool = False) -> None:
    global _bypassed
    _bypassed = always
    if torch.backends.cuda.is_built():
        internals.wrap("torch._inductor.compile_fx:cudagraphify", _cudagraphify)


@contextlib.contextmanager
def bypassed() -> Iterator[None]:
    """Disables CUDA graphs for gnaw's own calls inside the program. A replay would overwrite outputs that the
    program still holds, and any compiled call would start a new step, which frees them."""
    global _bypassed
    tracker = internals.find("torch._dynamo.mutation_guard:GenerationTracker")
    before, _bypassed = (_bypassed, tracker.generation), True
    try:
        yield
    finally:
        _bypassed, tracker.generation = before
