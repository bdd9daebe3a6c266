"""Failures that no single graph shows, from an unmodified program to its repro."""

import json
import subprocess
import sys

import programs
import pytest
from conftest import GNAW

# Dynamo traces this in place of the real function, which makes a bug of Dynamo's on any version of torch.
WRONG_IN_DYNAMO = """
import zlib

@torch._dynamo.substitute_in_graph(zlib.adler32, skip_signature_check=True)
def adler32(data, start):
    return start + (start > 2)
"""
WITHOUT_COMPILER = "import torch\ntorch.compile = lambda model, **options: model\n"


def repro(folder):
    return (folder / "gnaw-out/repro.py").read_text()


def write_source(folder, lines):
    case = {
        "format": 2,
        "settings": {"backend": "eager"},
        "source": {"check": "results", "lines": lines},
        "graph": {"inputs": [], "ops": [], "outputs": []},
    }
    (folder / "case").mkdir()
    (folder / "case/case.json").write_text(json.dumps(case))


@pytest.mark.parametrize("draw", ["torch.rand(())", "random.random()"])
@pytest.mark.parametrize(
    ("result", "status", "says"),
    [
        ("[coin.clone() for coin in coins]", 0, ""),
        ("[coin ^ (zlib.adler32(b'', 3) == 3) for coin in coins]", 0, "values are not checked"),
        ("[~coin for coin in coins], zlib.adler32(b'', 3)", 1, "is 4, where eager mode has 3"),
    ],
    ids=["healthy", "needs its seed", "needs no seed"],
)
def test_runs_without_a_seed_may_agree_by_chance(gnaw, tmp_path, draw, result, status, says):
    text = f"""import random, torch{WRONG_IN_DYNAMO}
def model(coins):
    return {result}
def run(compile):
    return compile(model)([torch.as_tensor({draw} < 0.5) for _ in range(40)])
"""
    write_source(tmp_path, text.splitlines())
    ran = gnaw("check", "case", status=status)
    assert says in ran.stdout + ran.stderr


def test_a_bug_of_dynamo_in_a_later_call_of_a_method(gnaw, tmp_path):
    (tmp_path / "patch.py").write_text(f"import torch\n{WRONG_IN_DYNAMO}")
    source = """
    import zlib, patch

    class Scaler(torch.nn.Module):
        def rescale(self, hidden, exponent):
            self.factor = zlib.adler32(b'', exponent)
            return hidden

        def forward(self, x, exponent):
            return layers(self.rescale(x.cos(), exponent))

    model = torch.compile(Scaler(), backend="aot_eager", dynamic=False)
    for exponent in 1, 1, 3:
        model(torch.randn(6, 40), exponent)
    """
    program = programs.write(tmp_path, source)
    printed = gnaw("run", "--import", "patch", program).stdout
    result = programs.result(tmp_path)
    assert (result["subject"], result["stage"], result["call"]["number"]) == ("source", "dynamo", 3)
    assert result["confirmed"] and result["backend"] == "aot_eager"
    assert result["coverage"] | {"graphs_checked": 2} == {
        "calls_seen": 3,
        "calls_checked": 3,
        "graphs_seen": 2,
        "graphs_checked": 2,
        "skipped": [],
        "uncompiled": [],
        "non_finite": [],
    }
    assert "is 4, where eager mode has 3" in printed
    assert "zlib.adler32(b'', exponent)" in repro(tmp_path) and "layers" not in repro(tmp_path)
    assert len(repro(tmp_path).splitlines()) <= 30
    assert "zlib.adler32" in gnaw("show", "gnaw-out").stdout
    assert "wrong-result" in gnaw("check", "gnaw-out", status=1).stdout
    assert (
        "only a graph can be exported"
        in gnaw("export", "gnaw-out", "--to", "pt2", "-o", "x", status=2).stderr
    )


@pytest.mark.slow
def test_a_graph_break_is_a_limit_with_its_line_and_hint(gnaw, tmp_path):
    source = """
    @torch.compile(fullgraph=True, backend="eager")
    def step(x):
        if x.sum() > 0:
            return layers(x)
        return x
    step(torch.ones(6, 40))
    """
    printed = gnaw("run", programs.write(tmp_path, source)).stdout
    result = programs.result(tmp_path)
    assert (result["failure"]["kind"], result["stage"]) == ("compile-error", "dynamo")
    assert result["line"]["code"] == "if x.sum() > 0:" and any(
        "torch.cond" in hint for hint in result["limit"]["hints"]
    )
    assert (
        "not a bug to file" in printed and "not a bug to file" in (tmp_path / "gnaw-out/issue.md").read_text()
    )
    assert "fullgraph=True" in repro(tmp_path) and "layers" not in repro(tmp_path)


