"""The warm parent for modules, and its children's jobs. XLA's client starts threads, so it has none."""

import contextlib
import json
import os
import pkgutil
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gnaw import mlir, native
from gnaw.errors import CANNOT, GnawError
from gnaw.modules import arrays, rewriting
from gnaw.modules.running import Module, first_difference
from gnaw.native import Json
from gnaw.run import command, forking
from gnaw.run.job_dir import JobDir


def _write_folder(module: Module, folder: Path) -> None:
    """Like that of an export. `expected/` is empty if XLA cannot run the module."""
    from jaxlib.mlir.dialects import stablehlo

    inputs, expected = module.harness["inputs"], []
    with contextlib.suppress(GnawError, RuntimeError):
        expected = module.unoptimised()(inputs)
    for name, saved in ("inputs", inputs), ("expected", expected), ("functions", ()):
        (folder / name).mkdir(parents=True)
        for position, array in enumerate(saved):
            native.gnaw_npy_write(folder / name / f"{position}.npy", arrays.view(array))

    def signature(array: Any, value: Json) -> Json:
        dynamic = [axis for axis, symbol in enumerate(value.get("sym", [])) if symbol]
        return {"shape": list(array.shape), "dtype": array.dtype.name, "dynamic_dims": dynamic}

    version = stablehlo.get_current_version()
    meta = {
        "name": "forward",
        "stablehlo_version": version,
        "input_signature": [
            signature(array, node["value"])
            for array, node in zip(inputs, module.graph["inputs"], strict=True)
        ],
        "output_signature": [signature(array, {}) for array in expected],
        "input_locations": [{"type_": "input_arg", "position": at, "name": ""} for at in range(len(inputs))],
        "unused_inputs": [],
        "input_pytree_spec": None,
        "output_pytree_spec": None,
    }
    (folder / "functions/forward.meta").write_text(json.dumps(meta), "ascii")
    (folder / "functions/forward.mlir").write_text(
        module.parsed.operation.get_asm(enable_debug_info=bool(module.json.get("origins"))), "utf-8"
    )
    with contextlib.suppress(ValueError):  # it has ops of other dialects
        (folder / "functions/forward.bytecode").write_bytes(
            stablehlo.serialize_portable_artifact(mlir.parse(mlir.bytecode(module.parsed)), version)
        )


def _ask_command(module: Module, rules: Json, job_dir: JobDir) -> Json:
    path = Path(job_dir.folder, "case.mlir" if rules["test_format"] == "case" else "case.stablehlo")
    with job_dir.during("command"):
        if rules["test_format"] == "case":
            path.write_text(str(module.parsed), "utf-8")
        else:
            _write_folder(module, path)
        return command.ask(rules, str(path), Path(job_dir.folder, "output"))


def query(module: Module, request: Json, job_dir: JobDir) -> Json:
    rules = request["rules"]
    if "test" in rules:
        return _ask_command(module, rules, job_dir)
    static, harness, executable = module.static, module.harness, None
    try:
        with job_dir.during("compile"):
            executable = harness["build"](static)
        if request["shallow"]:
            return {}
        with job_dir.during("run"):
            actual = harness["call"](executable, harness["inputs"])
    except RuntimeError as error:
        frames = [
            {"file": frame.filename, "line": frame.lineno, "function": frame.name}
            for frame in traceback.extract_tb(error.__traceback__)
        ]
        described = {"type": type(error).__name__, "message": str(error)[:20000], "compiling": not executable}
        return {"exception": described, "frames": frames[::-1]}
    with job_dir.during("eager"):
        try:
            difference = first_difference(module, actual, rules["tolerance"])
        except RuntimeError as error:
            return {
                "invalid": f"XLA cannot run it unoptimised, so its results cannot be judged: {error}"[:2000]
            }
    return {"difference": difference} if difference else {}


