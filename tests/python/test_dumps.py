"""The scripts that PyTorch dumps, made afresh by PyTorch, as INPUT."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from gnaw.case import tensors

PROGRAM = """
import glob, os, shutil
from unittest import mock
import torch, torch._inductor.config, torch._inductor.compile_fx

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.arange(36.0).view(6, 6))

    def forward(self, x, same, index):
        with torch.no_grad():
            shift = same * torch.tensor(2.0)
        y = (x @ self.weight + shift)[index].relu()
        return y.view(x.size(0) * 2, -1).clamp(max=float("inf"))

def dump(folder, compile):
    torch._dynamo.reset()
    x, index = torch.arange(24.0).view(6, 4).T, torch.tensor([3, 0, 1, 1])
    with torch._dynamo.config.patch(debug_dir_root=os.path.abspath(folder)):
        try:
            compile(Model(), (x, x.clone(), index))
        except Exception as error:
            assert "planted" in str(error), error
    # Away from where the script expects its files, as on another machine.
    for pattern in ("run_*/minifier/*", "run_*/torchinductor/*/fx_graph_runnable.py"):
        for file in glob.glob(f"{folder}/{pattern}"):
            shutil.move(file, folder)

def compiled(model, inputs):
    for tensor in inputs:
        torch._dynamo.mark_dynamic(tensor, 0)
    torch.compile(model)(*inputs)

def packaged(model, inputs):
    program = torch.export.export(model, inputs)
    dumping = {"aot_inductor.dump_aoti_minifier": True, "aot_inductor.repro_level": 1}
    with torch._inductor.config.patch(dumping):
        torch._inductor.aoti_compile_and_package(program, inductor_configs={"epilogue_fusion": False})

torch._inductor.config.fallback_random = True
# Ends each compilation once its script is dumped, before any C++ is built.
with mock.patch("torch._inductor.compile_fx.GraphLowering", side_effect=RuntimeError("planted")):
    with torch._dynamo.config.patch(repro_after="dynamo", repro_level=3):
        dump("dynamo", compiled)
    with torch._dynamo.config.patch(repro_after="aot", repro_level=2):
        dump("aot", compiled)
    with torch._inductor.config.patch({"trace.enabled": True}):
        dump("debug", compiled)
    dump("aoti", packaged)
    shutil.move("repro.py", "aoti")
"""
X = torch.arange(24.0).view(6, 4).T
WEIGHT, INDEX = torch.arange(36.0).view(6, 6), torch.tensor([3, 0, 1, 1])
EXPECTED = (X @ WEIGHT + X * 2)[INDEX].view(8, 3)
CONFIG = {"torch._inductor.config.fallback_random": True, "torch._inductor.config.max_autotune_gemm": True}


@pytest.fixture(scope="module")
def dumped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumped")
    (folder / "program.py").write_text(PROGRAM)
    environment = os.environ | {"TORCHINDUCTOR_MAX_AUTOTUNE_GEMM": "1"}
    subprocess.run([sys.executable, "program.py"], cwd=folder, env=environment, check=True)
    return folder


@pytest.fixture
def show(gnaw):
    def show(script):
        done = gnaw("show", "--json", script)
        shown = json.loads(done.stdout)
        namespace = {"torch": torch}
        exec(shown["source"], namespace)
        values = {node["name"]: node["value"] for node in shown["case"]["graph"]["inputs"]}
        given = {name: value for name, value in values.items() if "dtype" in value}
        return shown["case"]["settings"], given, namespace["model"], done.stderr

    return show


def like(values, rows=4):
    """The program's own inputs, in the order that the case takes them."""
    by_shape = {(4, 6): X[:rows], (6, 6): WEIGHT, (4,): INDEX[-rows:], (): torch.tensor(2.0)}
    return [by_shape[tuple(value["shape"])] for value in values.values()]


def data_of(tensor):
    return tensors.put(tensor.untyped_storage(), None)


