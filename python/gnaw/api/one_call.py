"""The cases of the one call that gnaw.reduce is given. No backend runs here, where it could crash."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from gnaw.capture.graph import Graph, source_settings
from gnaw.case import Case, arguments
from gnaw.errors import GnawError
from gnaw.internals import dynamo
from gnaw.native import Json
from gnaw.source.rehearsal import Backward, Call, Rehearsal
from gnaw.source.script import Script
from gnaw.source.state import Irreversible


def as_source(call: Call, backend: Any, options: Json, store: str, gradients: bool) -> list[Case]:
    """The call, and the call with a backward pass if it has gradients. None if it cannot be undone."""
    try:
        with torch.compiler.set_stance("force_eager"):
            rehearsal = Rehearsal(call, store)
            raised = rehearsal.eagerly().error
            has_gradients = gradients and not raised and call.modes["grad"] and rehearsal.has_gradients()
    except Irreversible as why:
        print(f"gnaw: only the graphs are checked, not the whole call: {why}", file=sys.stderr)
        return []
    script, settings = Script(options, exports=False), source_settings(backend, rehearsal.draws)
    script.add(call, rehearsal.watcher.codes, rehearsal.changed)
    check = "raises" if raised else "results"
    return [
        Case(script.case(store, settings, check, Backward(order)), store)
        for order in range(1 + has_gradients)
    ]


def as_graphs(call: Callable[[Any], Any], backend: Any, keywords: Json, store: str) -> list[Case | GnawError]:
    """Saves the first call of each graph. It makes the call, with the graphs run eagerly."""
    cases: list[Case | GnawError] = []

    def save(module: fx.GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
        graph = Graph(dynamo.CompileRequest(module, examples, lambda: module, backend, keywords), {})
        unsaved = [graph]

        def run(*inputs: Any) -> Any:
            if graph.losses:
                lost = ", ".join(graph.losses)
                raise GnawError(f"another process cannot find {lost}: define it in a module, and import that")
            if unsaved:
                try:
                    cases.append(unsaved.pop().portable(graph.case(inputs, store)))
                except GnawError as error:
                    cases.append(error)
            return module(*inputs)

        return run

    # Reset before, as earlier calls affect tracing, and after, as ours count towards the recompile limit.
    torch.compiler.reset()
    try:
        with arguments.opaque_scope():
            call(save)
    finally:
        torch.compiler.reset()
    return cases