def _sizes_in(graph: Json) -> set[str]:
    """The ops that work out symbolic sizes. XLA could not fold those if they were inputs."""
    found: set[str] = set()
    for op in graph["ops"] if any("sym" in node["value"] for node in graph["inputs"]) else ():
        value, operands = (
            op["value"],
            [arg["node"] for arg in op["args"][-2]] if isinstance(op.get("args", [0])[-1], list) else [""],
        )
        is_small = (
            len(value.get("shape", "no")) < 2 and "sym" not in value and not arrays.is_inexact(value["dtype"])
        )
        if is_small and (op["target"].endswith(".get_dimension_size") or found.issuperset(operands)):
            found.add(op["name"])
    return found


def _tensors_in(graph: Json) -> Iterator[tuple[int, Json]]:
    """The ops whose values a cut can take as inputs, with their numbers among the nodes."""
    sizes = _sizes_in(graph)
    for index, op in enumerate(graph["ops"], len(graph["inputs"])):
        if "dtype" in op["value"] and op["name"] not in sizes:
            yield index, op


def _types_of(graph: Json) -> list[Json]:
    values = [node["value"] for node in graph["inputs"]]
    return values + [op["value"] if "items" in op["value"] else {} for op in graph["ops"]]


def make_up_values(module: Module, request: Json, _: JobDir) -> Json:
    values, needs_values = _types_of(module.graph), request["rules"].get("test_format") != "case"
    for index, op in _tensors_in(module.graph):
        values[index] = arrays.made_up(op["value"]) if needs_values else op["value"] | {"fill": 1}
    return {"values": values}


def record_values(module: Module, request: Json, _: JobDir) -> Json:
    """The JSON for src/graph/recording.h. Each op's storage has the number of its node."""
    wanted, room = {version["node"] for version in request["wanted"] or ()}, request["budget"]
    ops = {index: op for index, op in _tensors_in(module.graph) if not wanted or index in wanted}
    everything = module.with_graph(module.graph | {"outputs": [{"node": op["name"]} for op in ops.values()]})
    values = _types_of(module.graph)
    storages: list[list[Json]] = [[] for _ in values]
    try:
        results = module.unoptimised(everything)(module.harness["inputs"])
    except RuntimeError as error:
        return {"invalid": str(error)}
    for (index, op), array in zip(ops.items(), results, strict=True):
        values[index] = op["value"] | {"shape": list(array.shape), "storage": index}
        storages[index] = [{"node": index, "bytes": array.nbytes}]
        if wanted or array.nbytes <= room:
            room -= array.nbytes
            storages[index][0]["data"] = arrays.put(array, module.store)
    return {"values": values, "storages": storages}


def open_calls(module: Module, *_: Any) -> Json:
    flat = rewriting.without_calls(module.graph)
    has_changed = json.dumps(flat).count('"func.call"') < json.dumps(module.graph).count('"func.call"')
    return module.with_graph(flat).json if has_changed else {"invalid": "it has no calls"}


def print_module(module: Module, request: Json, _: JobDir) -> Json:
    shown = module.parsed if "test" in request["rules"] else mlir.parse(module.static)
    return {"text": shown.operation.get_asm(enable_debug_info=True)}


def export_case(module: Module, request: Json, job_dir: JobDir) -> Json:
    if request["export"]["to"] != "stablehlo":
        return {"invalid": "a module is exported only as stablehlo"}
    path = Path(request["export"]["path"])
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".gnaw-", dir=path.parent) as staged:
        _write_folder(module, Path(staged))
        native.gnaw_export_publish(staged, path)
    return {}


def _work(job_dir: JobDir, request: Json) -> None:
    try:
        answer = {
            "result": pkgutil.resolve_name(request["function"])(
                Module(request["case"], request["store"]), request, job_dir
            )
        }
    except GnawError as error:
        answer = error.as_answer() if error.code == CANNOT else {"result": {"invalid": str(error)}}
    job_dir.write("answer.json", answer)


def main() -> None:
    os.setpgid(0, 0)  # Ctrl-C is for gnaw to act on
    mlir.new_context()
    pkgutil.resolve_name("jaxlib.xla_client")
    forking.serve(lambda folder: forking.fork(_work, folder), lambda order: None, {})
