"""Statements that build a program's objects again, and that later bring them up to date.

A writer keeps only text and weak references, so it does not keep the program's tensors alive.
"""

import ast
import collections
import contextlib
import copy
import copyreg
import dataclasses
import enum
import functools
import inspect
import logging
import types
import warnings
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from gnaw import native
from gnaw.case import tensors
from gnaw.internals import dynamo, frames
from gnaw.source import definitions, owners, state, values, visible
from gnaw.source.definitions import CannotWrite, Definitions

_LISTS_OF_MODULES = (nn.Sequential, nn.ModuleList)


@dataclass
class _Known:
    """An object that the script has made."""

    name: str
    kind: type
    alive: Callable[[], Any] | None  # None if Python has no weak references to its type
    layout: Any = None
    written: dict[str, str] = field(default_factory=dict)  # the statement that has set each of its parts
    removal: dict[str, str] = field(default_factory=dict)
    turn: int = -1  # the call for which it was last brought up to date


def _layout(thing: Any) -> Any:
    if isinstance(thing, torch.Tensor) and state.has_storage(thing):
        return thing.shape, thing.stride(), thing.dtype, thing.requires_grad
    return None


def _is_atom(thing: Any) -> bool:
    return type(thing) in state.ATOMS or (type(thing) is tuple and all(map(_is_atom, thing)))


