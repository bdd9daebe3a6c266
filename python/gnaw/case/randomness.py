"""torch's random generators."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch

from gnaw.case import tensors

_thread = threading.local()


@contextlib.contextmanager
def left_alone() -> Iterator[None]:
    """For code that draws no random numbers, while other threads may."""
    outer, _thread.leaves_alone = getattr(_thread, "leaves_alone", False), True
    try:
        yield
    finally:
        _thread.leaves_alone = outer


def generators() -> list[Any]:
    """The default random generators of the devices in use."""
    if getattr(_thread, "leaves_alone", False):
        return []
    on_gpu = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    return [torch.default_generator, *on_gpu]


def state() -> list[str]:
    return [tensors.put(generator.get_state().untyped_storage(), None) for generator in generators()]


@contextlib.contextmanager
def seeded() -> Iterator[None]:
    """Random numbers start from seed 0 in the block, and go on after it as if it had not run."""
    states = [(generator, generator.get_state()) for generator in generators()]
    for generator, _ in states:
        generator.manual_seed(0)
    try:
        yield
    finally:
        for generator, state in states:
            generator.set_state(state)
