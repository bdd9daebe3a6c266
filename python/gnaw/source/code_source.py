"""Source for the functions, classes and globals that a script uses."""

import ast
import dataclasses
import enum
import functools
import keyword
import logging
import types
from typing import Any

from torch import nn

from gnaw.internals import dynamo, frames
from gnaw.source import definitions, lookup, owners, state, visible
from gnaw.source.lookup import CannotWrite
from gnaw.source.statements import Known, Statements, is_atom


def resolve(
    script: Statements, names: Any, cells: Any, name: str, attribute: str | None, is_declared: bool = False
) -> str | None:
    if name in cells:
        return None if attribute else _cell(script, name, cells[name])
    held = names.get(name, state.ABSENT)
    if issubclass(type(held), types.ModuleType):
        inner = state.own_dict(held)
        if not attribute:
            return script.definitions.import_module(inner["__name__"], name)
        is_lifted = script.definitions.lifts(owners.of_globals(inner)) and attribute in inner
        return resolve(script, inner, {}, attribute, None) if is_lifted else None
    if attribute:
        return None
    if (id(names), name) in script.globals:
        return script.globals[id(names), name][0]
    if held is state.ABSENT:
        return None
    if not is_variable(script, held):
        text = script.source(held, name)
        if not is_declared or (text.isidentifier() and not keyword.iskeyword(text)):
            return text
    return set_global(script, names, name, False)


def is_variable(script: Statements, thing: Any) -> bool:
    """Whether a global that holds it has to be set, since no definition or import gives it."""
    return (
        visible.is_data(thing)
        and not lookup.is_decorated(thing)
        or _is_local(script, thing)
        or isinstance(thing, (logging.Logger, nn.Module, types.MethodType))
    )


def _is_local(script: Statements, thing: Any) -> bool:
    owner = lookup.owner_of(thing)
    is_unnamed = owner == "library" and "<locals>" in getattr(thing, "__qualname__", "")
    return (script.definitions.lifts(owner) or is_unnamed) and bool(lookup.cells_of(thing))


def _cell(script: Statements, name: str, cell: types.CellType) -> str:
    return script.definitions.name(name, ("cell", id(cell)))


def _set_cell(script: Statements, name: str, cell: types.CellType) -> None:
    known = script.known.setdefault(id(cell), Known(_cell(script, name, cell), types.CellType, None))
    if known.turn != script.turn and (held := state.content(cell)) is not state.ABSENT:
        known.turn = script.turn
        script.set_part(known, "", f"{known.name} = {script.source(held, f'{name}_value')}")
        script.cells += [known.name] * (visible.is_data(held) and lookup.owner_of(type(held)) != "library")


def set_global(script: Statements, names: dict[str, Any], name: str, changes: bool) -> str:
    """Gives the script's global the value that this one has now. One that `changes` is set by `run`."""
    key, held = (id(names), name), names[name]
    is_new = key not in script.globals
    variable, old = script.globals.setdefault(key, (script.definitions.name(name, key), ""))
    if not is_new and not old:  # it is being written
        return variable
    text = script.source(held, f"{name.lower()}_value")
    script.globals[key] = variable, text
    if is_new and (script.is_finishing or (is_atom(held) and not changes)):
        script.top.append(f"{variable} = {text}")
    elif text != old or changes:
        if variable not in script.start:
            script.start[variable] = f"global {variable}" + (f"\n{variable} = {old}" if old else "")
        script.lines.append(f"{variable} = {text}")
    return variable


def _as_it_is_now(script: Statements, function: types.FunctionType) -> types.FunctionType:
    """A copy, since its definition is written later, and a program may swap a function's code."""
    key = function, function.__code__, id(function.__defaults__)
    if key not in script.copies:
        script.copies[key] = types.FunctionType(
            function.__code__,
            function.__globals__,
            function.__name__,
            function.__defaults__,
            function.__closure__,
        )
        script.copies[key].__kwdefaults__ = function.__kwdefaults__
    return script.copies[key]


def set_function(
    script: Statements, place: str, function: types.FunctionType, is_as_written: bool = True
) -> None:
    """Keeps up with a program that puts another function at `place`, or other code in that one."""
    now = function, function.__code__, function.__defaults__
    old = script.functions.setdefault(place, now if is_as_written else (None, None, None))
    script.functions[place] = now
    for name, held in visible.attributes(function).items():
        if visible.is_data(held) and not name.startswith("_"):
            script.lines.append(f"{place}.{name} = {script.source(held, name)}")
    for part, new, before in zip(("", ".__code__", ".__defaults__"), now, old, strict=True):
        if new is before:
            continue
        if place + part not in script.start and old[0]:
            first = script.definitions.name(f"first_{(place + part).rpartition('.')[2].strip('_')}")
            script.top.append(f"{first} = {place}{part}")
            declaration = f"global {place}\n" if (place + part).isidentifier() else ""
            script.start[place + part] = f"{declaration}{place}{part} = {first}"
        script.lines.append(f"{place}{part} = {script.source(function, 'function')}{part}")
        if not part:
            break


