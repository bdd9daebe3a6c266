"""What blame will do at each site of one graph, worked out while its code is generated."""

from dataclasses import dataclass, field
from typing import Any

import sympy
from torch import fx
from torch._inductor import dependencies
from torch._inductor.virtualized import V

from gnaw.trace import claims, eager, sites


@dataclass
class Output:
    name: str
    position: int  # among the site's tensors
    claim: claims.Claim | None
    suspects: set[int] = field(default_factory=set)  # earlier steps whose unchecked outputs feed it


@dataclass
class Step:
    outputs: list[Output]  # in the order of their writing
    to_run: list[fx.Node]
    reads: set[fx.Node]
    symbols: list[list[Any]]  # each tensor's symbolic shape


def _shape_of(name: str) -> list[Any]:
    given = V.graph.graph_inputs.get(name)
    return [given] if isinstance(given, sympy.Expr) else list(V.graph.get_buffer(name).get_size())


class Plan:
    def __init__(self) -> None:
        self.inputs = claims.of_inputs()
        numbers = [name for name, given in V.graph.graph_inputs.items() if isinstance(given, sympy.Expr)]
        # The variables that the generated code passes to blame before its first launch.
        self.variables = [*self.inputs, *numbers]
        self.symbols = [_shape_of(name) for name in self.variables]
        self.overwritten: set[str] = set()  # of those variables
        self.steps: list[Step] = []
        self.last_read: dict[fx.Node, int] = {}


class Planner:
    """Builds a Plan. Only the planner refers to Inductor's objects, so they can be freed after codegen."""

    def __init__(self) -> None:
        self.plan = Plan()
        self._claims = claims.of_outputs()
        self._known = set(self.plan.inputs.values())
        self._checked: set[str] = set()  # operations
        self._step_of: dict[str, int] = {}

    def _suspects(self, writer: str) -> set[int]:
        seen, stack = {writer}, [writer]
        while stack:
            node = V.graph.scheduler.name_to_node.get(stack.pop())
            for read in node.read_writes.reads if node else ():
                buffer = V.graph.scheduler.name_to_buf.get(read.name)
                source = buffer and buffer.defining_op_name()
                if source and source not in seen and not isinstance(read, dependencies.WeakDep):
                    seen.add(source)
                    stack += [] if source in self._checked else [source]
        return {self._step_of[name] for name in seen - self._checked if name in self._step_of}

    def add(self, site: sites.Site) -> int:
        """Returns the number of the site's step."""
        number = len(self.plan.steps)
        order = {operation.get_operation_name(): index for index, operation in enumerate(site.operations)}
        written = [
            (a.writer.get_operation_name(), index, a.name)
            for index, a in enumerate(site.arguments)
            if a.writer
        ]
        outputs = []
        for writer, position, name in sorted(written, key=lambda entry: order.get(entry[0], len(order))):
            claim = self._claims.get((name, writer))
            outputs.append(Output(name, position, claim, self._suspects(writer) - {number}))
            self._step_of[writer] = number
            self._checked |= {writer} if claim else set()
            while name in V.graph.wrapper_code.reuses:
                name = V.graph.wrapper_code.reuses[name]
            self.plan.overwritten.add(name)
        ops = [output.claim.op for output in outputs if output.claim]
        to_run, reads = eager.ancestry(ops, self._known)
        self._known.update(ops)
        self.plan.last_read |= dict.fromkeys([*reads, *ops], number)
        self.plan.steps.append(Step(outputs, to_run, reads, [_shape_of(a.name) for a in site.arguments]))
        return number
