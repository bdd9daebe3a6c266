"""XLA as a backend under test, and under torch.compile."""

import copy
import json
import subprocess
import sys

import pytest
import torch
from conftest import write_case
from torch import nn


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(2, 4, 3, stride=2, groups=2), nn.BatchNorm2d(4), nn.MaxPool2d(2, 1)
        )
        self.block = nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True)

    def forward(self, x):
        x = self.stem(x).permute(0, 2, 3, 1) * 2
        torch._dynamo.graph_break()
        return self.block(x.permute(0, 3, 1, 2).view(x.size(0), 4, -1).transpose(1, 2))


def test_torch_compile_trains_a_model_at_several_sizes():
    torch.manual_seed(0)
    eager = Mixed()
    model = copy.deepcopy(eager)
    compiled = torch.compile(model, backend="gnaw_xla", dynamic=True)
    for batch in (2, 3):
        x = torch.randn(batch, 2, 7, 7)
        expected, actual = eager(x), compiled(x)
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
        expected.sin().sum().backward()
        actual.sin().sum().backward()
    gradients = [[weight.grad for weight in each.parameters()] for each in (model, eager)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)
    torch.testing.assert_close(model.state_dict(), eager.state_dict())


def test_torch_compile_names_a_gap():
    with pytest.raises(
        Exception, match=r"no StableHLO lowering for:\n  aten._linalg_eigh.* \(at test_xla_backend"
    ):
        torch.compile(lambda x: torch.linalg.eigvalsh(x) + 1, backend="gnaw_xla")(torch.eye(2))


FAULT = """
from jaxlib import _jax

def refuse_scatter(client, module, *args, healthy=_jax.Client.compile_and_load):
    if "scatter" in str(module):
        raise _jax.JaxRuntimeError("INTERNAL: no emitter for scatter.12 (in fusion.3)")
    return healthy(client, module, *args)

_jax.Client.compile_and_load = refuse_scatter
"""


X = {"name": "x", "value": {"dtype": "float32", "shape": [3, 3], "fill": "arange"}}


def test_a_repro_holds_the_stablehlo_and_needs_no_gnaw(gnaw, tmp_path):
    """The op that is left updates an input, and its list of rows becomes a constant."""
    write_case(
        tmp_path / "case",
        [X],
        [
            {"name": "y", "target": "torch.sin", "args": [{"node": "x"}]},
            {"name": "put", "target": "operator.setitem", "args": [{"node": "y"}, [0, 2], 7.0]},
            {"name": "z", "target": "torch.cos", "args": [{"node": "y"}]},
        ],
    )
    (tmp_path / "fault.py").write_text(FAULT)
    gnaw("reduce", "case", "--backend", "xla", "--import", "fault", "--export", "stablehlo")
    result = json.loads((tmp_path / "gnaw-out/result.json").read_text())
    assert (result["failure"]["kind"], result["ops_after"], result["confirmed"]) == ("compile-error", 1, True)
    assert result["failure"]["signature"].startswith("JaxRuntimeError")
    assert "scatter" in (tmp_path / "gnaw-out/case.stablehlo/functions/forward.mlir").read_text()
    assert '"stablehlo.scatter"' in (tmp_path / "gnaw-out/repro.py").read_text()

    (tmp_path / "fault.py").write_text("")
    fixed = """
import runpy, sys, torch
sys.modules["gnaw"] = None
repro = runpy.run_path("gnaw-out/repro.py")
eager, compiled = torch.zeros(2, *repro["run"](lambda x: x).shape)
repro["model"](eager), repro["compiled"](compiled)
assert eager.any() and eager.equal(compiled)
"""
    subprocess.run([sys.executable, "-c", fixed], cwd=tmp_path, check=True)


def test_a_gap_in_the_lowering_is_not_the_compilers_bug(gnaw, tmp_path):
    write_case(tmp_path / "case", [X], [{"name": "y", "target": "torch.nonzero", "args": [{"node": "x"}]}])
    done = gnaw("check", "case", "--backend", "xla", status=2)
    assert "no StableHLO lowering for:\n  aten.nonzero.default" in done.stderr
