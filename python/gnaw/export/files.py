"""A case in the formats of other tools."""

import contextlib
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch

from gnaw import mlir
from gnaw.case import Case, origins, retrace, settings
from gnaw.errors import CANNOT, GnawError
from gnaw.export import bundle, cases, lower, proto, xla
from gnaw.native import Json


def exported_program(case: Case) -> torch.export.ExportedProgram:
    """The program takes the case's tensors, and no scalar: see CaseModule."""
    module = retrace.CaseModule(case)
    dynamic = tuple(dict.fromkeys(symbols, torch.export.Dim.AUTO) for symbols in module.symbols)
    with retrace.errors_mean_cannot("export the graph"), torch.no_grad():
        program = torch.export.export(
            module, module.examples, dynamic_shapes=(dynamic,) if any(dynamic) else None, strict=False
        )
    for graph_module in program.graph_module.modules():
        for node in graph_module.graph.nodes:
            origin = origins.origin_of({"custom": node.meta.pop("custom", {})})
            if origin and node.op == "call_function":
                node.meta.update(origins.meta_of(origin))
    return program


@contextlib.contextmanager
def _whole_file(request: Json) -> Iterator[Path]:
    """Yields a temporary path, which is renamed to the request's if the block succeeds."""
    path = request["path"]
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gnaw-", dir=Path(path).parent) as scratch:
            yield (staged := Path(scratch, "model.pt2"))
            if os.path.lexists(path) and not request.get("replace", True):
                raise GnawError(f"{path} exists; name another file, or replace it with --force")
            os.replace(staged, path)
    except OSError as error:
        raise GnawError(f"cannot write {path}: {error.strerror}", CANNOT) from None


def _write_pt2(case: Case, request: Json) -> None:
    program = exported_program(
        case if request.get("metadata", True) else Case(case.json | {"origins": []}, case.store)
    )
    with _whole_file(request) as path, retrace.errors_mean_cannot("save the exported program"):
        torch.export.save(program, path)


def _write_stablehlo(case: Case, request: Json) -> None:
    options = lower.Options(
        request.get("metadata", True),
        request.get("composites", True),
        True,
        request.get("custom_calls") or (),
        request.get("for_iree", False),
    )
    cases.save(
        case, request["path"], request.get("dynamic", True), options, request.get("inline_weights", False)
    )


def _write_hlo(case: Case, request: Json) -> None:
    mlir.require()
    module, shapes = retrace.CaseModule(case), request.get("shapes", {})
    options = lower.Options(request.get("metadata", True), False, True, request.get("custom_calls") or ())
    function = cases.lower_case(module, bool(shapes), options)
    sizes = [shapes.get(node["name"], node["value"]["shape"]) for node in module.nodes]
    sizes += [constant.shape for constant in function.constants] + [()] * function.draws
    serialised = xla.to_hlo(function.text, tuple(map(tuple, sizes)))
    text = proto.as_json(serialised) if request["to"] == "hlo-json" else proto.as_text(serialised)
    with _whole_file(request) as path:
        path.write_text(text, "utf-8")


_WRITERS = {"pt2": _write_pt2, "stablehlo": _write_stablehlo, "hlo-text": _write_hlo, "hlo-json": _write_hlo}


def _write(case: Case, request: Json) -> Json:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bundle.ExportWarning)
        _WRITERS[request["to"]](case, request)
    return {"notes": [str(each.message) for each in caught if each.category is bundle.ExportWarning]}


def export(request: Json) -> Json:
    """Writes the case in the folder request["case"] to request["path"], in the format request["to"].

    Optional are "metadata", "dynamic", "composites" and "replace", all true by default; "inline_weights",
    "for_iree" and "custom_calls"; and for HLO "shapes", by the names of inputs. The answer has "notes" for
    the user.
    """
    return _write(Case.load(request["case"]), request)


def main(request: Json) -> Json:
    """Like `export`, for a separate process: it first applies the case's settings globally."""
    case = Case.load(request["case"])
    if case.gpus and case.gpus[-1] >= (torch.cuda.device_count() if torch.cuda.is_available() else 0):
        raise GnawError(
            f"the case runs on cuda:{case.gpus[-1]}, which is not here: export it with --device cpu"
        )
    settings.apply_to_process(case, torch.get_num_threads())
    return _write(case, request)
