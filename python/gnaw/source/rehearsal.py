"""Running a call in the program's own process, and undoing it."""

import contextlib
import importlib
import random
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from gnaw.case import settings
from gnaw.internals import frames, gpu
from gnaw.native import Json
from gnaw.source import effects, owners, state, visible
from gnaw.source.difference import Judge
from gnaw.source.snapshot import Snapshot
from gnaw.source.state import Irreversible
from gnaw.source.visible import Observer, Visible


@dataclass
class Call:
    function: Any  # as it is without the compiler
    args: tuple[Any, ...]
    kwargs: Json
    modes: Json = field(default_factory=settings.current_modes)
    shows_state: bool = True  # an exported program has its own copy of the module's state
    times: int = 1  # the result is that of the last of so many calls


class Backward(NamedTuple):
    """Which gradients a run takes."""

    order: int
    outputs: tuple[str, ...] = ()  # the places of the results that they are of; all, if there is none


FORWARD_ONLY = Backward(0)


def _stand_in(tensor: torch.Tensor) -> torch.Tensor:
    """A leaf with the same memory, so that no backward pass goes on into the program's own graph."""
    return tensor if tensor.is_leaf else tensor.detach().requires_grad_()


def _gradients(outputs: list[torch.Tensor], leaves: list[torch.Tensor], keep_graph: bool) -> Any:
    generator = torch.Generator().manual_seed(0)
    outputs = [output.values() if output.is_nested else output for output in outputs]
    noise = [torch.randn(output.shape, generator=generator, device="cpu").to(output) for output in outputs]
    if not outputs or not leaves:
        return [None] * len(leaves)
    with torch.autograd.set_multithreading_enabled(False):  # a GPU's own thread would not be watched
        return torch.autograd.grad(outputs, leaves, noise, create_graph=keep_graph, allow_unused=True)


def _refuse_other_threads() -> None:
    if effects.other_thread_runs_program():
        raise Irreversible("another thread is running the program too")


