"""The calls of a graph as the program makes them: each is watched, and some are checked."""

import atexit
import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from gnaw import native
from gnaw.capture import non_finite
from gnaw.capture.calls import CheckedGraph, with_backward
from gnaw.capture.non_finite import Watched
from gnaw.capture.quick_look import QuickLook
from gnaw.case import Case
from gnaw.errors import GnawError
from gnaw.internals import dynamo, gpu

_NAMES = {
    native.GNAW_IN_INPUTS: "inputs",
    native.GNAW_IN_RESULTS: "results",
    native.GNAW_IN_GRADIENTS: "gradients",
}
_alive = weakref.WeakSet["WatchedCalls"]()


class WatchedCalls:
    def __init__(self, checked: CheckedGraph) -> None:
        self.checked, self.watch = checked, non_finite.Watch()
        _alive.add(self)

    def call(self, *inputs: Any) -> Any:
        checked, watch = self.checked, self.watch
        if checked.passes_through():
            return checked.call_aside(inputs)
        # A dispatch mode would see what the watch does, and so would a CUDA graph.
        if checked.has_failed or torch._C._len_torch_dispatch_stack() or gpu.is_capturing():
            return checked.call(inputs, checked.is_due())
        process = checked.process_here()
        for what, earlier in watch.arrivals():
            self._check(what, earlier, is_late=True)
        call = Watched(process.call_number, not checked.checks.count, process.backward_passes, inputs)
        has_news = watch.look(native.GNAW_IN_INPUTS, [inputs[index] for index in checked.graph.varying], call)
        is_due = checked.is_due(has_news)
        look = self._begin_look(inputs) if is_due and checked.checks.is_extra and checked.is_pure else None
        returned = checked.call(inputs, is_due and not look)
        outputs = returned if isinstance(returned, (tuple, list)) else [returned]
        nodes = (getattr(output, "grad_fn", None) for output in outputs)
        node = next((node for node in nodes if isinstance(node, BackwardCFunction)), None)
        if watch.look(native.GNAW_IN_RESULTS, outputs, call):
            self._check(native.GNAW_IN_RESULTS, call)
        if look and not self._passes(functools.partial(look.see_results, outputs, node)):
            checked.checks.quick_misses += 1
            checked.check_again(inputs)
            look = None
        if node:
            self._await_gradients(node, call, look)
        return returned

    def _passes(self, compare: Callable[[], Any]) -> Any:
        with (
            self.checked.checking(prunes=False),
            dynamo.unseen_by_the_program(),
            self.checked.process.within_threads(),
            contextlib.suppress(RuntimeError),
        ):
            return compare()
        return None

    def _begin_look(self, inputs: Sequence[Any]) -> QuickLook | None:
        # After a fault on a GPU the inputs cannot be saved. Checkpointing is there to let activations go.
        if not self.checked.process.plan["quick_looks"] or gpu.in_use() or dynamo.has_saved_tensor_hooks():
            return None
        return self._passes(
            lambda: QuickLook(self.checked.eager, inputs, self.checked.process.plan["rules"]["tolerance"])
        )

    def _await_gradients(self, node: Any, call: Watched, look: QuickLook | None) -> None:
        inputs = [call.inputs[index] for index in self.checked.graph.varying] if call.inputs else []
        # An input that holds the node would never be freed.
        is_held = any(getattr(given, "grad_fn", None) is node for given in inputs)
        kept = None if is_held or dynamo.has_saved_tensor_hooks() else call.inputs
        later = Watched(call.number, call.is_first, call.backward_passes, kept)
        node.register_hook(functools.partial(self._see_gradients, [(later, look)]))

    def _see_gradients(self, waiting: list[tuple[Watched, QuickLook | None]], given: Any, taken: Any) -> None:
        process = self.checked.process
        if not waiting or process.checkers or torch._C._len_torch_dispatch_stack() or gpu.is_capturing():
            return
        call, look = waiting.pop()
        if self.watch.look(native.GNAW_IN_GRADIENTS, given, call) and not non_finite.kinds_in(taken):
            process.after_backward.append(functools.partial(self._check, native.GNAW_IN_GRADIENTS, call))
        elif look and not self._passes(lambda: look.has_same_gradients(given, taken)):
            self.checked.checks.quick_misses += 1
            process.after_backward.append(
                functools.partial(self._check, native.GNAW_IN_GRADIENTS, call, explains=False)
            )

    def _check(self, what: int, call: Watched, is_late: bool = False, explains: bool = True) -> None:
        """Checks a call that is over, and says where its NaN or infinity comes from."""
        checked, process = self.checked, self.checked.process
        if checked.checks.is_closed or not process.may_check():
            return
        if call.inputs is None or (is_late and call.backward_passes != process.backward_passes):
            return self._skip(what, call, "its inputs were gone by the time that was known")
        with process.in_call(call.number), checked.checking():
            if not (case := checked.save(call.inputs)):
                return None
            case = with_backward(case) if what == native.GNAW_IN_GRADIENTS else case
            checked.check_on_copies(case)
            if explains and what != native.GNAW_IN_INPUTS:
                self._explain(what, call, case)

    def _explain(self, what: int, call: Watched, case: Case) -> None:
        process, found = self.checked.process, None
        with process.aside(), contextlib.suppress(GnawError, RuntimeError):
            found = non_finite.explain(self.checked.graph.portable(case), process.job_dir.folder)
        if found:
            process.coverage.note_non_finite(found | {"call": call.number})
        else:
            self._skip(what, call, "neither eager mode nor the compiled graph gave that again")

    def _skip(self, what: int, call: Watched, why: str) -> None:
        reason = f"call {call.number or '?'} had a new NaN or infinity in its {_NAMES[what]}, but {why}"
        is_checked = (
            self.checked.process.plan["call"] == call.number or self.checked.process.plan["every_call"]
        )
        self.checked.skip(
            reason,
            "graph",
            None if is_checked else f"--call {call.number}" if call.number else "--every-call",
        )


@atexit.register
def _report_last_calls() -> None:
    if torch.cuda.is_initialized() and not gpu.fault():
        for calls in list(_alive):
            for what, call in calls.watch.arrivals():
                calls._skip(what, call, "the program had ended by the time that was known")
