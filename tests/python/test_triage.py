"""gnaw triage, with planted bugs: erf is wrong, lgamma is wrong in another way, and sinh does not compile."""

import json
import os
import signal
import subprocess
import time

import pytest
from conftest import GNAW, write_case
from ray_cluster import two_nodes

BACKEND = """
import torch

def _off(function):
    def off(x):
        return function(x) + 1
    return off

def faulty(module, _):
    for node in module.graph.nodes:
        if node.target is torch.sinh:
            raise KeyError("planted")
        if node.target in (torch.erf, torch.lgamma):
            node.target = _off(node.target)
    module.recompile()
    return module.forward
"""


def write(folder, name, expression):
    folder.mkdir(exist_ok=True)
    (folder / "nightly.py").write_text(BACKEND)
    call = f"torch.compile(lambda x: {expression}, backend=nightly.faulty)(torch.rand(4, 5) + 1)"
    (folder / name).write_text(f"import torch\nimport nightly\n{call}\n")
    return f"{folder.name}/{name}"


def read(folder):
    found = json.loads((folder / "out/triage.json").read_text())
    return found, [sorted(map(os.path.basename, group["inputs"])) for group in found["groups"]]


def wait_until(holds):
    end = time.monotonic() + 300
    while not holds():
        assert time.monotonic() < end
        time.sleep(0.1)


def test_groups_by_cause_resumes_and_takes_more(tmp_path, gnaw):
    night = tmp_path / "last night"
    inputs = [
        write(night, "a <b>.py", "torch.erf(x.cos()).sum(0)"),
        write(night, "b.py", "torch.lgamma(x * 2).relu()"),
        write(night, "c.py", "x.cos() * 2"),
        write(night, "d.py", "x.tanh() + torch.erf(x @ x.t()).mean()"),
    ]
    with subprocess.Popen([GNAW, "triage", "-j", "1", "-o", "out", *inputs], cwd=tmp_path) as killed:
        wait_until((tmp_path / "out/triage.json").exists)
        killed.kill()
    first = (tmp_path / "out" / read(tmp_path)[0]["groups"][0]["repro"]).stat().st_mtime_ns
    assert "3 inputs to do, and 1 done before" in gnaw("triage", "-o", "out", *inputs).stderr
    found, groups = read(tmp_path)
    assert groups == [["a <b>.py", "d.py"], ["b.py"]]
    assert (found["passed"], found["errors"], found["pending"]) == (["last night/c.py"], [], 0)
    assert {status: cost["inputs"] for status, cost in found["costs"].items()} == {
        "reduced": 2,
        "duplicate": 1,
        "passed": 1,
    }
    repro = tmp_path / "out" / found["groups"][0]["repro"]
    assert "erf" in repro.read_text() and repro.stat().st_mtime_ns == first
    assert "a &lt;b&gt;.py" in (tmp_path / "out/triage.html").read_text()

    # It has the ops of a known bug, and the program's first failure is another.
    more = write(night, "e.py", "torch.erf(x) + torch.sinh(x)")
    (tmp_path / "out/triage.html").write_text("my notes")
    gnaw("triage", "-o", "out", more, *inputs)
    assert read(tmp_path)[1] == [["a <b>.py", "d.py"], ["b.py"], ["e.py"]]
    assert (tmp_path / "out/kept.1/triage.html").read_text() == "my notes"


def test_a_bad_input_costs_only_itself(tmp_path, gnaw):
    night = tmp_path / "night"
    (night / "deep/er").mkdir(parents=True)
    (night / "endless.py").write_text("while True: pass")
    (night / "deep/er/broken.PT2").write_bytes(b"PK\3\4 cut short")
    (night / "own_fault.py").write_text("raise SystemExit(5)")
    (night / "huge.py").write_text("import time\nhoard = b'x' * (1 << 30)\ntime.sleep(100)")
    (night / "notes.txt").write_text("no input")
    gnaw("triage", "night", "missing.py", "-o", "out", "--max-time", "4", "--memory-limit", "500M", status=3)
    messages = {os.path.basename(error["input"]): error["message"] for error in read(tmp_path)[0]["errors"]}
    assert messages.keys() == {"endless.py", "broken.PT2", "own_fault.py", "huge.py", "missing.py"}
    assert "not done within 4 s" in messages["endless.py"]
    assert "memory ran short" in messages["huge.py"]
    assert "fails by itself" in messages["own_fault.py"]
    assert "No such file" in messages["missing.py"]


def test_an_interrupt_leaves_its_inputs_to_do(tmp_path):
    (tmp_path / "waits.py").write_text("import time\nopen('started', 'w')\ntime.sleep(100)")
    with subprocess.Popen([GNAW, "triage", "-o", "out", "waits.py"], cwd=tmp_path) as triage:
        wait_until((tmp_path / "started").exists)
        triage.send_signal(signal.SIGINT)
    found, _ = read(tmp_path)
    assert (triage.returncode, found["pending"], found["errors"]) == (130, 1, [])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["empty"], "holds no program"),
        (["x.py", "-o", "full"], "not a triage's"),
        (["x.py", "--ray", " "], "takes an address"),
    ],
)
def test_refusals(tmp_path, gnaw, words, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "full/mine").mkdir(parents=True)
    assert message in gnaw("triage", *words, status=2).stderr


def test_on_ray_a_lost_node_costs_only_its_task(tmp_path):
    night, seen = tmp_path / "night", tmp_path / "seen"
    inputs = [write(night, name, "torch.erf(x * 2).sum(0)") for name in ("a.py", "b.py")]
    for path in map(tmp_path.joinpath, inputs):
        note = f"import os\nprint(os.getcwd(), file=open({str(seen)!r}, 'a'), flush=True)\n"
        path.write_text(note + path.read_text())
    value = {"dtype": "float32", "shape": [2], "fill": 1}
    op = {"name": "y", "target": "torch.cos", "args": [{"node": "x"}]}
    write_case(night / "case", [{"name": "x", "value": value}], [op])
    (tmp_path / "gpu.py").write_text("import os, sys\nsys.exit('cuda ' + os.environ['CUDA_VISIBLE_DEVICES'])")
    with two_nodes(gpus=1) as cluster:
        words = [GNAW, "triage", "--ray", cluster.address, "-o", "out", *inputs, "night/case", "gpu.py"]
        with subprocess.Popen(words, cwd=tmp_path) as triage:
            wait_until(lambda: seen.exists() and len(seen.read_text().splitlines()) == 2)
            cluster.replace_second()
    found, groups = read(tmp_path)
    assert (triage.returncode, groups, found["passed"]) == (0, [["a.py", "b.py"]], ["night/case"])
    assert "erf" in (tmp_path / "out" / found["groups"][0]["repro"]).read_text()
    assert "cuda 0" in (tmp_path / "out" / found["errors"][0]["log"]).read_text()
    # One program ran twice, and none where its files lie.
    assert len(seen.read_text().splitlines()) == 3 and str(night) not in seen.read_text()