@pytest.mark.slow
def test_a_guard_on_data_in_export(gnaw, tmp_path):
    source = """
    class Net(torch.nn.Module):
        def forward(self, x):
            if x.nonzero().size(0) > 3:
                x = x + 1
            return layers(x)
    torch.export.export(Net(), (torch.ones(6, 40),))
    """
    gnaw("run", programs.write(tmp_path, source))
    result = programs.result(tmp_path)
    assert (result["failure"]["kind"], result["stage"], result["line"]["line"]) == (
        "compile-error",
        "export",
        14,
    )
    assert "limit" in result and "layers" not in repro(tmp_path)


def test_a_program_that_fails_later_is_reduced_itself_and_harms_no_file(gnaw, tmp_path):
    (tmp_path / "runs").touch()
    source = f"""
    import os
    try:
        with open({str(tmp_path / "runs")!r}, "a") as file:
            file.write("x")
    except PermissionError:
        pass
    model = torch.compile(torch.nn.Linear(2, 2), backend="eager")
    model(torch.ones(2))
    model.state_dict()["weight"]
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.result(tmp_path)["failure"]["message"] == "KeyError: 'weight'"
    assert "open(" not in repro(tmp_path) and "layers" not in repro(tmp_path)
    assert programs.run_repro(tmp_path, lambda text: WITHOUT_COMPILER + text).returncode == 0
    assert (tmp_path / "runs").read_text() == "xx"  # with the compiler, and without it


def test_a_program_that_fails_without_the_compiler_too_is_told_so(gnaw, tmp_path):
    program = programs.write(tmp_path, "torch.compile(layers, backend='eager')(torch.ones(2, 2))\n{}['key']")
    assert "it does so without the compiler too" in gnaw("run", "-j1", program, status=2).stderr


def test_checks_change_nothing_and_say_what_they_leave_out(gnaw, tmp_path):
    source = """
    calls, numbers = [], iter(range(99))
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())

    @torch.compile(backend="aot_eager")
    def step(x):
        calls.append(1)
        return model(x).square().sum()

    take = torch.compile(lambda x: x + next(numbers), backend="eager", dynamic=True)
    for _ in range(3):
        loss = step(torch.randn(3, 4))
        loss.backward(retain_graph=True)
        loss.backward()
    double = torch.compile(lambda x: x * 2, backend="eager")
    print(sum(double(torch.ones(())) for _ in range(20)), take(torch.ones(1)), len(calls))
    print(loss.item(), model[0].weight.grad.tolist(), model[1].running_mean.tolist(), torch.rand(1).item())
    """
    program = programs.write(tmp_path, source)
    printed = gnaw("run", "-j1", program, status=1).stdout
    alone = subprocess.run(
        [sys.executable, program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert printed == alone.stdout + "Nothing fails.\n"
    coverage = programs.result(tmp_path)["coverage"]
    # Of `double`, calls 1 to 4, 8 and 16.
    assert (coverage["calls_seen"], coverage["calls_checked"]) == (24, 3 + 6)
    assert [(entry["reason"], entry["count"]) for entry in coverage["skipped"]] == [
        ("it can reach an iterator", 1)
    ]


@pytest.mark.slow
def test_source_that_was_stopped_resumes(gnaw, tmp_path):
    lines = [
        "def model(x):",
        *["    x = x.sin()"] * 150,
        "    print(x)",
        "def run(compile):",
        "    compile(model, fullgraph=True)(torch.ones(2))",
    ]
    write_source(tmp_path, lines)
    with subprocess.Popen([GNAW, "reduce", "case"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "deleting statements" in line)
        first.terminate()
        first.communicate()
    assert "resuming after" in gnaw("reduce", "case").stderr
    assert programs.result(tmp_path)["ops_after"] == 4


@pytest.mark.slow
def test_zeros_for_none_where_the_program_leaves_a_result_unused(gnaw, tmp_path):
    source = """
    a, b = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    torch.compile(lambda a, b: (a.sin(), b.cos()), backend="aot_eager")(a, b)[0].sum().backward()
    """
    gnaw("run", programs.write(tmp_path, source))
    result = programs.result(tmp_path)
    assert result["failure"]["message"].endswith("is Tensor, where eager mode has NoneType")
    assert result["stage"] == "aot-autograd"
