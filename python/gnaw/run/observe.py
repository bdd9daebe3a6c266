"""One run of a case, and all that its caller could see of it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from gnaw import native
from gnaw.case import Case, randomness, settings, tensors, to_fx
from gnaw.internals import gpu
from gnaw.native import Json
from gnaw.run import spill


class Place(NamedTuple):
    what: str  # "output", "input" or "gradient"
    path: tuple[int, ...]  # the index of the output or input, then those within an output that is a tuple


@dataclass
class Observation:
    values: dict[Place, Any]
    drawn: list[str] | None = None  # the state of the random generators afterwards, if numbers were drawn
    is_continuous: bool = False  # for a witness: no value jumps if those before it are nudged


def _flatten(thing: Any, path: tuple[int, ...]) -> Iterator[tuple[Place, Any]]:
    if isinstance(thing, (list, tuple)):
        for index, item in enumerate(thing):
            yield from _flatten(item, (*path, index))
    else:
        yield Place("output", path), thing


def visible(graph: Json, returned: Any, inputs: Sequence[Any]) -> dict[Place, Any]:
    """The outputs of a call, and its inputs as it left them."""
    values = dict(_flatten([returned] if graph.get("bare_output") else returned, ()))
    given = {Place("input", (index,)): thing for index, thing in enumerate(inputs)}
    return values | {place: thing for place, thing in given.items() if isinstance(thing, torch.Tensor)}


def load(case: Case, deferred: Collection[int] = ()) -> list[Any]:
    values = [node["value"] for node in case.graph["inputs"]]
    now = [value for index, value in enumerate(values) if index not in deferred]
    loaded = iter(tensors.load_inputs(now, case.store, case.loans.borrow))

    def load_one(value: Json) -> Any:
        return tensors.load_inputs([value], case.store)[0]

    return [
        to_fx.Deferred(load_one, value) if index in deferred else next(loaded)
        for index, value in enumerate(values)
    ]


def ask_for_gradients(graph: Json, inputs: list[Any]) -> dict[Place, torch.Tensor]:
    """Makes the inputs what autograd took them for, and returns the leaves."""
    leaves = {}
    bases: dict[Any, torch.Tensor] = {}
    for index, node in enumerate(graph["inputs"]):
        value, tensor, place = node["value"], inputs[index], Place("gradient", (index,))
        if value.get("non_leaf") and "storage" in value:
            if value["storage"] not in bases:
                whole = tensor.new_empty(0).set_(tensor.untyped_storage())
                leaves[place] = whole.requires_grad_()
                bases[value["storage"]] = whole.clone()
            layout = tensor.shape, tensor.stride(), tensor.storage_offset()
            inputs[index] = bases[value["storage"]].as_strided(*layout)
        elif value.get("non_leaf"):
            leaves[place] = tensor.requires_grad_()
            inputs[index] = _Computed.apply(tensor)
        elif value.get("parameter"):
            inputs[index] = leaves[place] = torch.nn.Parameter(tensor, value.get("requires_grad", False))
        elif value.get("requires_grad"):
            leaves[place] = tensor.requires_grad_()
    return {place: leaf for place, leaf in leaves.items() if leaf.requires_grad}


class _Computed(torch.autograd.Function):
    """The same memory and strides, as a tensor that is no leaf and no view, and so may be updated."""

    @staticmethod
    def forward(_: Any, leaf: torch.Tensor) -> torch.Tensor:
        return tensors.view_storage(leaf.untyped_storage(), tensors.describe(leaf))

    @staticmethod
    def backward(_: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient


def _backward(graph: Json, values: dict[Place, Any]) -> None:
    outputs, cotangents = [], []
    for place, output in values.items():
        if place.what == "output" and isinstance(output, torch.Tensor) and output.requires_grad:
            name = "".join(to_fx.names_in(graph["outputs"][place.path[0]])[:1])
            generator = torch.Generator().manual_seed(native.gnaw_node_seed(name))
            outputs.append(output)
            cotangents.append(torch.randn(output.shape, generator=generator, device="cpu").to(output))
    if outputs:
        torch.autograd.backward(outputs, cotangents)


def observe(case: Case, function: Callable[..., Any], inputs: list[Any], folder: str) -> Observation:
    """`function` takes the inputs and returns what the graph does. Large values are kept in `folder`."""
    leaves = ask_for_gradients(case.graph, inputs)
    with case.loans, randomness.seeded():
        before = randomness.state()
        with settings.modes(case.settings):
            values = visible(case.graph, function(*inputs), inputs)
        after = randomness.state()
        if case.settings.get("backward"):
            _backward(case.graph, values)
            values |= {place: leaf.grad for place, leaf in leaves.items()}
        gpu.synchronize()
        for place in values:
            values[place] = spill.spill(values[place], folder)
    return Observation(values, after if after[: len(before)] != before else None)


def offloading_saved_tensors(case: Case, folder: str) -> Any:
    """A block in which autograd keeps large tensors in `folder`, and none unless there is a backward pass."""
    needed = case.settings.get("backward")
    return spill.saving_for_backward(
        case.graph, lambda saved: spill.spill(saved, folder) if needed else saved.new_empty(0)
    )


def eagerly(case: Case, inputs: list[Any], folder: str, hook: to_fx.Hook | None = None) -> Observation:
    def function(*given: Any) -> Any:
        return to_fx.run(case.graph, given, hook or to_fx.plain, hook)

    with offloading_saved_tensors(case, folder):
        return observe(case, function, inputs, folder)
