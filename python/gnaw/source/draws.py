"""The random numbers of a script, whose seeds the search may have deleted."""

import random
import sys
from typing import Any

import torch

from gnaw.case import randomness

# Not the scripts' own 0: a failure that needs those very numbers has to keep its seed.
_SEED = 1


def restart(with_torch: bool) -> None:
    random.seed(_SEED)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(_SEED)
    if with_torch:
        torch.manual_seed(_SEED)


def state() -> list[Any]:
    """It is the same after each run of a script that has its seeds, or draws nothing."""
    numpy = sys.modules.get("numpy.random")
    keys, position = numpy.get_state()[1:3] if numpy else ((), 0)
    return [randomness.state(), random.getstate(), list(keys), position]