def set_global_function(script: Statements, names: dict[str, Any], name: str) -> str:
    first, _ = script.globals.setdefault((id(names), name), (script.source(names[name], name), name))
    set_function(script, first, names[name])
    return first


def _define(script: Statements, thing: Any, hint: str) -> str:
    wanted = getattr(lookup.unwrapped(thing) or thing, "__name__", hint)
    wanted = hint if wanted == "<lambda>" else wanted
    if _is_local(script, thing):
        known, is_new = script.remember(thing, wanted)
        cells = lookup.cells_of(thing)
        if is_new:
            # The definition comes first, since its variables may hold it.
            script.lines.append(
                script.definitions.source(
                    thing, known.name, script.source, functools.partial(resolve, script)
                )
            )
        for name, cell in cells.items():
            _set_cell(script, name, cell)
        return known.name
    if type(thing) is types.FunctionType and not lookup.is_decorated(thing):
        thing = _as_it_is_now(script, thing)
    if id(thing) not in script.defined:
        script.defined[id(thing)] = thing, script.definitions.name(wanted)
        script.undefined.append(thing)
    return script.defined[id(thing)][1]


def set_class_attributes(script: Statements, kind: type) -> None:
    """Those that hold data, which a call may change."""
    if issubclass(kind, (enum.Enum, tuple)) or dataclasses.is_dataclass(kind):
        return
    known = script.known.setdefault(~id(kind), Known(script.source(kind), type, None))
    if known.turn != script.turn:
        known.turn, written = script.turn, lookup.written_methods(kind)
        for name, held in list(vars(kind).items()):
            if visible.is_data(held) and not name.startswith(("__", "_abc")):
                script.set_part(known, name, f"{known.name}.{name} = {script.source(held, name)}")
            elif type(held) is types.FunctionType and lookup.owner_of(held) == "user":
                set_function(script, f"{known.name}.{name}", held, name in written)


def _register(script: Statements, names: dict[str, Any]) -> None:
    if id(names) in script.registered or owners.of_globals(names) != "user":
        return
    script.registered.add(id(names))
    for statement in lookup.registrations(names):
        targets = getattr(statement, "targets", [])
        if name := getattr(statement, "name", None) or next((getattr(t, "id", None) for t in targets), None):
            if id(names.get(name)) in script.defined and name != "_":
                continue
            script.globals[id(names), name] = script.definitions.name(name, (id(names), name)), name
        renamed = script.definitions.rename(statement, functools.partial(resolve, script, names, {}))
        write_definitions(script)
        script.top.append(ast.unparse(renamed))


def write_definitions(script: Statements) -> None:
    while script.undefined:
        thing = script.undefined.pop(0)
        name = script.defined[id(thing)][1]
        try:
            script.top.append(
                script.definitions.source(thing, name, script.source, functools.partial(resolve, script))
            )
        except CannotWrite:
            script.top.append(f"{name} = None")


def finish(script: Statements, modules: list[dict[str, Any]]) -> None:
    """Writes the definitions that the statements have named, now that all the code which ran is known."""
    script.is_finishing, script.known, script.storages = True, {}, {}
    body, script.lines = script.lines, script.top
    write_definitions(script)
    for names in modules:
        _register(script, names)
    script.lines, script.top = body, definitions.in_order(script.top)


def expression(script: Statements, thing: Any, hint: str) -> str | None:
    """For modules, functions and classes."""
    kind = type(thing)
    if issubclass(kind, types.ModuleType):
        return script.definitions.import_module(thing.__name__)
    if kind in (types.MethodType, types.BuiltinMethodType) and not isinstance(
        thing.__self__, (types.ModuleType, type(None))
    ):
        receiver = script.source(thing.__self__, "receiver")
        if getattr(thing.__self__, thing.__name__, None) == thing:
            return f"{receiver}.{thing.__name__}"
        return f"{script.source(thing.__func__)}.__get__({receiver})"
    inner = dynamo.uncompiled(thing) if kind is types.FunctionType or isinstance(thing, nn.Module) else thing
    if inner is not thing and not lookup.has_decorators(thing):
        text = script.source(inner, hint)
        return f"torch.compiler.disable({text})" if frames.is_disabled(thing) else text
    if script.definitions.lifts(lookup.owner_of(thing)) and not isinstance(thing, nn.Module):
        return _define(script, thing, hint)
    if visible.is_data(thing) or isinstance(thing, nn.Module):
        return None
    try:
        return script.definitions.import_thing(thing)
    except CannotWrite:
        if lookup.owner_of(thing) == "library":  # it was made inside a function, so it has to be lifted
            return _define(script, thing, hint)
        if lookup.unwrapped(thing) in (None, thing):
            raise
        return script.source(lookup.unwrapped(thing), hint)
