"""Which compilers a Python has, without importing them."""

import importlib.metadata
from typing import Any


def versions(_: Any) -> dict[str, list[str]]:
    return {
        name: [each.version for each in importlib.metadata.distributions(name=name)][:1]
        for name in ("torch", "jaxlib")
    }