class Objects:
    """`lines` are the statements of the function `run`, and `top` those of the module."""

    def __init__(self, lifts_libraries: bool) -> None:
        self.definitions, self.values = Definitions(lifts_libraries), values.Values()
        self.lines: list[str] = []
        self.top: list[str] = []
        self.start: dict[str, str] = {}  # what `run` starts with, for each global that it sets
        self.leaves: list[str] = []  # the tensors that get gradients
        self.turn = 0
        self._known: dict[int, _Known] = {}
        self._building: dict[int, _Known] = {}
        self._storages: dict[int, tuple[Any, str]] = {}
        self._globals: dict[tuple[int, str], tuple[str, str]] = {}  # its name here, and its value's source
        self._defined: dict[int, tuple[Any, str]] = {}
        self._undefined: list[Any] = []
        self._registered: set[int] = set()
        self._finishing = False

    # Functions and classes

    def _resolve(self, names: Any, cells: Any, name: str, attribute: str | None) -> str | None:
        if name in cells:
            return None if attribute else self._cell(name, cells[name])
        held = names.get(name, state.ABSENT)
        if issubclass(type(held), types.ModuleType):
            inner = state.own_dict(held)
            if not attribute:
                return self.definitions.import_module(inner["__name__"], name)
            is_lifted = self.definitions.lifts(owners.of_globals(inner)) and attribute in inner
            return self._resolve(inner, {}, attribute, None) if is_lifted else None
        if attribute:
            return None
        if (id(names), name) in self._globals:
            return self._globals[id(names), name][0]
        if held is state.ABSENT:
            return None
        return self.set_global(names, name, False) if self.is_variable(held) else self.source(held, name)

    def is_variable(self, thing: Any) -> bool:
        """Whether a global that holds it has to be set, since no definition or import gives it."""
        return (
            visible.is_data(thing)
            and not definitions.is_decorated(thing)
            or self._is_local(thing)
            or isinstance(thing, (logging.Logger, nn.Module, types.MethodType))
        )

    def _is_local(self, thing: Any) -> bool:
        return self.definitions.lifts(definitions.owner_of(thing)) and bool(definitions.cells_of(thing))

    def _cell(self, name: str, cell: types.CellType) -> str:
        variable = self.definitions.name(name, ("cell", id(cell)))
        known = self._known.setdefault(id(cell), _Known(variable, types.CellType, None))
        if known.turn != self.turn and (held := state.content(cell)) is not state.ABSENT:
            known.turn = self.turn
            self._set(known, "", f"{variable} = {self.source(held, f'{name}_value')}")
        return variable

    def set_global(self, names: dict[str, Any], name: str, changes: bool) -> str:
        """Gives the script's global the value that this one has now. One that `changes` is set by `run`."""
        key, held = (id(names), name), names[name]
        is_new = key not in self._globals
        variable, old = self._globals.setdefault(key, (self.definitions.name(name, key), ""))
        if not is_new and not old:  # it is being written
            return variable
        text = self.source(held, f"{name.lower()}_value")
        self._globals[key] = variable, text
        if is_new and (self._finishing or (_is_atom(held) and not changes)):
            self.top.append(f"{variable} = {text}")
        elif text != old or changes:
            if variable not in self.start:
                self.start[variable] = f"global {variable}" + (f"\n{variable} = {old}" if old else "")
            self.lines.append(f"{variable} = {text}")
        return variable

    def _define(self, thing: Any, hint: str) -> str:
        wanted = getattr(definitions.unwrapped(thing) or thing, "__name__", hint)
        wanted = hint if wanted == "<lambda>" else wanted
        if self._is_local(thing):
            known, is_new = self._remember(thing, wanted)
            for name, cell in definitions.cells_of(thing).items():
                self._cell(name, cell)
            if is_new:
                self.lines.append(self.definitions.source(thing, known.name, self.source, self._resolve))
            return known.name
        if id(thing) not in self._defined:
            self._defined[id(thing)] = thing, self.definitions.name(wanted)
            self._undefined.append(thing)
        if self._finishing and isinstance(thing, type) and self._building and thing in self._undefined:
            self._undefined.remove(thing)  # an object of it is about to be made
            self._write_definition(thing)
        return self._defined[id(thing)][1]

    def set_class_attributes(self, kind: type) -> None:
        """Those that hold data, which a call may change."""
        if issubclass(kind, (enum.Enum, tuple)) or dataclasses.is_dataclass(kind):
            return
        known = self._known.setdefault(~id(kind), _Known(self.source(kind), type, None))
        if known.turn != self.turn:
            known.turn = self.turn
            for name, held in list(vars(kind).items()):
                if visible.is_data(held) and not name.startswith(("__", "_abc")):
                    self._set(known, name, f"{known.name}.{name} = {self.source(held, name)}")

    def _register(self, names: dict[str, Any]) -> None:
        if id(names) in self._registered or owners.of_globals(names) != "user":
            return
        self._registered.add(id(names))
        for statement in definitions.registrations(names):
            targets = getattr(statement, "targets", [])
            if name := getattr(statement, "name", None) or next(
                (getattr(t, "id", None) for t in targets), None
            ):
                if id(names.get(name)) in self._defined and name != "_":
                    continue
                self._globals[id(names), name] = self.definitions.name(name, (id(names), name)), name
            renamed = self.definitions.rename(statement, functools.partial(self._resolve, names, {}))
            self._write_definitions()
            self.top.append(ast.unparse(renamed))

    def _write_definitions(self) -> None:
        while self._undefined:
            self._write_definition(self._undefined.pop(0))

    def _write_definition(self, thing: Any) -> None:
        """After the definitions that it needs when it is made, such as its base classes."""
        name = self._defined[id(thing)][1]
        try:
            text = self.definitions.source(thing, name, self.source, self._resolve)
        except CannotWrite:
            text = f"{name} = None"
        self._write_before(text)
        self.top.append(text)

    def _write_before(self, statement: str) -> None:
        needed = definitions.needed_at_once(statement) if self._undefined else set()
        while early := [
            i for i, other in enumerate(self._undefined) if self._defined[id(other)][1] in needed
        ]:
            self._write_definition(self._undefined.pop(early[0]))

    def copy(self) -> "Objects":
        twin = copy.copy(self)
        vars(twin).update({key: copy.copy(held) for key, held in vars(self).items()})
        twin.definitions = self.definitions.copy()
        twin._known = {
            key: dataclasses.replace(known, written=dict(known.written), removal=dict(known.removal))
            for key, known in self._known.items()
        }
        return twin

    def finish(self, modules: list[dict[str, Any]]) -> None:
        """Writes the definitions that the statements have named, now that all the code which ran is known."""
        self._finishing, self._known, self._storages = True, {}, {}
        body, self.lines = self.lines, self.top
        self._write_definitions()
        for names in modules:
            self._register(names)
        self.lines = body

    # Data

    def _remember(self, thing: Any, hint: str) -> tuple[_Known, bool]:
        """Also whether it is new."""
        known = self._known.get(id(thing))
        if (
            known
            and known.kind is type(thing)
            and (not known.alive or known.alive() is thing)
            and known.layout == _layout(thing)
        ):
            return known, False
        alive = weakref.ref(thing) if type(thing).__weakrefoffset__ else None
        self._known[id(thing)] = _Known(self.definitions.name(hint), type(thing), alive, _layout(thing))
        return self._known[id(thing)], True

    def forget_contents(self, changed: list[Any]) -> None:
        """These objects are no longer as the statements left them."""
        owners_of_dicts = {
            id(state.own_dict(known.alive())): known for known in self._known.values() if known.alive
        }
        for thing in changed:
            for known in filter(
                None,
                (self._known.get(id(thing)), self._known.get(~id(thing)), owners_of_dicts.get(id(thing))),
            ):
                known.written = dict.fromkeys(known.written, "")

    def _set(self, known: _Known, part: str, statement: str, removal: str = "") -> None:
        if known.written.get(part) != statement:
            self.lines.append(statement)
        known.written[part], known.removal[part] = statement, removal

    def source(self, thing: Any, hint: str = "value") -> str:
        """An expression for the object. What has no source becomes None, which will do if nothing uses it."""
        try:
            return self._source(thing, hint)
        except (CannotWrite, RecursionError):
            return "None"

    def _items(self, items: Any, hint: str) -> str:
        return ", ".join(self.source(item, hint.removesuffix("s") or hint) for item in items)

    def _entries(self, mapping: Any) -> str:
        items = (collections.OrderedDict if isinstance(mapping, collections.OrderedDict) else dict).items(
            mapping
        )
        pairs = (
            f"{self.source(key, 'key')}: {self.source(held, key if isinstance(key, str) else 'item')}"
            for key, held in list(items)
        )
        return f"{{{', '.join(pairs)}}}"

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
            return f"({self._items(thing, hint)}{',' * (len(thing) == 1)})"
        if kind in (slice, frozenset):
            return (
                f"slice({self._items((thing.start, thing.stop, thing.step), hint)})"
                if kind is slice
                else f"frozenset([{self._items(thing, hint)}])"
            )
        if issubclass(kind, tuple):
            fields = self._items(tuple.__iter__(thing), hint)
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
        return frames.source_of_dim(thing)

    def _code(self, thing: Any, hint: str) -> str | None:
        """For modules, functions and classes."""
        kind = type(thing)
        if issubclass(kind, types.ModuleType):
            return self.definitions.import_module(thing.__name__)
        if kind in (types.MethodType, types.BuiltinMethodType) and not isinstance(
            thing.__self__, (types.ModuleType, type(None))
        ):
            receiver = self.source(thing.__self__, "receiver")
            if getattr(thing.__self__, thing.__name__, None) == thing:
                return f"{receiver}.{thing.__name__}"
            return f"{self.source(thing.__func__)}.__get__({receiver})"
        inner = (
            dynamo.uncompiled(thing) if kind is types.FunctionType or isinstance(thing, nn.Module) else thing
        )
        if inner is not thing and not definitions.has_decorators(thing):
            text = self.source(inner, hint)
            return f"torch.compiler.disable({text})" if frames.is_disabled(thing) else text
        if self.definitions.lifts(definitions.owner_of(thing)) and not isinstance(thing, nn.Module):
            return self._define(thing, hint)
        if visible.is_data(thing) or isinstance(thing, nn.Module):
            return None
        try:
            return self.definitions.import_thing(thing)
        except CannotWrite:
            if definitions.unwrapped(thing) in (None, thing):
                raise
            return self.source(definitions.unwrapped(thing), hint)

    def _source(self, thing: Any, hint: str) -> str:
        if text := self._constant(thing, hint) or self._code(thing, hint):
            return text
        known, is_new = self._remember(thing, hint)
        if id(thing) in self._building and type(thing) in (list, dict) and not known.written:
            self._set(known, "", f"{known.name} = {type(thing)()}")  # it holds something that holds it
        if known.turn == self.turn:
            return known.name
        known.turn, self._building[id(thing)] = self.turn, known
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
            del self._building[id(thing)]
        return known.name

    def _container(self, thing: Any, known: _Known) -> None:
        name = known.name
        text = self._entries(thing) if isinstance(thing, dict) else f"[{self._items(list(thing), name)}]"
        if not known.written and type(thing) in (list, dict, set):
            self.lines.append(f"{name} = set({text})" if type(thing) is set else f"{name} = {text}")
        elif known.written.get("") != text and (known.written or len(text) > 2):
            add = "update" if isinstance(thing, (dict, set)) else "extend"
            self.lines += [f"{name}.clear()"] * bool(known.written) + [f"{name}.{add}({text})"]
        known.written[""] = text

    def _create(self, thing: Any, known: _Known) -> None:
        kind, name = type(thing), known.name
        if issubclass(kind, torch.Tensor):
            self.lines.append(f"{name} = {self._tensor(thing, known)}")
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
            self._create_module(thing, known)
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

    def _create_as_pickle_would(self, thing: Any, known: _Known) -> None:
        try:
            make, args, *rest = thing.__reduce_ex__(2)
        except (TypeError, ValueError, RuntimeError):
            raise CannotWrite(type(thing).__name__) from None
        is_plain = make is copyreg.__newobj__  # type: ignore[attr-defined]
        maker = f"{self.source(args[0])}.__new__" if is_plain else self.source(make)
        self.lines.append(f"{known.name} = {maker}({self._items(args, 'argument')})")
        if rest and rest[0] is not None and hasattr(thing, "__setstate__"):
            self.lines.append(f"{known.name}.__setstate__({self.source(rest[0], 'state')})")

    def _create_module(self, module: nn.Module, known: _Known) -> None:
        kind, name, fresh = type(module), known.name, nn.Module()
        made, children = self.source(kind), module._modules
        if kind in _LISTS_OF_MODULES and list(children) == [*map(str, range(len(children)))]:
            texts = [self.source(child, type(child).__name__.lower()) for child in children.values()]
            self.lines.append(
                f"{name} = {made}({', '.join(texts)})"
                if kind is nn.Sequential
                else f"{name} = {made}([{', '.join(texts)}])"
            )
            known.written |= {
                f"module {key}": f"setattr({name}, {key!r}, {text})"
                for key, text in zip(children, texts, strict=True)
            }
        elif owners.of_class(kind) == "platform" and (found := _constructed(module)):
            fresh = found[1]
            self.lines.append(
                f"{name} = {made}({', '.join(f'{key}={self.source(given, key)}' for key, given in found[0].items())})"
            )
            for key, parameter in (fresh._parameters | fresh._buffers).items():
                own = getattr(module, key, None)
                if (
                    type(own) is type(parameter)
                    and own is not None
                    and id(own) not in self._known
                    and _layout(own) == _layout(parameter)
                    and own.is_cpu
                ):
                    self._known[id(own)] = _Known(f"{name}.{key}", type(own), weakref.ref(own), _layout(own))
                    self.leaves += [f"{name}.{key}"] * own.requires_grad
        elif any(map(self.definitions.has_init, kind.__mro__)):
            self.lines += [f"{name} = {made}.__new__({made})", f"torch.nn.Module.__init__({name})"]
        else:
            self.lines.append(f"{name} = {made}()")
        for key, held in (state.own_dict(fresh) | fresh._parameters | fresh._buffers).items():
            now = getattr(module, key, state.ABSENT)
            if (
                type(now) is type(held)
                and (_is_atom(held) or (isinstance(held, (dict, set, list)) and not held))
                and now == held
            ):
                known.written[f"default {key}"] = repr(held)

    def _tensor(self, tensor: torch.Tensor, known: _Known) -> str:
        kind = type(tensor)
        if tensor.layout == torch.jagged:
            return f"torch.nested.nested_tensor_from_jagged({self.source(tensor._values, 'values')}, {self.source(tensor._offsets, 'offsets')})"
        if hasattr(kind, "__tensor_flatten__") and not tensors.is_plain(tensor):
            parts, context = tensor.__tensor_flatten__()
            given = (
                {part: getattr(tensor, part) for part in parts},
                context,
                tuple(tensor.shape),
                tensor.stride(),
            )
            text = f"{self.source(kind)}.__tensor_unflatten__({self._entries(given[0])}, {self._items(given[1:], 'context')})"
            known.written |= {f"attribute {part}": "made" for part in visible.attributes(tensor)}
        elif tensor.is_sparse or tensor.is_sparse_csr:
            text = f"{self.values.source(tensor.detach().to_dense())}.to_sparse(layout={tensor.layout})"
        elif not tensors.is_plain(tensor) and not tensor.is_meta:
            raise CannotWrite(kind.__name__)
        elif view := self._view(tensor):
            return view
        else:
            text = self._memory(tensor, known)
            if kind not in (torch.Tensor, nn.Parameter):
                text += f".as_subclass({self.source(kind)})"
        if kind is nn.Parameter:
            text = f"torch.nn.Parameter({text}{'' if tensor.requires_grad else ', requires_grad=False'})"
        elif tensor.requires_grad:
            text += ".requires_grad_()"
        if tensor.is_leaf:
            self.leaves += [known.name] * tensor.requires_grad
            return text
        self.leaves.append(self.definitions.name(f"{known.name}_leaf"))
        self.lines.append(f"{self.leaves[-1]} = {text}")
        return f"{self.leaves[-1]}.clone()"

    def _view(self, tensor: torch.Tensor) -> str | None:
        """As a view of its base, unless that is a whole data set."""
        base = tensor._base
        if base is None or type(base) is not type(tensor) and type(tensor) is not torch.Tensor:
            return None
        if (
            not state.has_storage(base)
            or not values.fills_storage(base)
            or (base.dtype, base.requires_grad, False)
            != (tensor.dtype, tensor.requires_grad, tensor.is_conj())
        ):
            return None
        if base.nbytes > max(8 * tensor.nbytes, native.GNAW_SMALL_STORAGE) and id(base) not in self._known:
            return None
        is_whole = values.fills_storage(tensor)
        return f"{self.source(base, 'base')}.{f'view({tuple(tensor.shape)})' if is_whole else _as_strided(tensor)}"

    def _memory(self, tensor: torch.Tensor, known: _Known) -> str:
        if not state.has_storage(tensor):
            return self.values.source(tensor + 0)
        storage = tensor.untyped_storage()
        alive, other = self._storages.get(storage._cdata, (lambda: None, ""))
        if alive() is not None and alive().dtype == tensor.dtype:
            return f"{other}.detach().{_as_strided(tensor)}"
        if storage.nbytes() > max(8 * tensor.nbytes, native.GNAW_SMALL_STORAGE) or not tensor.numel():
            return self.values.source(tensor, tensor)
        self._storages[storage._cdata] = weakref.ref(tensor), known.name
        known.written[""] = _fingerprint(tensor)
        if values.fills_storage(tensor):
            return self.values.source(tensor, tensor)
        flat = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(storage)
        return f"{self.values.source(flat, tensor)}.{_as_strided(tensor)}"

    def _tensor_parts(self, tensor: torch.Tensor, known: _Known) -> Iterator[tuple[str, str, str]]:
        name = known.name
        is_own = "" in known.written or "." in name
        if is_own and state.has_storage(tensor) and known.written.get("") != (now := _fingerprint(tensor)):
            known.written[""] = now
            self.lines.append(f"{name}.data.copy_({self.values.source(tensor, tensor)})")
        if tensor.is_leaf and tensor.requires_grad and (tensor.grad is not None or "grad" in known.written):
            yield "grad", f"{name}.grad = {self.source(tensor.grad, 'grad')}", ""
        for mark, axes in frames.marks_of(tensor).items():
            yield mark, f"torch._dynamo.{mark}({name}, {axes})", ""
        for index, hook in enumerate((tensor._backward_hooks or {}).values()):
            yield f"hook {index}", f"{name}.register_hook({self.source(hook, 'hook')})", ""

    def _module_parts(self, module: nn.Module, known: _Known) -> Iterator[tuple[str, str, str]]:
        name = known.name
        for part in "parameter", "buffer", "module":
            for key, held in list(state.own_dict(module).get(f"_{part}s", {}).items()):
                if held is None and f"default {key}" in known.written:
                    continue
                text = self.source(held, key if key.isidentifier() else type(held).__name__.lower())
                if text == f"{name}.{key}":
                    continue
                if part == "buffer" or held is None:
                    statement = f"{name}.register_{part}({key!r}, {text})"
                else:
                    statement = (
                        f"{name}.{key} = {text}"
                        if key.isidentifier()
                        else f"setattr({name}, {key!r}, {text})"
                    )
                yield f"{part} {key}", statement, f"delattr({name}, {key!r})"

    def _attribute_parts(self, thing: Any, known: _Known) -> Iterator[tuple[str, str, str]]:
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
            is_simple = _is_atom(held) or (isinstance(held, (dict, set, list)) and not held)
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

    def _update(self, thing: Any, known: _Known) -> None:
        if isinstance(thing, (dict, list, set, collections.deque)):
            self._container(thing, known)
        parts = (
            [self._attribute_parts(thing, known)]
            if getattr(thing, "layout", None) is not torch.jagged or not isinstance(thing, torch.Tensor)
            else []
        )
        if isinstance(thing, torch.Tensor):
            parts.append(self._tensor_parts(thing, known))
        elif isinstance(thing, nn.Module):
            parts.insert(0, self._module_parts(thing, known))
        gone = dict(known.removal)
        for part, statement, removal in (part for kind in parts for part in kind):
            self._set(known, part, statement, removal)
            gone.pop(part, None)
        for part, removal in gone.items():
            self.lines += [removal] * bool(removal)
            del known.written[part], known.removal[part]
        for base in type(thing).__mro__:
            if owners.of_class(base) == "user":
                self.set_class_attributes(base)


