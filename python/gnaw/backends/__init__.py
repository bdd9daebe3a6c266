"""The compilers under test.

A backend is a function from a case to a callable that takes the case's inputs, and returns what its graph
returns. It may compile at once or at the first call. It raises GnawError, which makes the verdict `invalid`,
if the case is beyond gnaw's own means; any other exception is the compiler's failure.
"""

import pkgutil
from collections.abc import Callable
from typing import Any

from gnaw.case import Case

# Backends that do not go through torch.compile, as "module:function".
_OWN: dict[str, str] = {"xla": "gnaw.backends.xla:build"}


def build(case: Case) -> Callable[..., Any]:
    name = case.settings.get("backend", "inductor")
    return pkgutil.resolve_name(_OWN.get(name, "gnaw.backends.dynamo:build"))(case)
