"""The statements of a script so far, and what they have made.

They keep only text and weak references, so they do not keep the program's tensors alive.
"""

import abc
import collections
import copy
import dataclasses
import types
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from gnaw.source import state, values
from gnaw.source.definitions import Definitions


@dataclass
class Known:
    """An object that the script has made."""

    name: str
    kind: type
    alive: Callable[[], Any] | None  # None if Python has no weak references to its type
    layout: Any = None
    written: dict[str, str] = field(default_factory=dict)  # the statement that has set each of its parts
    removal: dict[str, str] = field(default_factory=dict)
    turn: int = -1  # the call for which it was last brought up to date


def layout_of(thing: Any) -> Any:
    if isinstance(thing, torch.Tensor) and state.has_storage(thing):
        return thing.shape, thing.stride(), thing.dtype, thing.requires_grad
    return None


def is_atom(thing: Any) -> bool:
    return type(thing) in state.ATOMS or (type(thing) is tuple and all(map(is_atom, thing)))


class Statements(abc.ABC):
    """`lines` are those of the function `run`, and `top` those of the module."""

    def __init__(self, lifts_libraries: bool) -> None:
        self.definitions, self.values = Definitions(lifts_libraries), values.Values()
        self.lines: list[str] = []
        self.top: list[str] = []
        self.start: dict[str, str] = {}  # what `run` starts with, for each global that it sets
        self.leaves: list[str] = []  # the tensors that get gradients
        self.cells: list[str] = []  # the variables that closures keep their data in
        self.turn = 0
        self.known: dict[int, Known] = {}
        self.building: dict[int, Known] = {}
        self.storages: dict[int, tuple[Any, str]] = {}
        self.globals: dict[tuple[int, str], tuple[str, str]] = {}  # its name here, and its value's source
        self.defined: dict[int, tuple[Any, str]] = {}
        self.undefined: list[Any] = []
        self.copies: dict[Any, types.FunctionType] = {}
        self.functions: dict[
            str, tuple[Any, Any, Any]
        ] = {}  # at a place: the function, its code and its defaults
        self.registered: set[int] = set()
        self.is_finishing = False

    def copy(self) -> Any:
        twin = copy.copy(self)
        vars(twin).update({key: copy.copy(held) for key, held in vars(self).items()})
        twin.definitions = self.definitions.copy()
        twin.known = {
            key: dataclasses.replace(known, written=dict(known.written), removal=dict(known.removal))
            for key, known in self.known.items()
        }
        return twin

    def remember(self, thing: Any, hint: str) -> tuple[Known, bool]:
        """Also whether it is new."""
        known = self.known.get(id(thing))
        if (
            known
            and known.kind is type(thing)
            and (not known.alive or known.alive() is thing)
            and known.layout == layout_of(thing)
        ):
            return known, False
        alive = weakref.ref(thing) if type(thing).__weakrefoffset__ else None
        self.known[id(thing)] = Known(self.definitions.name(hint), type(thing), alive, layout_of(thing))
        return self.known[id(thing)], True

    def forget_contents(self, changed: list[Any]) -> None:
        """These objects are no longer as the statements left them."""
        owners_of_dicts = {
            id(state.own_dict(known.alive())): known for known in self.known.values() if known.alive
        }
        for thing in changed:
            for known in filter(
                None,
                (self.known.get(id(thing)), self.known.get(~id(thing)), owners_of_dicts.get(id(thing))),
            ):
                known.written = dict.fromkeys(known.written, "")

    def set_part(self, known: Known, part: str, statement: str, removal: str = "") -> None:
        if known.written.get(part) != statement:
            self.lines.append(statement)
        known.written[part], known.removal[part] = statement, removal

    def items(self, items: Any, hint: str) -> str:
        return ", ".join(self.source(item, hint.removesuffix("s") or hint) for item in items)

    def entries(self, mapping: Any) -> str:
        items = (collections.OrderedDict if isinstance(mapping, collections.OrderedDict) else dict).items(
            mapping
        )
        pairs = (
            f"{self.source(key, 'key')}: {self.source(held, key if isinstance(key, str) else 'item')}"
            for key, held in list(items)
        )
        return f"{{{', '.join(pairs)}}}"

    @abc.abstractmethod
    def source(self, thing: Any, hint: str = "value") -> str:
        """An expression for the object. `hint` is for the name of its variable."""
