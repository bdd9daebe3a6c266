"""The job that tests whether a case's custom ops do what they declare."""

from collections.abc import Callable
from typing import Any

import torch

from gnaw import native
from gnaw.case import settings, to_fx
from gnaw.native import Json
from gnaw.run import observe
from gnaw.run.findings import invalid
from gnaw.worker.jobs import Job

# The others run the compiler, which is under suspicion itself.
_TESTS = ("test_schema", "test_faketensor", "test_autograd_registration")


def check(job: Job) -> Json:
    """Gives the "faults": the "op", the "test" of torch.library.opcheck that it fails, and the "message"."""
    faults = []

    def hook(op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        if native.gnaw_is_custom_op(op["target"]):
            overload: Any = function
            if isinstance(function, torch._ops.OpOverloadPacket):
                overload = getattr(
                    function, torch._C._jit_resolve_packet(function._qualified_op_name, *args, **kwargs)
                )
            outcomes = torch.library.opcheck(
                overload, tuple(args), kwargs, test_utils=_TESTS, raise_exception=False
            )
            for test, outcome in outcomes.items():
                if outcome != "SUCCESS":
                    faults.append({"op": overload._schema.name, "test": test, "message": str(outcome)[:2000]})
        return function(*args, **kwargs)

    try:
        inputs = observe.load(job.case)
        observe.ask_for_gradients(job.case.graph, inputs)
        with settings.modes(job.case.settings):
            to_fx.run(job.case.graph, inputs, hook, hook)
    except Exception as error:
        return {"faults": faults} if faults else invalid(error)
    return {"faults": faults}