class Rehearsal:
    """Making one, or running it in eager mode, raises Irreversible if the call cannot be undone."""

    def __init__(self, call: Call, folder: str) -> None:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            raise Irreversible("the other ranks would not join in another run")
        if why := frames.why_not_to_rehearse():
            raise Irreversible(why)
        self.call, self.folder = call, folder
        self.changed: list[Any] = []  # the objects that the call changes in eager mode
        self._save(set())

    def _save(self, imported: set[str]) -> None:
        _refuse_other_threads()
        self.snapshot = Snapshot((self.call.function, self.call.args, self.call.kwargs), self.folder)
        self.watcher = effects.Watcher(self.snapshot)
        self.watcher.imported = imported

    @property
    def draws(self) -> bool:
        """Whether it draws random numbers of a kind that compiled code draws otherwise."""
        return any(thing is generator for thing in self.changed for generator in self.snapshot.generators)

    @property
    def draws_from_numpy(self) -> bool:
        return any(type(thing).__module__.startswith("numpy.random") for thing in self.changed)

    @property
    def draws_from_python(self) -> bool:
        return any(type(thing) is random.Random for thing in self.changed)

    def _roots(self, args: tuple[Any, ...], kwargs: Json) -> Json:
        roots = {f"args[{index}]": arg for index, arg in enumerate(args)} | kwargs
        if not self.call.shows_state:
            return {place: arg for place, arg in roots.items() if isinstance(arg, torch.Tensor)}
        function = self.call.function
        roots["self" if isinstance(function, torch.nn.Module) else "function"] = function
        for (_, name), names in self.snapshot.globals.items():
            held = names.get(name, state.ABSENT)
            if owners.of_globals(names) == "user" and (visible.is_data(held) or callable(held)):
                roots[f"{names['__name__']}.{name}".removeprefix("__main__.")] = held
        return roots

    def _observer(self, args: tuple[Any, ...], kwargs: Json, reads_values: bool = True) -> Observer:
        observer = Observer(self.folder, self.snapshot.uncopied, reads_values)
        observer.add(self._roots(args, kwargs))
        return observer

    def observe(self, output: Any) -> Visible:
        observer = self._observer(self.call.args, self.call.kwargs)
        observer.add({"output": output})
        return observer.finish()

    def _differentiate(self, function: Callable[..., Any], backward: Backward) -> Json:
        args, kwargs = self.call.args, self.call.kwargs
        if self.snapshot.with_history:
            args, kwargs = tree_map_only(torch.Tensor, _stand_in, (args, kwargs))
        with effects.paused():
            found = self._observer(args, kwargs, False).tensors
        if not all(tensor.is_leaf for tensor in found.values()):
            raise Irreversible("its state holds a tensor that is not a leaf of autograd")
        leaves = {place: tensor for place, tensor in found.items() if tensor.requires_grad}
        with settings.modes(self.call.modes):
            output = function(*args, **kwargs)
        with effects.paused():
            results = Observer(self.folder, reads_values=False)
            results.add({"output": output})
        order = backward.order
        gradients = [t for place, t in results.tensors.items() if place in (backward.outputs or [place])]
        for turn in range(order):
            outputs = [tensor for tensor in gradients if tensor is not None and tensor.requires_grad]
            gradients = _gradients(outputs, list(leaves.values()), turn + 1 < order)
        return {f"{place}.grad": gradient for place, gradient in zip(leaves, gradients, strict=True)}

    def _run(
        self, function: Callable[..., Any], watched: bool, backward: Backward, around: Any = None
    ) -> Visible:
        """Starts from the saved state, and leaves all as it is now."""
        order = backward.order
        _refuse_other_threads()

        def run() -> Any:
            with around or contextlib.nullcontext():
                if order:
                    return self._differentiate(function, backward)
                with settings.modes(self.call.modes):
                    return [function(*self.call.args, **self.call.kwargs) for _ in range(self.call.times)][-1]

        compiler = (
            contextlib.nullcontext() if function is not self.call.function else effects.without_compiler()
        )
        with self.snapshot.rewound(), compiler, settings.no_modes() if order else contextlib.nullcontext():
            try:
                with effects.muted():
                    output = self.watcher.run(run, bool(order)) if watched else run()
                gpu.synchronize()
            except (Exception, SystemExit) as error:
                if gpu.is_out_of_memory(error):
                    raise Irreversible("its check does not fit in memory") from None
                traceback.clear_frames(error.__traceback__)
                return Visible(error=error)
            if order:
                observer = Observer(self.folder)
                observer.add(output)
                return observer.seen
            seen = self.observe(output)
            self.changed = self.changed or self.snapshot.restore()
            return seen

    def eagerly(self, backward: Backward = FORWARD_ONLY) -> Visible:
        try:
            seen = self._run(self.call.function, True, backward)
        except effects.MustImport as wanted:
            with contextlib.suppress(Exception):  # the call will meet that error itself
                importlib.import_module(str(wanted))
            self._save({str(wanted), *(self.watcher.imported or ())})
            return self.eagerly(backward)
        self.watcher.imported = None  # from here on the saved state has to stay the same one
        return seen

    def has_gradients(self) -> bool:
        seen = self.eagerly(Backward(1))
        return not seen.error and any(isinstance(part, torch.Tensor) for part in seen.parts.values())

    def compiled(self, function: Callable[..., Any], backward: Backward = FORWARD_ONLY) -> Visible:
        """Only after `eagerly`, which finds the state that the call reaches."""
        return self._run(function, False, backward)

    def judge(self, expected: Visible, tolerance: Json, backward: Backward = FORWARD_ONLY) -> Judge:
        def repeat() -> Visible:
            seen = self._run(self.call.function, True, backward, frames.PretendingToCompile())
            return self.eagerly(backward) if seen.error else seen

        return Judge(
            expected, tolerance, repeat, lambda mode: self._run(self.call.function, False, backward, mode)
        )

    def raises_while_compiling(self, error: BaseException) -> bool:
        """Whether the program itself raises this kind of error if torch.compiler.is_compiling()."""
        own = self._run(self.call.function, True, FORWARD_ONLY, frames.PretendingToCompile()).error
        return own is not None and type(own) is type(error)