def _as_strided(tensor: torch.Tensor) -> str:
    offset = f", {tensor.storage_offset()}" * bool(tensor.storage_offset())
    return f"as_strided({tuple(tensor.shape)}, {tensor.stride()}{offset})"


def _fingerprint(tensor: torch.Tensor) -> str:
    """Changes with the values of a small tensor. A large one is saved once, as it is in the end."""
    storage = tensor.untyped_storage()
    return tensors.put(storage, None) if storage.nbytes() <= native.GNAW_SMALL_STORAGE else "large"


def _constructed(module: nn.Module) -> tuple[dict[str, Any], nn.Module] | None:
    """The arguments of one of torch's own modules, guessed from its attributes, and what they construct."""
    given = {}
    for parameter in list(inspect.signature(type(module).__init__).parameters.values())[1:]:
        held = getattr(module, parameter.name, parameter.default)
        held = held is not None if parameter.name == "bias" and not isinstance(held, bool) else held
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and not _is_atom(held):
            return None
        if _is_atom(held) and held != parameter.default:
            given[parameter.name] = held
    with contextlib.suppress(Exception), torch.device("meta"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fresh = type(module)(**given)
        for part in fresh._parameters, fresh._buffers:
            if part.keys() - module._parameters.keys() - module._buffers.keys():
                return None
        return given, fresh
    return None