def test_dynamo_stage(dumped, show):
    settings, values, model, notes = show(dumped / "dynamo/minifier_launcher.py")
    assert (settings["backend"], settings["grad"], settings["backward"]) == ("inductor", True, True)
    assert (settings["config"], notes) == (CONFIG, "")
    x, same, weight = values["l_x_"], values["l_same_"], values["l_self_parameters_weight_"]
    assert (x["data"], x["stride"], weight["data"]) == (data_of(X), [1, 4], data_of(WEIGHT))
    assert same["data"] == x["data"] and "storage" not in x
    assert x["sym"][0] and not x["sym"][1] and "sym" not in weight and weight["requires_grad"]
    torch.testing.assert_close(model(*like(values)), EXPECTED)


@pytest.mark.parametrize("script", ["aot/minifier_launcher.py", "debug/fx_graph_runnable.py"])
def test_aot_stage(dumped, show, script):
    settings, values, model, notes = show(dumped / script)
    assert settings == {"backend": "inductor", "config": CONFIG, "torch": torch.__version__}
    assert "brings no data for 4 of its inputs: using random values" in notes
    symbolic = [[bool(symbol) for symbol in value.get("sym", [])] for value in values.values()]
    assert sorted(symbolic) == [[], [True], [True, False], [True, False]]
    torch.testing.assert_close(model(*like(values))[0], EXPECTED)
    assert model(*like(values, rows=2))[0].shape == (4, 3)


def test_aoti_stage(dumped, show):
    settings, values, model, notes = show(dumped / "aoti/repro.py")
    assert (settings["backend"], settings["options"]) == ("aoti", {"epilogue_fusion": False})
    assert (settings["config"], values["x"]["data"], notes) == (CONFIG, data_of(X), "")
    torch.testing.assert_close(model(*like(values)), EXPECTED)


def test_a_script_from_a_bug_report(dumped, show, tmp_path):
    """It comes without its tensors, from another torch on another machine, through a Windows editor."""
    text = (dumped / "dynamo/minifier_launcher.py").read_text()
    text = text.replace("import os\n", "import os\nos.environ['TORCH_LOGS_OUT'] = '/no/such/log'\n", 1)
    text = text.replace("mod = Repro()", "mod = Repro()\nprint('hi')\ntorch._inductor.config.long_gone = 1")
    text = text.replace("autocast=False", "autocast=True")
    script = tmp_path / "répro 1.txt"
    script.write_text(text.replace("backend='inductor'", "backend=None"), "utf-8-sig", newline="\r\n")
    settings, values, _, notes = show(script)
    assert (settings["config"], settings["autocast"]) == (CONFIG, {"cpu": "bfloat16"})
    assert values["l_x_"]["data"] != data_of(X)
    for note in ("or beside it: using random values", "config.long_gone, which", "does not name its backend"):
        assert note in notes


@pytest.mark.slow
def test_a_tensor_is_never_made_up_among_real_ones(dumped, gnaw, tmp_path):
    shutil.copytree(dumped / "dynamo", tmp_path, dirs_exist_ok=True)
    tensor = next((tmp_path / "checkpoints/storages").iterdir())
    tensor.write_bytes(tensor.read_bytes()[:-30])
    assert f"cannot read the tensor {tensor}" in gnaw("show", "minifier_launcher.py", status=2).stderr
    tensor.unlink()
    assert f"{tensor.name} is missing" in gnaw("show", "minifier_launcher.py", status=2).stderr


def test_other_scripts_are_not_run(gnaw, tmp_path):
    (tmp_path / "train.py").write_text("open('ran', 'w')")
    assert "use gnaw run" in gnaw("show", "train.py", status=2).stderr
    (tmp_path / "train.py").write_text("open('ran', 'w')\nfrom torch._dynamo.repro.aoti import (")
    assert "train.py: it is not valid Python" in gnaw("show", "train.py", status=2).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("before", ["```python\n", "It fails:\r\n\r\n  ~~~\r\n", "\ufeff```\n"])
def test_a_markdown_fence_is_named(gnaw, tmp_path, before):
    (tmp_path / "pasted.py").write_text(
        f"{before}from torch._dynamo.repro.after_aot import run_repro\n```\n", "utf-8"
    )
    line = before.count("\n")
    assert f"pasted.py: line {line} is a Markdown fence" in gnaw("check", "pasted.py", status=2).stderr
