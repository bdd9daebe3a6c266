"""A sequence of calls as the source of a case: definitions, and a function `run(compile)` that makes them."""

import copy
import inspect
import sys
import textwrap
import types
from collections.abc import Iterable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from gnaw.case import settings
from gnaw.internals import frames
from gnaw.native import Json
from gnaw.source import code_source, lookup, owners, state, table, visible
from gnaw.source.objects import Objects
from gnaw.source.rehearsal import FORWARD_ONLY, Backward, Call

_ALL_OUTPUTS = (
    "outputs = [t for t in torch.utils._pytree.tree_leaves(output) if torch.is_tensor(t) and t.requires_grad]"
)
# src/source/passes/values.c knows this line.
_LOSS = "loss = sum((t * torch.randn(t.shape).to(t)).sum() for t in outputs)"

_UNPACK_DUALS = (
    "output = torch.utils._pytree.tree_map_only(torch.Tensor, torch.autograd.forward_ad.unpack_dual, output)"
)

_AS_MODULE = """\
class {}(torch.nn.Module):
    def forward(self, *args, **kwargs):
        return {}(*args, **kwargs)"""

Codes = dict[types.CodeType, dict[str, Any]]


def _parameter_names(function: Any, count: int) -> list[str]:
    try:
        signature = inspect.signature(function.forward if isinstance(function, torch.nn.Module) else function)
        names = [p.name for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    except (TypeError, ValueError):
        names = []
    return [name.replace("self", "receiver") for name in names] + ["x"] * count


def _modes(modes: Json) -> list[str]:
    found = (
        ["torch.inference_mode()"]
        if modes.get("inference")
        else []
        if modes.get("grad")
        else ["torch.no_grad()"]
    )
    found += [
        f"torch.autocast({device!r}, torch.{dtype})" for device, dtype in modes.get("autocast", {}).items()
    ]
    if kernels := ", ".join(f"torch.nn.attention.SDPBackend.{name}" for name in modes.get("sdpa", ())):
        found.append(f"torch.nn.attention.sdpa_kernel([{kernels}])")
    return found


class Script:
    def __init__(self, options: Json, exports: bool, lifts_libraries: bool = False) -> None:
        """`options` are for torch.compile, or with `exports` for torch.export.export."""
        self.options, self.exports = options, exports
        self.objects = Objects(lifts_libraries)
        self.count = 0
        self._function = ""
        self._modules: dict[int, dict[str, Any]] = {}
        self._visible: dict[str, None] = {}

    def copy(self) -> "Script":
        twin = copy.copy(self)
        twin.objects, twin._modules, twin._visible = (
            self.objects.copy(),
            dict(self._modules),
            dict(self._visible),
        )
        return twin

    def _set_global(self, names: dict[str, Any], name: str, changed: list[Any]) -> str | None:
        """Gives the script's name for it, if the call's caller could see it change."""
        objects, held, is_users = self.objects, names[name], owners.of_globals(names) == "user"
        if isinstance(held, type) and owners.of_class(held) == "user":
            code_source.set_class_attributes(objects, held)
            return objects.source(held)
        if code_source.is_variable(objects, held):
            changes = any(type(thing) is tuple and thing == (id(names), name) for thing in changed)
            variable = code_source.set_global(objects, names, name, changes)
            return variable if is_users and variable in objects.start else None
        if type(held) is types.FunctionType and lookup.owner_of(held) == "user":
            variable = code_source.set_global_function(objects, names, name)
            return variable if visible.attributes(held) or held.__defaults__ else None
        return None

    def _set_globals(self, codes: Codes, changed: list[Any]) -> list[str]:
        used: dict[tuple[int, str], dict[str, Any]] = {}
        for code, names in codes.items():
            if self.objects.definitions.lifts(owners.of_globals(names)):
                self._modules[id(names)] = names
                own = sorted(lookup.globals_in(code))
                used |= {(id(names), name): names for name in own}
                modules = (
                    state.own_dict(names[name])
                    for name in own
                    if isinstance(names.get(name), types.ModuleType)
                )
                for module in (module for module in modules if owners.of_globals(module) == "user"):
                    used |= {(id(module), name): module for name in sorted(state.names_in(code))}
        found = (self._set_global(names, name, changed) for (_, name), names in used.items() if name in names)
        return list(filter(None, found))

    def _argument(self, given: Any, hint: str) -> str:
        text = self.objects.source(given, hint)
        tangent = frames.tangent_of(given) if isinstance(given, torch.Tensor) else None
        if tangent is None:
            return text
        return f"torch.autograd.forward_ad.make_dual({text}, {self.objects.source(tangent, 'tangent')})"

    def add(self, call: Call, codes: Codes, changed: list[Any]) -> None:
        """The objects must be as they were before the call. `codes` ran in it, and it `changed` some."""
        objects, is_dual = self.objects, frames.is_in_dual_level()
        objects.turn += 1
        objects.definitions.ran.update(codes)
        names = _parameter_names(call.function, len(call.args))
        with state.plain_torch():
            function = objects.source(
                call.function, "model" if isinstance(call.function, torch.nn.Module) else "function"
            )
            args = [self._argument(given, name) for given, name in zip(call.args, names, strict=False)]
            kwargs = {key: self._argument(given, key) for key, given in call.kwargs.items()}
            variables = self._set_globals(codes, changed)
            options = [f"{key}={objects.source(given, key)}" for key, given in self.options.items()]
        lines = []
        if function != self._function:
            self._function = compiled = function
            if self.exports and not isinstance(call.function, torch.nn.Module):
                compiled = objects.definitions.name("Model")
                lines.append(_AS_MODULE.format(compiled, function))
                compiled += "()"
            examples = [f"({''.join(f'{arg}, ' for arg in args)})"]
            examples += [f"{{{', '.join(f'{key!r}: {text}' for key, text in kwargs.items())}}}"] * bool(
                kwargs
            )
            lines.append(f"compiled = compile({', '.join([compiled, *examples * self.exports, *options])})")
        given = [
            *args,
            *(
                f"{key}={text}" if key.isidentifier() else f"**{{{key!r}: {text}}}"
                for key, text in kwargs.items()
            ),
        ]
        lines += [f"output = compiled({', '.join(given)})"] * call.times
        if is_dual:
            lines.append(_UNPACK_DUALS)
        modes = _modes(call.modes) + ["torch.autograd.forward_ad.dual_level()"] * is_dual
        text = "\n".join(lines)
        objects.lines.append(f"with {', '.join(modes)}:\n{textwrap.indent(text, '    ')}" if modes else text)
        objects.forget_contents(changed)
        for module in "random", "numpy.random":
            generator = getattr(getattr(sys.modules.get(module), "random", None), "__self__", None)
            if generator is not None and any(thing is generator for thing in changed):
                objects.start[module] = f"{objects.definitions.import_module(module)}.seed(0)"
        texts = zip([*args, *kwargs.values()], [*call.args, *call.kwargs.values()], strict=True)
        shown = [
            text
            for text, thing in texts
            if text.isidentifier() and (call.shows_state or torch.is_tensor(thing))
        ]
        shown += [*objects.cells, *variables, function.partition(".")[0]] * call.shows_state
        self._visible = dict.fromkeys(
            name for name in shown if name not in ("None", "True", "False", "torch")
        )
        self.count += 1

    def _ending(self, backward: Backward) -> list[str]:
        order = backward.order
        leaves = list(dict.fromkeys(self.objects.leaves))
        outputs = f"outputs = [{', '.join(backward.outputs)}]" if backward.outputs else _ALL_OUTPUTS
        lines = [outputs, _LOSS] * bool(order)
        if order > 1:
            given = f"loss, [{', '.join(leaves)}], create_graph=True, allow_unused=True"
            lines.append(f"gradients = torch.autograd.grad({given})")
            lines.append("loss = sum(t.square().sum() for t in gradients if t is not None)")
        lines += ["loss.backward()"] * bool(order)
        shown = [f"{leaf}.grad" for leaf in leaves] if order else ["output", *self._visible]
        return [*lines, f"return {', '.join(shown)}"]

    def case(
        self, store: str, given: Json, check: str = "results", backward: Backward = FORWARD_ONLY
    ) -> Json:
        """The JSON of the case, whose tensors go in `store`."""
        objects = self.objects.copy()
        with state.plain_torch():
            code_source.finish(objects, list(self._modules.values()))
        body = [*objects.start.values(), "torch.manual_seed(0)", *objects.lines, *self._ending(backward)]
        parts = [
            *objects.definitions.imports,
            *objects.top,
            "def run(compile):",
            textwrap.indent("\n".join(body), "    "),
        ]
        text, inputs = objects.values.save("\n".join(parts), store)
        own = {key: setting for key, setting in given.items() if key not in (*settings.MODES, "device")}
        gpus = sorted(device for device in objects.values.devices if device.startswith("cuda"))
        own |= {"device": gpus[0]} if gpus else {}
        source = {"check": check, "lines": table.normalise(text).splitlines()}
        return {
            "format": 2,
            "settings": own,
            "source": source,
            "graph": {"inputs": inputs, "ops": [], "outputs": []},
        }


def holds_tensors(things: Iterable[Any]) -> bool:
    return any(
        isinstance(leaf, (torch.Tensor, torch.nn.Module)) or state.is_array(leaf)
        for leaf in tree_leaves(list(things))
    )
