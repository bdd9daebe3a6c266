"""`gnaw export`, and the folder that it and the Python API write."""

import json
import os
import re
import sys
from pathlib import Path

import gnaw as api
import numpy as np
import pytest
import torch
from conftest import write_case
from gnaw.export import xla
from gnaw.export.files import export
from torch import nn
from torch.utils import _pytree as pytree

META_KEYS = {"name", "stablehlo_version", "input_signature", "output_signature", "input_locations"}
META_KEYS |= {"unused_inputs", "input_pytree_spec", "output_pytree_spec"}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Linear(4, 3), nn.ReLU())
        self.register_buffer("shift", torch.randn(3))

    def forward(self, x):
        x = self.stem(x) + self.shift
        with api.op_name('head/"é" %s\\'):
            return x.softmax(-1) * torch.tensor([1.0, 2.0, 3.0])


class Gaps(nn.Module):
    def forward(self, x):
        picked = x.nonzero().sum(0)
        return picked, torch.linalg.eigvalsh(x @ x.T).sin(), x.to(torch.float8_e8m0fnu).float()


def line_of(text):
    return next(n for n, line in enumerate(Path(__file__).read_text().splitlines(), 1) if text in line)


@pytest.fixture(scope="module")
def net():
    torch.manual_seed(0)
    return Net().eval().requires_grad_(False)


@pytest.fixture(scope="module")
def pt2(net, tmp_path_factory):
    path = tmp_path_factory.mktemp("pt2") / "net é.pt2"
    batch = torch.export.Dim("batch", max=50)
    torch.export.save(torch.export.export(net, (torch.randn(2, 4),), dynamic_shapes=({0: batch},)), path)
    return path


def run_folder(folder, *inputs):
    """Reads the folder as torch_xla does, and runs its bytecode."""
    from jaxlib.mlir.dialects import stablehlo

    meta = json.loads((folder / "functions/forward.meta").read_text())
    assert meta.keys() == META_KEYS
    arguments = []
    for at, signature in zip(meta["input_locations"], meta["input_signature"], strict=True):
        assert at.keys() == {"type_", "position", "name"}
        assert signature.keys() == {"shape", "dtype", "dynamic_dims"}
        file = {"parameter": f"data/{at['name']}", "constant": f"constants/{at['position']}"}.get(at["type_"])
        arguments.append(torch.from_numpy(np.load(folder / file)) if file else inputs[at["position"]])
    module = stablehlo.deserialize_portable_artifact_str((folder / "functions/forward.bytecode").read_bytes())
    outputs = xla.Executable(module)(arguments)
    return pytree.tree_unflatten(outputs, pytree.treespec_loads(meta["output_pytree_spec"]))


def test_a_pt2_becomes_torch_xlas_folder(gnaw, tmp_path, net, pt2):
    gnaw("export", pt2, "--to", "stablehlo", "-o", "out é")
    folder, x = tmp_path / "out é", torch.randn(7, 4)
    assert {"shift", "stem.0.bias", "stem.0.weight"} <= set(os.listdir(folder / "data"))
    assert "tensor<?x4xf32>" in (folder / "functions/forward.mlir").read_text()
    torch.testing.assert_close(run_folder(folder, x), (net(x),))
    example = torch.from_numpy(np.load(folder / "inputs/0.npy"))
    torch.testing.assert_close(torch.from_numpy(np.load(folder / "expected/0.npy")), net(example))
    with pytest.raises(api.GnawError, match="<= 50"):
        run_folder(folder, torch.randn(51, 4))


def test_weights_can_be_inlined_and_composites_spelled_out(gnaw, tmp_path, net, pt2):
    gnaw("export", pt2, "--to", "stablehlo", "-o", "out", "--inline-weights", "--no-composites")
    folder, x = tmp_path / "out", torch.randn(7, 4)
    assert os.listdir(folder / "data") == os.listdir(folder / "constants") == []
    assert "composite" not in (folder / "functions/forward.mlir").read_text().partition("module @")[2]
    torch.testing.assert_close(run_folder(folder, x), (net(x),))


def test_hlo_has_the_origin_of_every_op(gnaw, tmp_path, pt2):
    gnaw("export", pt2, "--to", "hlo-json", "--shape", "x=5x4", "-o", "net.json")
    module = json.loads((tmp_path / "net.json").read_text())
    assert module["hostProgramShape"]["result"]["dimensions"] == ["5", "3"]
    ops = {op["opcode"]: op["metadata"] for each in module["computations"] for op in each["instructions"]}
    assert ops["dot"]["opName"] == "Net/Sequential[stem]/Linear[0]/aten__addmm"
    assert ops["exponential"]["opName"] == 'Net/head/"é" %s\\/aten___softmax'
    assert (ops["dot"]["sourceFile"], ops["dot"]["sourceLine"]) == (__file__, line_of("self.stem(x)"))
    index, frame_id, files = module["stackFrameIndex"], ops["dot"]["stackFrameId"], []
    while frame_id:
        frame = index["stackFrames"][frame_id - 1]
        files.append(
            index["fileNames"][index["fileLocations"][frame["fileLocationId"] - 1]["fileNameId"] - 1]
        )
        frame_id = frame.get("parentFrameId")
    assert [Path(file).name for file in (files[0], files[-1])] == ["linear.py", "test_export.py"]


