"""What each stage's run_repro would have done, as the settings of a case."""

import os
from typing import Any
from unittest import mock

import torch

from gnaw.case import arguments, randomness, settings, tensors
from gnaw.case.from_fx import Converter
from gnaw.dumps import graph, inputs
from gnaw.dumps.script import Script
from gnaw.errors import GnawError
from gnaw.internals import config, minifier
from gnaw.native import Json


def _encoded(script: Script, chosen: dict[str, Any]) -> Json:
    encoded = {name: arguments.encode(setting) for name, setting in chosen.items()}
    for name in [name for name, setting in encoded.items() if any(arguments.mentions(setting, "opaque"))]:
        script.notes.append(
            f"cannot save the value that {script.path.name} gives {name}; going on without it"
        )
        del encoded[name]
    return encoded


def _settings(script: Script, own: Json) -> Json:
    changed = {
        name: value for name, value in config.changed().items() if name not in minifier.SET_WHILE_COMPILING
    }
    imports = script.own_imports()
    found = settings.current() | {
        "grad": False,
        "threads": None,  # a script does not record them
        "config": _encoded(script, changed),
        "imports": imports,
        "path": imports and [str(script.path.parent)],
    }
    return {key: setting for key, setting in (found | own).items() if setting}


def _case(
    script: Script,
    store: str,
    module: torch.nn.Module,
    load_args: inputs.LoadArgs,
    given: list[Any],
    own: Json,
) -> Json:
    chosen = _settings(script, own)
    with settings.modes(chosen):
        traced, given_to_graph = graph.trace(module, given, inputs.symbolic_axes(script, load_args, given))
    if not any(
        getattr(node.meta.get("example_value"), "requires_grad", False)
        for node in traced.graph.output_node().all_input_nodes
    ):
        chosen.pop("backward", None)
    if needed := minifier.modules_of_own_ops(traced):
        chosen["imports"] = chosen.get("imports", []) + needed
    return {"case": Converter(traced).case(given_to_graph, store, chosen)}


def _backend_name(script: Script, backend: Any) -> str:
    if isinstance(backend, str):
        return backend
    if name := backend and arguments.name_of(backend):
        return ":".join(name.rsplit(".", 1))
    script.notes.append(
        f"{script.path.name} does not name its backend: it is inductor, unless --backend names another"
    )
    return "inductor"


def _after_dynamo(
    script: Script,
    store: str,
    mod: torch.nn.Module,
    load_args: inputs.LoadArgs,
    *,
    save_dir: str | None = None,
    autocast: bool = False,
    backend: Any = "inductor",
    **_: Any,
) -> Json:
    given = inputs.load(script, load_args, save_dir)
    device = next((x.device.type for x in given if isinstance(x, torch.Tensor) and not x.is_cpu), "cpu")
    own = {
        "backend": _backend_name(script, backend),
        "grad": True,
        "backward": not minifier.is_forward_only(),
        "autocast": autocast and {device: tensors.dtype_name(torch.get_autocast_dtype(device))},
    }
    return _case(script, store, mod, load_args, given, own)


def _after_aot(
    script: Script,
    store: str,
    mod: torch.nn.Module,
    load_args: inputs.LoadArgs,
    *,
    save_dir: str | None = None,
    **_: Any,
) -> Json:
    return _case(
        script, store, mod, load_args, inputs.load(script, load_args, save_dir), {"backend": "inductor"}
    )


def _aoti(
    script: Script, store: str, exported_program: Any, *, config_patches: Json | None = None, **_: Any
) -> Json:
    if isinstance(exported_program, torch.export.ExportedProgram):
        torch.export.save(exported_program, path := os.path.join(store, "program.pt2"))
    elif not (path := str(script.find(*os.path.split(exported_program)) or "")):
        raise GnawError(f"its program {exported_program} is missing, and does not lie beside it either")
    options = {
        name: value for name, value in (config_patches or {}).items() if not config.is_incidental(name)
    }
    return {
        "pt2": path,
        "settings": _settings(script, {"backend": "aoti", "options": _encoded(script, options)}),
    }


_STAGES: dict[str, Any] = {"after_dynamo": _after_dynamo, "after_aot": _after_aot, "aoti": _aoti}


def convert(script: Script, store: str) -> Json:
    script.require_gpus(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    torch.manual_seed(0)
    unused = randomness.state()
    try:
        # libgnaw reads an exported program itself, so the script gets only its path.
        with minifier.stopping_at_run_repro(_STAGES), mock.patch("torch.export.load", os.fspath):
            script.run()
    except minifier.RunRepro as call:
        if randomness.state() != unused:
            script.notes.append(f"{script.path.name} brings no data for its constants: using random values")
        return _STAGES[call.stage](script, store, *call.positional, **call.keywords)
    raise GnawError("it ends without calling PyTorch's run_repro")
