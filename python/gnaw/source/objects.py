"""Statements that build a program's objects again, and that later bring them up to date."""

import collections
import contextvars
import copyreg
import enum
import inspect
import logging
import threading
import types
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from gnaw.internals import frames
from gnaw.source import code_source, module_source, owners, state, tensor_source, values, visible
from gnaw.source.lookup import CannotWrite
from gnaw.source.statements import Known, Statements, is_atom


class Objects(Statements):
    def source(self, thing: Any, hint: str = "value") -> str:
        """What has no source becomes None, which will do if nothing uses it."""
        try:
            return self._source(thing, hint)
        except (CannotWrite, RecursionError):
            return "None"

    def _constant(self, thing: Any, hint: str) -> str | None:
        """For what has no state of its own."""
        kind = type(thing)
        if kind in (float, complex):
            return values.number(thing)
        if kind is torch.device:
            return f"torch.device({str(thing)!r})"
        if kind in state.ATOMS:
            return repr(thing)
        if kind is tuple:
            return f"({self.items(thing, hint)}{',' * (len(thing) == 1)})"
        if kind in (slice, frozenset):
            return (
                f"slice({self.items((thing.start, thing.stop, thing.step), hint)})"
                if kind is slice
                else f"frozenset([{self.items(thing, hint)}])"
            )
        if issubclass(kind, tuple):
            fields = self.items(tuple.__iter__(thing), hint)
            return (
                f"{self.source(kind)}({fields})"
                if hasattr(kind, "_fields")
                else f"{self.source(kind)}([{fields}])"
            )
        if issubclass(kind, enum.Enum):
            return f"{self.source(kind)}[{thing.name!r}]"
        if (
            kind.__module__ == "numpy"
            and hasattr(thing, "item")
            and not state.is_array(thing)
            and not callable(thing)
        ):
            return f"{self.source(kind)}({values.number(thing.item())})"
        if issubclass(kind, logging.Logger):
            return f"{self.definitions.import_module('logging')}.getLogger({thing.name!r})"
        if kind is contextvars.ContextVar:
            return f"{self.source(kind)}({thing.name!r}, default={self.source(thing.get(None), hint)})"
        if kind in (type(threading.Lock()), type(threading.RLock())):
            return f"{self.definitions.import_module('threading')}.RLock()"
        if kind is weakref.ref:
            return f"{self.definitions.import_module('weakref')}.ref({self.source(thing(), hint)})"
        return frames.source_of_dim(thing)

    def _source(self, thing: Any, hint: str) -> str:
        if text := self._constant(thing, hint) or code_source.expression(self, thing, hint):
            return text
        known, is_new = self.remember(thing, hint)
        if id(thing) in self.building and type(thing) in (list, dict) and not known.written:
            self.set_part(known, "", f"{known.name} = {type(thing)()}")  # it holds something that holds it
        if known.turn == self.turn:
            return known.name
        known.turn, self.building[id(thing)] = self.turn, known
        try:
            if type(thing) in (list, dict, set):
                self._container(thing, known)
            else:
                if is_new:
                    self._create(thing, known)
                self._update(thing, known)
        except CannotWrite:
            self.lines.append(f"{known.name} = None")
        finally:
            del self.building[id(thing)]
        return known.name

    def _container(self, thing: Any, known: Known) -> None:
        name = known.name
        text = self.entries(thing) if isinstance(thing, dict) else f"[{self.items(list(thing), name)}]"
        if not known.written and type(thing) in (list, dict, set):
            self.lines.append(f"{name} = set({text})" if type(thing) is set else f"{name} = {text}")
        elif known.written.get("") != text and (known.written or len(text) > 2):
            add = "update" if isinstance(thing, (dict, set)) else "extend"
            self.lines += [f"{name}.clear()"] * bool(known.written) + [f"{name}.{add}({text})"]
        known.written[""] = text

    def _create(self, thing: Any, known: Known) -> None:
        kind, name = type(thing), known.name
        if issubclass(kind, torch.Tensor):
            self.lines.append(f"{name} = {tensor_source.expression(self, thing, known)}")
        elif state.is_array(thing):
            is_numeric = thing.dtype.kind in "biufc"
            data = (
                torch.tensor(thing.reshape(-1).copy(), device="cpu").view(thing.shape) if is_numeric else None
            )
            text = (
                f"{self.definitions.import_module('numpy')}.array({thing.tolist()})"
                if data is None
                else f"{self.values.source(data)}.numpy()"
            )
            self.lines.append(f"{name} = {text}")
        elif kind is torch.Generator:
            self.lines.append(f"{name} = torch.Generator({str(thing.device)!r}).manual_seed(0)")
        elif issubclass(kind, nn.Module):
            module_source.create(self, thing, known)
        elif owners.of_class(kind) != "platform" and not issubclass(kind, (int, float, str)):
            made = self.source(kind)
            is_bare = not any(map(self.definitions.has_init, kind.__mro__))
            base = next(
                base for base in kind.__mro__ if type(vars(base).get("__new__")) is types.BuiltinFunctionType
            )
            self.lines.append(
                f"{name} = {made}()" if is_bare else f"{name} = {self.source(base)}.__new__({made})"
            )
        else:
            self._create_as_pickle_would(thing, known)

    def _create_as_pickle_would(self, thing: Any, known: Known) -> None:
        try:
            make, args, *rest = thing.__reduce_ex__(2)
        except (TypeError, ValueError, RuntimeError):
            raise CannotWrite(type(thing).__name__) from None
        is_plain = make is copyreg.__newobj__  # type: ignore[attr-defined]
        maker = f"{self.source(args[0])}.__new__" if is_plain else self.source(make)
        self.lines.append(f"{known.name} = {maker}({self.items(args, 'argument')})")
        if rest and rest[0] is not None and hasattr(thing, "__setstate__"):
            self.lines.append(f"{known.name}.__setstate__({self.source(rest[0], 'state')})")

    def _attribute_parts(self, thing: Any, known: Known) -> Iterator[tuple[str, str, str]]:
        name, kind, is_module = known.name, type(thing), isinstance(thing, nn.Module)
        has_usual_setter = kind.__setattr__ in (
            object.__setattr__,
            nn.Module.__setattr__,
            torch.Tensor.__setattr__,
        )
        own = state.own_dict(thing)
        for key, held in list((own | state.slots(thing)).items()):
            if (
                not isinstance(key, str)
                or visible.is_compilers_own(key)
                or (is_module and key in visible.MODULE_PARTS)
            ):
                continue
            default = known.written.get(f"default {key}")
            is_simple = is_atom(held) or (isinstance(held, (dict, set, list)) and not held)
            if known.written.get(f"attribute {key}") == "made" or (
                is_simple and default == repr(held) and f"attribute {key}" not in known.written
            ):
                continue
            text = self.source(held, key.strip("_"))
            is_shadowed = key in own and hasattr(type(inspect.getattr_static(kind, key, None)), "__set__")
            if (
                key.isidentifier()
                and has_usual_setter
                and not is_shadowed
                and not (is_module and isinstance(held, (nn.Module, nn.Parameter)))
            ):
                statement = f"{name}.{key} = {text}"
            else:
                statement = (
                    f"vars({name})[{key!r}] = {text}"
                    if key in own
                    else f"object.__setattr__({name}, {key!r}, {text})"
                )
            yield (
                f"attribute {key}",
                statement,
                f"del vars({name})[{key!r}]" if key in own else f"del {name}.{key}",
            )

    def _update(self, thing: Any, known: Known) -> None:
        if isinstance(thing, (dict, list, set, collections.deque)):
            self._container(thing, known)
        parts = (
            [self._attribute_parts(thing, known)]
            if getattr(thing, "layout", None) is not torch.jagged or not isinstance(thing, torch.Tensor)
            else []
        )
        if isinstance(thing, torch.Tensor):
            parts.append(tensor_source.parts(self, thing, known))
        elif isinstance(thing, nn.Module):
            parts.insert(0, module_source.parts(self, thing, known))
        gone = dict(known.removal)
        for part, statement, removal in (part for kind in parts for part in kind):
            self.set_part(known, part, statement, removal)
            gone.pop(part, None)
        for part, removal in gone.items():
            self.lines += [removal] * bool(removal)
            del known.written[part], known.removal[part]
        for base in type(thing).__mro__:
            if owners.of_class(base) == "user":
                code_source.set_class_attributes(self, base)
