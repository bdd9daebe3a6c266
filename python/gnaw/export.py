"""A case in the formats of other tools."""

import torch

from gnaw import origins, retrace
from gnaw.case import Case
from gnaw.lib import Json


def exported_program(case: Case) -> torch.export.ExportedProgram:
    """The program takes the case's tensors, and no scalar: see CaseModule."""
    module = retrace.CaseModule(case)
    dynamic = tuple(dict.fromkeys(symbols, torch.export.Dim.AUTO) for symbols in module.symbols)
    with retrace.refusing("export the graph"), torch.no_grad():
        program = torch.export.export(
            module, module.examples, dynamic_shapes=(dynamic,) if any(dynamic) else None, strict=False
        )
    for graph_module in program.graph_module.modules():
        for node in graph_module.graph.nodes:
            origin = origins.origin_of({"custom": node.meta.pop("custom", {})})
            if origin and node.op == "call_function":
                node.meta.update(origins.meta_of(origin))
    return program


def _write_pt2(case: Case, path: str) -> None:
    program = exported_program(case)
    with retrace.refusing("save the exported program"):
        torch.export.save(program, path)


_WRITERS = {"pt2": _write_pt2}


def export(request: Json) -> None:
    """Writes the case in the folder request["case"] to request["path"], in the format request["to"]."""
    _WRITERS[request["to"]](Case.load(request["case"]), request["path"])
