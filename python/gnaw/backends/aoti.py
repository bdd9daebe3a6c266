"""torch.export and AOTInductor. src/report/script_aoti.c prints the code that exports the case."""

import copy
import ctypes
import json
import os
import tempfile
from collections.abc import Callable
from typing import Any

import torch

from gnaw import arguments, lib, randomness, retrace, settings
from gnaw.backends import printed
from gnaw.case import Case
from gnaw.judge import observe

_print = lib.function("gnaw_print_export_json", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)


def copy_of(given: Any) -> Any:
    """With the same strides and offset."""
    return copy.deepcopy(given.detach()) if isinstance(given, torch.Tensor) else given


def build(case: Case) -> Callable[..., Any]:
    source = printed.of(case)
    with case.native() as pointer:
        exporter = json.loads(lib.take_text(_print(pointer, printed.flags(case))))
    model = printed.define(case, source | {"source": f"{source['source']}\n\n{exporter['source']}"})
    # Export records an op's line only within a function of this name.
    model.__code__ = model.__code__.replace(co_name="forward")
    taken, weights = source["parameters"], set(exporter["weights"])
    examples = observe.load(case, printed.loaded_inputs(case))
    observe.ask_for_gradients(case.graph, examples)
    options = arguments.decode({"dict": case.settings.get("options", {})})
    with settings.modes(case.settings), randomness.seeded(), tempfile.TemporaryDirectory() as folder:
        with retrace.refusing("export the case"):
            program = model.__globals__["export"](*(examples[index] for index in taken))
        path = os.path.join(folder, "model.pt2")
        torch._inductor.aoti_compile_and_package(program, package_path=path, inductor_configs=options)
        package = torch._inductor.aoti_load_package(path)

    def update_weights(inputs: Any) -> None:
        """What a package does to its own weights cannot be seen, so eager mode's updates stand in."""
        with randomness.seeded(), torch.no_grad():
            model(*(inputs[index] if index in weights else copy_of(inputs[index]) for index in taken))

    def call(*inputs: Any) -> Any:
        if weights:
            update_weights(inputs)
        returned = package(*(inputs[index] for index in taken if index not in weights))
        count = len(case.graph["outputs"])
        return returned if count > 1 or case.graph.get("bare_output") else (returned,) * count

    return call
