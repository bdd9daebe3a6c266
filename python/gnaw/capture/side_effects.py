"""The ops that a check must not run again: collectives, and custom ops that have side effects.

A check uses the results that they gave in the program's own call, or else made-up ones.
"""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from gnaw import native
from gnaw.case import Case, arguments, from_fx
from gnaw.errors import GnawError
from gnaw.native import Json
from gnaw.run import observe, wide
from gnaw.source import effects
from gnaw.source.snapshot import Snapshot
from gnaw.source.state import Irreversible

_COLLECTIVES = (
    "_c10d_functional",
    "_c10d_functional_autograd",
    "c10d_functional",
    "c10d",
    "_dtensor",
    "symm_mem",
)
_WAIT = "_c10d_functional::wait_tensor"

# For each custom op that has been tried, by its qualified name: its side effect, or None.
known: dict[str, str | None] = {}


def is_collective(op: Json) -> bool:
    words = op["target"].split(".")
    return words[:2] == ["torch", "distributed"] or (
        words[:2] == ["torch", "ops"] and words[2] in _COLLECTIVES
    )


def custom_name(target: str) -> str | None:
    """Such as "demo::audit", if the target is a custom op."""
    words = target.split(".")
    return f"{words[2]}::{words[3]}" if native.gnaw_is_custom_op(target) else None


def _find_effect(op: Any, args: Any, kwargs: Json, folder: str) -> str | None:
    """Runs the op on copies, stops it before a lasting effect, and undoes what it has done."""
    args, kwargs = tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
    snapshot = Snapshot((), folder)
    try:
        with effects.muted() as output:
            effects.Watcher(snapshot).run(lambda: op(*args, **kwargs))
            has_printed = output.tell()
    except Irreversible as why:
        return str(why)
    finally:
        changed = [thing for thing in snapshot.restore() if not isinstance(thing, torch.Generator)]
    return "it prints" if has_printed else "it changes Python objects" if changed else None


def _made_up(op: Any, args: Any, kwargs: Json) -> Any:
    """Results of the right types, which repeat the numbers of the op's first operand."""
    with FakeTensorMode(allow_non_fake_inputs=True) as fake:
        given, named = tree_map_only(torch.Tensor, fake.from_tensor, (args, kwargs))
        shapes = op(*given, **named)
    operands = wide.tensors_in(args, kwargs)

    def fill(like: torch.Tensor) -> torch.Tensor:
        result = torch.zeros([*map(from_fx.example, like.shape)], dtype=like.dtype, device=like.device)
        if operands and operands[0].numel() and operands[0].dtype == like.dtype:
            numbers = operands[0].flatten()
            result.view(-1).copy_(numbers.repeat(-(-result.numel() // len(numbers)))[: result.numel()])
        return result

    return tree_map_only(torch.Tensor, fill, shapes)


class Results:
    """Those of one call, by the op's name. A collective's is what the wait for it gives."""

    def __init__(self) -> None:
        self._kept = collections.defaultdict[str, list[Any]](list)
        self._room = native.GNAW_STATE_BYTES

    def _keep(self, name: str, result: Any) -> None:
        found = wide.tensors_in(result)
        size = sum(tensor.nbytes for tensor in found)
        if size <= self._room and all(type(tensor) is torch.Tensor for tensor in found):
            self._room -= size
            self._kept[name].append(
                tree_map_only(torch.Tensor, lambda t: t.detach().to("cpu", copy=True), result)
            )

    @contextlib.contextmanager
    def recording(self, names: Iterable[str]) -> Iterator[None]:
        """Generated code calls ops through torch.ops, so no dispatch mode has to be in its way."""
        thread = threading.get_ident()

        def recorder(name: str, call: Callable[..., Any]) -> Callable[..., Any]:
            def record(*args: Any, **kwargs: Any) -> Any:
                result = call(*args, **kwargs)
                if threading.get_ident() == thread and not torch.compiler.is_compiling():
                    self._keep(name, result)
                return result

            return record

        with contextlib.ExitStack() as undo:
            for name in *names, *[_WAIT] * torch.distributed.is_available():
                packet = arguments.resolve(f"torch.ops.{name.replace('::', '.')}")
                for op in packet, *(getattr(packet, overload) for overload in packet.overloads()):
                    undo.callback(setattr, op, "_op", op._op)
                    op._op = recorder(name, op._op)
            yield

    def take(self, name: str, like: Any) -> Any:
        """The first unused result that has the types of `like`, or else `like`."""
        wanted = [(tensor.shape, tensor.dtype) for tensor in wide.tensors_in(like)]
        for index, kept in enumerate(self._kept[name]):
            if [(tensor.shape, tensor.dtype) for tensor in wide.tensors_in(kept)] == wanted:
                for tensor, values in zip(wide.tensors_in(like), wide.tensors_in(kept), strict=True):
                    tensor.copy_(values)
                self._kept[name].pop(index)
                break
        return like

    def copy(self) -> "Results":
        twin = Results()
        twin._kept.update({name: list(kept) for name, kept in self._kept.items()})
        return twin


def try_op(folder: str, op: Json, function: Callable[..., Any], args: list[Any], kwargs: Json) -> Any:
    """A hook for to_fx.run, which adds to `known`."""
    name = custom_name(op["target"])
    if name and name not in known:
        known[name] = _find_effect(function, args, kwargs, folder)
    with WithoutEffects(None) if name or is_collective(op) else contextlib.nullcontext():
        return function(*args, **kwargs)


class WithoutEffects(TorchDispatchMode):
    """Runs a graph with no communication, and none of the side effects that are known."""

    supports_higher_order_operators = True

    def __init__(self, results: Results | None) -> None:
        super().__init__()
        self.results = results.copy() if results else Results()

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(op, torch._ops.OpOverload):
            return op(*args, **kwargs)
        name = op._schema.name
        if op.namespace in _COLLECTIVES:
            if op.namespace in ("c10d", "symm_mem"):
                raise GnawError(f"it has the collective {name}, which gnaw cannot stand in for")
            if name == _WAIT or name.endswith("_"):
                return args[0]
            return tree_map_only(
                torch.Tensor, lambda like: self.results.take(_WAIT, like), _made_up(op, args, kwargs)
            )
        return self.results.take(name, _made_up(op, args, kwargs)) if known.get(name) else op(*args, **kwargs)


class _Drawn(BaseException):
    pass


class _StopAtDraw(TorchDispatchMode):
    supports_higher_order_operators = True

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()):
            names = (parameter.name for parameter in op._schema.arguments)
            given = dict(zip(names, args, strict=False)) | (kwargs or {})
            if "attention" not in op.__name__ or given.get("dropout_p"):
                raise _Drawn
        return op(*args, **(kwargs or {}))


def may_draw(case: Case, folder: str) -> bool:
    """Whether the case draws random numbers. None is drawn in finding that out."""
    try:
        with _StopAtDraw(), contextlib.suppress(Exception):
            observe.eagerly(
                case.with_settings(case.settings | {"backward": False}), observe.load(case), folder
            )
    except _Drawn:
        return True
    return False
