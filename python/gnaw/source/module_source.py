"""Source that makes a torch.nn.Module."""

import contextlib
import inspect
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from gnaw.source import owners, state
from gnaw.source.statements import Known, Statements, is_atom, layout_of

_LISTS_OF_MODULES = (nn.Sequential, nn.ModuleList)


def _guess_arguments(module: nn.Module) -> dict[str, Any] | None:
    """From the attributes that have the names of its parameters, or of its base's."""
    given = {}
    for kind in type(module).__mro__:
        parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]  # type: ignore[misc]
        named = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        for parameter in named:
            held = getattr(module, parameter.name, parameter.default)
            held = held is not None if parameter.name == "bias" and not isinstance(held, bool) else held
            if is_atom(held) and held != parameter.default:
                given[parameter.name] = held
            elif parameter.default is parameter.empty:
                return None
        if named or not parameters or kind is nn.Module:
            break
    return given


def _constructed(module: nn.Module) -> tuple[dict[str, Any], nn.Module] | None:
    """The arguments of one of torch's own modules, and what they construct."""
    guessed = _guess_arguments(module)
    own = module._parameters.keys() | module._buffers.keys()
    # A subclass may give its base the first argument itself, as LSTM does.
    for given in () if guessed is None else (guessed, dict(list(guessed.items())[1:])):
        with contextlib.suppress(Exception), torch.device("meta"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fresh = type(module)(**given)
            return (given, fresh) if fresh._parameters.keys() | fresh._buffers.keys() <= own else None
    return None


def create(script: Statements, module: nn.Module, known: Known) -> None:
    kind, name, fresh = type(module), known.name, nn.Module()
    made, children = script.source(kind), module._modules
    if kind in _LISTS_OF_MODULES and list(children) == [*map(str, range(len(children)))]:
        texts = [script.source(child, type(child).__name__.lower()) for child in children.values()]
        script.lines.append(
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
        arguments = (f"{key}={script.source(given, key)}" for key, given in found[0].items())
        script.lines.append(f"{name} = {made}({', '.join(arguments)})")
        # What the constructor derives from its arguments, such as an RNN's list of its weights.
        derived = [
            key for key, held in vars(fresh).items() if key.startswith("_") and held and not is_atom(held)
        ]
        known.written |= {f"attribute {key}": "made" for key in derived}
        for key, parameter in (fresh._parameters | fresh._buffers).items():
            own = getattr(module, key, None)
            if (
                type(own) is type(parameter)
                and own is not None
                and id(own) not in script.known
                and layout_of(own) == layout_of(parameter)
                and own.is_cpu
            ):
                script.known[id(own)] = Known(f"{name}.{key}", type(own), weakref.ref(own), layout_of(own))
                script.leaves += [f"{name}.{key}"] * own.requires_grad
    elif any(map(script.definitions.has_init, kind.__mro__)):
        script.lines += [f"{name} = {made}.__new__({made})", f"torch.nn.Module.__init__({name})"]
    else:
        script.lines.append(f"{name} = {made}()")
    for key, held in (state.own_dict(fresh) | fresh._parameters | fresh._buffers).items():
        now = getattr(module, key, state.ABSENT)
        if (
            type(now) is type(held)
            and (is_atom(held) or (isinstance(held, (dict, set, list)) and not held))
            and now == held
        ):
            known.written[f"default {key}"] = repr(held)


def parts(script: Statements, module: nn.Module, known: Known) -> Iterator[tuple[str, str, str]]:
    name = known.name
    for part in "parameter", "buffer", "module":
        for key, held in list(state.own_dict(module).get(f"_{part}s", {}).items()):
            if held is None and f"default {key}" in known.written:
                continue
            text = script.source(held, key if key.isidentifier() else type(held).__name__.lower())
            if text == f"{name}.{key}":
                continue
            if part == "buffer" or held is None:
                statement = f"{name}.register_{part}({key!r}, {text})"
            else:
                statement = (
                    f"{name}.{key} = {text}" if key.isidentifier() else f"setattr({name}, {key!r}, {text})"
                )
            yield f"{part} {key}", statement, f"delattr({name}, {key!r})"
