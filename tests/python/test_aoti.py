"""AOTInductor and export as backends. A package is slow to build, so bench/aoti.py has the other faults."""

import json
import os

import pytest

FAULT = """
import os
from torch._inductor.codegen import cpp

def refuse(x):
    raise LookupError("planted")

if fault := os.environ.get("FAULT"):
    throw = lambda x: f'{x}; throw std::runtime_error("planted")'
    planted = {"refuse": refuse, "square": lambda x: f"{x} * {x}", "throw": throw}[fault]
    cpp.CppOverrides.relu = cpp.CppVecOverrides.relu = staticmethod(planted)
"""

STATEFUL = """
import fault, torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.randn(4))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x, *, power):
        self.calls.add_(1)
        return {"y": (x * self.scale).relu() ** power + self.calls}

shapes = {"x": {0: torch.export.Dim("batch", min=3, max=64)}, "power": None}
program = torch.export.export(Model(), (torch.randn(5, 4),), {"power": 2}, dynamic_shapes=shapes)
torch._inductor.aoti_compile_and_package(program, inductor_configs={"cpp.min_chunk_size": 100})
"""

RIGHT_ON_THE_EXAMPLE = """
import fault, torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x.relu()

program = torch.export.export(Model(), (torch.ones(1),))
torch._inductor.aoti_compile_and_package(program, package_path="m.pt2")
package = torch._inductor.aoti_load_package("m.pt2")
print("first", package(torch.zeros(1)).item())
print("second", package(-torch.ones(1)).item())
"""


def reduce(gnaw, folder, program, fault):
    (folder / "fault.py").write_text(FAULT)
    (folder / "program.py").write_text(program)
    done = gnaw("run", "--import", "fault", "program.py", env=environment(folder, fault))
    result = json.loads((folder / "gnaw-out/result.json").read_text())
    assert [op["target"] for op in result["ops"]] == ["torch.ops.aten.relu.default"]
    assert result["backend"] == "aoti" and result["confirmed"]
    assert "aoti_compile_and_package" in (folder / "gnaw-out/repro.py").read_text()
    return result, done.stdout


def environment(folder, fault):
    return os.environ | {"PYTHONPATH": str(folder), "FAULT": fault}


def test_a_compile_error_in_a_model_with_weights_and_a_dynamic_size(gnaw, tmp_path):
    result, _ = reduce(gnaw, tmp_path, STATEFUL, "refuse")
    assert result["failure"]["kind"] == "compile-error" and "LookupError" in result["failure"]["signature"]
    original = json.loads((tmp_path / "gnaw-out/original/case.json").read_text())
    x, _, *weights = (node["value"] for node in original["graph"]["inputs"])
    assert original["ranges"] == {x["sym"][0]: [3, 64]} and x["sym"][1] is None
    assert sorted(weight["weight"] for weight in weights) == ["calls", "scale"]
    assert original["settings"]["options"] == {"cpp.min_chunk_size": 100}
    # Without the fault, that the package updates a buffer of its own must raise no alarm.
    gnaw("check", "gnaw-out/original", env=environment(tmp_path, ""))


@pytest.mark.slow
def test_a_wrong_result_in_a_later_call_of_the_package(gnaw, tmp_path):
    result, printed = reduce(gnaw, tmp_path, RIGHT_ON_THE_EXAMPLE, "square")
    assert result["failure"]["kind"] == "wrong-result"
    assert "first 0.0" in printed and "second" not in printed
    blame = result["blame"]
    assert blame["kernel"] == "cpp_fused_relu_0" and "tmp0 * tmp0" in blame["source"]
    assert [(op["op"], op["code"]) for op in blame["output"]["ops"]] == [("relu", "return x.relu()")]


@pytest.mark.slow
def test_an_error_in_a_package_is_one_bug_in_the_program_and_in_queries(gnaw, tmp_path):
    result, _ = reduce(gnaw, tmp_path, STATEFUL, "throw")
    assert result["failure"]["signature"] == "RuntimeError: planted"
    assert result["other_failures"] == []


FORGETS = """
import torch, torch._inductor.config

def drop_updates(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        graph.erase_node(node)

torch._inductor.config.post_grad_custom_pre_pass = drop_updates
"""

COUNTS = """
import forgets, torch

class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls.add_(1)
        return x + self.calls

torch._inductor.aoti_compile_and_package(torch.export.export(Counter(), (torch.ones(1),)))
"""


@pytest.mark.slow
def test_a_package_that_forgets_its_state_between_calls(gnaw, tmp_path):
    (tmp_path / "forgets.py").write_text(FORGETS)
    (tmp_path / "program.py").write_text(COUNTS)
    gnaw("run", "--import", "forgets", "program.py")
    result = json.loads((tmp_path / "gnaw-out/result.json").read_text())
    assert (result["subject"], result["stage"], result["confirmed"]) == ("source", "aoti", True)
    assert result["failure"]["kind"] == "wrong-result"
    assert "self.calls.add_(" in (tmp_path / "gnaw-out/repro.py").read_text()


WRONG_EXPORT = """
import torch

def export(*args, export=torch.export.export, **options):
    program = export(*args, **options)
    for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten.erf.default):
        node.target = torch.ops.aten.cos.default
    return program

torch.export.export = export
"""


def test_export_as_the_backend_of_a_graph(gnaw, tmp_path):
    (tmp_path / "wrong_export.py").write_text(WRONG_EXPORT)
    source = "import torch\ntorch.compile(lambda x: x.sin().erf() + 1, backend='eager')(torch.randn(9))"
    (tmp_path / "program.py").write_text(source)
    gnaw("run", "--backend", "export", "--import", "wrong_export", "program.py")
    result = json.loads((tmp_path / "gnaw-out/result.json").read_text())
    assert [op["target"] for op in result["ops"]] == [".erf"]
    assert (result["subject"], result["stage"], result["confirmed"]) == ("graph", "export", True)
