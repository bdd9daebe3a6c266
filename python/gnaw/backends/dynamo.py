"""Any backend of torch.compile."""

import pkgutil
from collections.abc import Callable
from typing import Any

import torch

from gnaw import arguments
from gnaw.backends import printed
from gnaw.case import Case
from gnaw.errors import GnawError
from gnaw.internals import dynamo


def find(name: str) -> Any:
    """What to give torch.compile for a name, or for "module:function"."""
    try:
        return pkgutil.resolve_name(name) if ":" in name else dynamo.find_backend(name) and name
    except Exception as error:
        if ":" in name:
            raise GnawError(f"cannot find the backend {name}: {type(error).__name__}: {error}") from None
        known = ", ".join(sorted({"aoti", "xla", "aot_eager", "eager", *torch.compiler.list_backends()}))
        raise GnawError(f"there is no backend '{name}': give module:function, or one of {known}") from None


def build(case: Case) -> Callable[..., Any]:
    source = printed.of(case)
    given = {key: case.settings[key] for key in ("mode", "options") if key in case.settings}
    if "options" in given:
        given["options"] = arguments.decode({"dict": given["options"]})
    backend = find(case.settings.get("backend", "inductor"))
    model, dynamic = printed.define(case, source), bool(source["marks"])
    try:
        compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=dynamic, **given)
    except (RuntimeError, TypeError) as error:
        raise GnawError(f"torch.compile refuses the case's settings: {str(error)[:300]}") from None

    def call(*inputs: Any) -> Any:
        for index in source["parameters"] if dynamic else ():
            dynamo.mark(inputs[index], **source["marks"][index])
        try:
            returned = compiled(*(inputs[index] for index in source["parameters"]))
        except Exception as error:
            if dynamo.is_tracing_error(error):
                raise GnawError(f"Dynamo cannot trace the case: {str(error)[:2000]}") from None
            raise
        count = len(case.graph["outputs"])
        return returned if count > 1 or case.graph.get("bare_output") else (returned,) * count

    return call
