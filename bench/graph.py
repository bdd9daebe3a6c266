"""The time to load, verify and cut large graphs."""

import ctypes
import json
import multiprocessing
import random
import tempfile
import time
from pathlib import Path
from typing import Any

from gnaw import native
from gnaw.case import Case
from gnaw.native import Json

SIZES = (10_000, 100_000, 1_000_000)
ROUNDS = 3

_internal = ctypes.CDLL(str(Path(__file__).parents[1] / "build/release/src/libgnaw-internal.so"))


def call(name: str, *arguments: Any) -> ctypes.c_void_p:
    function = _internal[name]
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*arguments))


def write_case(folder: Path, n_nodes: int) -> None:
    """Each op takes the one before it and another recent one, and has a type and one of 500 origins."""
    seeded, name = random.Random(0), ctypes.create_string_buffer(33)
    native.gnaw_store_put(folder, bytes(4096), 4096, name)
    value: Json = {"dtype": "float32", "shape": [2, 8, 64]}
    data = {"data": name.value.decode(), "bytes": 4096}
    ops = [
        {
            "name": f"add_{i}",
            "target": "operator.add",
            "args": [{"node": f"add_{i - 1}"}, {"node": f"add_{max(i - seeded.randint(2, 50), 0)}"}],
            "value": value,
            "origin": i % 500,
        }
        for i in range(1, n_nodes)
    ]
    graph = {
        "inputs": [{"name": "add_0", "value": value | data}],
        "ops": ops,
        "outputs": [{"node": ops[-1]["name"]}],
    }
    origins = [{"stack": [{"file": "model.py", "line": line, "function": "forward"}]} for line in range(500)]
    Case({"format": 1, "settings": {}, "graph": graph, "origins": origins}, str(folder)).save(folder / "case")
    recording = {
        "values": [value | {"storage": i} for i in range(n_nodes)],
        "storages": [[{"node": i} | data] for i in range(n_nodes)],
    }
    (folder / "recording.json").write_text(json.dumps(recording))


def measure(folder: Path, n_nodes: int) -> tuple[float, float]:
    start = time.perf_counter()
    case = call("gnaw_case_load", bytes(folder / "case"), None)
    loading = time.perf_counter() - start
    recorded = call(
        "gnaw_recording_from_json", case, call("gnaw_json_read", bytes(folder / "recording.json"), None)
    )
    keep = ctypes.create_string_buffer(bytes(n_nodes // 4) + b"\1" * (n_nodes // 2), n_nodes)
    start = time.perf_counter()
    recording = call("gnaw_recording_for", case, recorded)
    call("gnaw_cut_add_needed", recording, keep, 0)
    assert call("gnaw_cut", recording, keep, 0, None)
    return loading, time.perf_counter() - start


def main() -> None:
    print("| Nodes | case.json (MB) | Load and verify (s) | Cut (s) | Both (s) | Over the row before |")
    print("|---" * 6 + "|")
    before = 0.0
    # A fresh process for each measurement, as for each command.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as fresh:
        for n_nodes in SIZES:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                fresh.apply(write_case, (folder, n_nodes))
                loading, cutting = min(
                    (fresh.apply(measure, (folder, n_nodes)) for _ in range(ROUNDS)), key=sum
                )
                size, both = (folder / "case/case.json").stat().st_size / 1e6, loading + cutting
            growth = f"{both / before:.1f}" if before else ""
            print(f"| {n_nodes:,} | {size:.1f} | {loading:.3f} | {cutting:.3f} | {both:.3f} | {growth} |")
            before = both


if __name__ == "__main__":
    main()
