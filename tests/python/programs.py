"""Writing a user's program, and looking at what gnaw made of it."""

import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

LAYERS = """
def layers(x):
    x = torch.tanh(x @ x.t() @ x) + 2
    y = torch.lgamma(x)
    x = torch.erf((x * 0.5).sin().softmax(-1))
    return (x + y).relu().sum(-1)
"""


def write(folder, source, name="train.py"):
    """The program can use torch, the planted backends, and layers(), which has erf in its middle."""
    shutil.copy(Path(__file__).with_name("planted.py"), folder)
    text = f"import torch\nimport planted\ntorch.manual_seed(0)\n{LAYERS}\n{textwrap.dedent(source)}"
    (folder / name).write_text(text)
    return name


def simple(folder, backend):
    return write(folder, f"torch.compile(layers, backend=planted.{backend})(torch.randn(6, 40))")


def result(folder):
    return json.loads((folder / "gnaw-out/result.json").read_text())


def case(folder, name="case"):
    return json.loads((folder / "gnaw-out" / name / "case.json").read_text())


def targets(folder):
    """Those of the reduced case, whose repro gnaw has seen fail."""
    found = result(folder)
    assert (found["status"], found["confirmed"]) == ("reduced", True)
    return [op["target"] for op in found["ops"]]


def run_repro(folder, edit=lambda text: text):
    copy = folder / "gnaw-out/edited.py"
    copy.write_text(edit((folder / "gnaw-out/repro.py").read_text()))
    return subprocess.run([sys.executable, copy], capture_output=True, text=True, cwd="/", timeout=600)
