"""Watching each call for a NaN or an infinity, and finding the op that made one."""

import collections
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from gnaw import native
from gnaw.capture import subclasses
from gnaw.case import Case, tensors, to_fx
from gnaw.native import Json
from gnaw.run import observe, wide

_DTYPES = {
    dtype: tensors.find_dtype(dtype)
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64)
}
_PLAIN = (torch.Tensor, torch.nn.Parameter)


def _readable(things: Iterable[Any]) -> list[torch.Tensor]:
    found = []
    for thing in things:
        if type(thing) in _PLAIN:
            found.append(thing)
        # Reading the result of a collective would wait for it.
        elif isinstance(thing, torch.Tensor) and type(thing).__name__ != "AsyncCollectiveTensor":
            found += [inner for inner in subclasses.inner_tensors(thing) if type(inner) in _PLAIN]
    return [
        tensor
        for tensor in found
        if tensor.dtype in _DTYPES and tensor.layout == torch.strided and not tensor.is_nested
    ]


def _kinds_on_cpu(tensor: torch.Tensor) -> int:
    if not tensor.is_contiguous():
        tensor = tensor.permute(tensor.dim_order()).contiguous()
    address = tensor.data_ptr()
    storage = tensor.untyped_storage()
    if not address or address + tensor.nbytes > storage.data_ptr() + storage.nbytes():
        return 0
    return native.gnaw_find_non_finite(address, tensor.numel(), _DTYPES[tensor.dtype])


def kinds_in(*things: Any) -> int:
    """GnawNonFinite flags. It waits for a GPU."""
    found = 0
    for tensor in _readable(wide.tensors_in(*things)):
        found |= _kinds_on_cpu(tensor.detach().cpu())
    return found


@dataclass
class Watched:
    """One call of a graph."""

    number: int | None  # among those of the compiled function
    is_first: bool
    backward_passes: int  # how many the program had made before it
    inputs: Sequence[Any] | None  # for as long as it may be checked


class _OnGpu(NamedTuple):
    what: int
    sums: torch.Tensor  # on the host, once `copied` has happened
    copied: Any
    call: Watched


class Watch:
    """Of the calls of one graph. What is on a GPU is summed there, and looked at once that is done."""

    def __init__(self) -> None:
        self._seen = native.GnawWatch()
        self._pending = collections.deque[_OnGpu]()

    def _is_new(self, what: int, kinds: Sequence[int], call: Watched) -> bool:
        return any(
            [
                native.gnaw_watch_see(self._seen, what, position, kind, call.is_first)
                for position, kind in enumerate(kinds)
                if kind
            ]
        )

    def look(self, what: int, things: Iterable[Any], call: Watched) -> bool:
        """Whether a tensor on the CPU has something new. `what` is a GnawWatched."""
        found = _readable(things)
        on_gpu = [tensor for tensor in found if tensor.is_cuda]
        if on_gpu:
            device = on_gpu[0].device
            sums = torch.stack(
                [t.detach().sum(dtype=torch.float32).to(device, non_blocking=True) for t in on_gpu]
            )
            on_host, copied = sums.to("cpu", non_blocking=True), torch.cuda.Event()
            copied.record(torch.cuda.current_stream(device))
            self._pending.append(_OnGpu(what, on_host, copied, call))
            if len(self._pending) > native.GNAW_LOOKS_WAITING:
                self._pending[-1 - native.GNAW_LOOKS_WAITING].call.inputs = None
        kinds = [_kinds_on_cpu(tensor) for tensor in found if tensor.is_cpu]
        return any(kinds) and self._is_new(what, kinds, call)

    def arrivals(self) -> list[tuple[int, Watched]]:
        """The earlier calls that have turned out to have something new on a GPU. It does not wait."""
        found = []
        while self._pending and self._pending[0].copied.query():
            what, sums, _, call = self._pending.popleft()
            if _kinds_on_cpu(sums) and self._is_new(what, [_kinds_on_cpu(one) for one in sums], call):
                found.append((what, call))
        return found


class _Makers:
    """A hook for to_fx.run. It follows each kind of non-finite number back to the op that made it."""

    def __init__(self, case: Case, inputs: Sequence[Any]) -> None:
        nodes = zip(case.graph["inputs"], inputs, strict=True)
        self.forward = {
            node["name"]: dict.fromkeys(self._split(kinds_in(given)), node) for node, given in nodes
        }
        self.backward: dict[int, Json] = {}
        self._hooked: set[Any] = set()

    @staticmethod
    def _split(kinds: int) -> list[int]:
        infinite = native.GNAW_PLUS_INFINITY | native.GNAW_MINUS_INFINITY
        return [kind for kind in (native.GNAW_NAN, infinite) if kinds & kind]

    def __call__(self, op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
        result = function(*args, **kwargs)
        operands = [self.forward.get(name, {}) for name in to_fx.operands_of(op)]
        kinds = () if wide.leaves_unset(op["target"]) else self._split(kinds_in(result))
        self.forward[op["name"]] = {
            kind: next((own[kind] for own in operands if kind in own), op) for kind in kinds
        }

        def note(given: Any, taken: Any) -> None:
            for kind in set(self._split(kinds_in(given))) - set(self._split(kinds_in(taken))):
                self.backward.setdefault(kind, op)

        nodes = [tensor.grad_fn for tensor in wide.tensors_in(result)]
        for node in nodes:
            if node and node not in self._hooked:
                self._hooked.add(node)
                node.register_hook(note)
                nodes += [earlier for earlier, _ in node.next_functions]
        return result


def explain(case: Case, folder: str) -> Json | None:
    """Where eager mode gets the NaN, or else the infinity, in the case's outputs or gradients."""
    inputs = observe.load(case)
    makers = _Makers(case, inputs)
    seen = observe.observe(case, lambda *given: to_fx.run(case.graph, given, makers), inputs, folder)
    outputs = [makers.forward.get(name, {}) for name in to_fx.names_in(case.graph["outputs"])]
    in_gradients = kinds_in([thing for place, thing in seen.values.items() if place.what == "gradient"])
    found = [(kind, "results", node) for own in outputs for kind, node in own.items()]
    found += [(kind, "gradients", node) for kind, node in makers.backward.items() if in_gradients & kind]
    if not found:
        return None
    kind, place, node = min(found, key=lambda item: item[0] != native.GNAW_NAN)
    entry = {"value": "NaN" if kind == native.GNAW_NAN else "infinity", "in": place}
    if "target" not in node:
        return entry | {"input": node["name"]}
    stack = case.json["origins"][node["origin"]].get("stack", []) if "origin" in node else []
    frame = next((frame for frame in reversed(stack) if "/torch/" not in frame["file"]), None)
    line = {"where": f"{frame['file']}:{frame['line']}", "code": frame["code"]} if frame else {}
    return entry | {"op": node["target"]} | line