def test_metadata_can_be_left_out(gnaw, tmp_path, pt2):
    gnaw("export", pt2, "--to", "hlo-text", "--no-metadata", "-o", "net.hlo")
    text = (tmp_path / "net.hlo").read_text()
    assert text.startswith("HloModule") and "f32[2,3]" in text
    assert not re.search("metadata|Linear|test_export", text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out", "--to must be stablehlo"),
        ("--to pt2", "name the output with -o"),
        ("--to pt2 -o mine", "mine exists"),
        ("--to hlo-text -o .", "is not a regular file"),
        ("--to stablehlo -o out --shape 3x4", "--shape goes with hlo-text"),
        ("--to hlo-text -o out --shape y=3x4", "symbolic sizes: x=?x4): there is no such input"),
        ("--to hlo-text -o out --shape 3", "x has 2 axes"),
        ("--to hlo-text -o out --shape 3x5", "axis 1 of x is always 4"),
        ("--to hlo-text -o out --shape -3,4", '"-3" is not a size'),
    ],
)
def test_bad_usage_changes_nothing(gnaw, tmp_path, pt2, options, message):
    (tmp_path / "mine").write_text("mine")
    assert message in gnaw("export", pt2, *options.split(), status=2).stderr
    assert os.listdir(tmp_path) == ["mine"] and (tmp_path / "mine").read_text() == "mine"


def test_a_model_is_saved_from_python(tmp_path, net):
    for _ in range(2):  # An earlier export is replaced.
        api.save_torch_model_as_stablehlo(
            net, (torch.randn(2, 4),), tmp_path, dynamic_shapes=({0: torch.export.Dim("b")},)
        )
    assert sorted(os.listdir(tmp_path)) == ["constants", "data", "functions"]
    assert os.listdir(tmp_path / "constants") == ["0"]
    assert "Net[net]/head/" in (tmp_path / "functions/forward.mlir").read_text()
    x = torch.randn(5, 4)
    torch.testing.assert_close(run_folder(tmp_path, x), net(x))
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(api.GnawError, match="is in the way"):
        api.save_torch_model_as_stablehlo(net, (x,), tmp_path)


def test_all_gaps_are_listed_and_nothing_is_written(tmp_path):
    with pytest.raises(api.GnawError) as raised:
        api.save_torch_model_as_stablehlo(Gaps(), (torch.randn(3, 3),), tmp_path / "out")
    first, second = line_of("x.nonzero()"), line_of("eigvalsh")
    assert str(raised.value).splitlines() == [
        "gnaw has no StableHLO lowering for:",
        f"  aten.nonzero.default (at test_export.py:{first}): "
        "the size of its result depends on values, and XLA fixes all sizes when it compiles",
        f"  aten._linalg_eigh.default (at test_export.py:{second})",
        f"  aten._to_copy.default (at test_export.py:{second}): its dtype is float8_e8m0fnu",
    ]
    assert os.listdir(tmp_path) == []


def test_a_case_returns_the_inputs_that_it_updates(tmp_path):
    x = {"name": "x", "value": {"dtype": "float32", "shape": [3], "fill": "arange"}}
    ops = [{"name": "y", "target": ".add_", "args": [{"node": "x"}, 1]}]
    ops += [{"name": "z", "target": "operator.mul", "args": [{"node": "y"}, 2]}]
    case = write_case(tmp_path / "case", [x], ops, ["z"])
    export({"case": case, "to": "stablehlo", "path": str(tmp_path / "out")})
    assert [each.tolist() for each in run_folder(tmp_path / "out", torch.zeros(3))] == [[2] * 3, [1] * 3]
    assert np.load(tmp_path / "out/expected/1.npy").tolist() == [1, 2, 3]
    export({"case": case, "to": "pt2", "path": str(tmp_path / "out.pt2")})
    assert torch.export.load(tmp_path / "out.pt2").module()(torch.zeros(3))[0].tolist() == [2] * 3


def test_without_jaxlib_the_text_is_still_written(tmp_path, pt2, gnaw):
    python = tmp_path / "python"
    hide = "import sys; sys.modules['jaxlib'] = None; "
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{hide}$2" "$3"\n')
    python.chmod(0o755)
    done = gnaw("export", pt2, "--to", "stablehlo", "-o", "out", "--python", python)
    assert "forward.bytecode needs jaxlib" in done.stderr and "pip install 'gnaw[xla]'" in done.stderr
    assert sorted(os.listdir(tmp_path / "out/functions")) == [".gnaw-files", "forward.meta", "forward.mlir"]
