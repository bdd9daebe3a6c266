"""The job that tests whether a case's custom ops do what they declare."""

import contextlib
import copy
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from gnaw import native
from gnaw.native import Json
from gnaw.run import observe
from gnaw.worker import source
from gnaw.worker.jobs import Job

# The others run the compiler, which is under suspicion itself.
_TESTS = ("test_schema", "test_faketensor", "test_autograd_registration")


class _Calls(TorchDispatchMode):
    """Keeps copies of the arguments of the first calls of each custom op."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.kept: list[tuple[Any, Any, Any]] = []

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (
            native.gnaw_is_custom_op(f"torch.ops.{op}")
            and sum(op is old for old, *_ in self.kept) < native.GNAW_FORMS_OF_A_CALL
        ):
            copies = tree_map_only(
                torch.Tensor,
                lambda t: copy.deepcopy(t.detach()).requires_grad_(t.requires_grad),
                (args, kwargs or {}),
            )
            self.kept.append((op, *copies))
        return op(*args, **(kwargs or {}))


def check(job: Job) -> Json:
    """Gives the "faults": the "op", the "test" of torch.library.opcheck that it fails, and the "message"."""
    calls, faults = _Calls(), []
    with contextlib.suppress(Exception):  # a wrong fake can leave a graph that does not run to its end
        if "source" in job.case.json:
            source.run_eagerly(job, calls)
        else:
            with calls:
                observe.eagerly(job.case, observe.load(job.case), job.dir.folder)
    for op, args, kwargs in calls.kept:
        outcomes = torch.library.opcheck(op, args, kwargs, test_utils=_TESTS, raise_exception=False)
        failed = {test: str(outcome)[:2000] for test, outcome in outcomes.items() if outcome != "SUCCESS"}
        faults += [{"op": op._schema.name, "test": test, "message": text} for test, text in failed.items()]
    return {"faults": faults}
