"""gnaw run --fix, and the edits that it makes."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import programs
import pytest
from gnaw.fix import drafts

TWO_BUGS = """
import torch

def _off(x):
    return torch.erf(x) + 1

def faulty(module, _):
    for node in module.graph.nodes:
        if node.target is torch.sinh:
            raise KeyError("planted")
        node.target = _off if node.target is torch.erf else node.target
    module.recompile()
    return module.forward
"""
CHECK = """
x = torch.rand(4, 5)
torch.testing.assert_close(torch.compile(model, backend=backends.faulty, fullgraph=True)(x), model(x))
"""


def apply(folder, patch="gnaw-out/workaround.patch"):
    subprocess.run(["patch", "-p1", "-i", patch], cwd=folder, check=True)


def passes(folder, **options):
    return subprocess.run([sys.executable, "train.py"], cwd=folder, **options).returncode == 0


def test_two_bugs_in_the_script_and_in_a_library(tmp_path, gnaw):
    library = tmp_path / "site-packages"
    library.mkdir()
    (library / "layers.py").write_text(
        "import torch\nclass Act:\n    def on(self, x):\n        return torch.erf(x)\n"
    )
    (tmp_path / "backends.py").write_text(TWO_BUGS)
    model = "def model(x):\n    y = torch.sinh(x.cos() * 2) + x\n    return act.on(y).tanh().sum(0)\n"
    script = f"import torch\nimport backends, layers\n\nact = layers.Act()\n{model}{CHECK}"
    (tmp_path / "train.py").write_text(script)
    environment = os.environ | {"PYTHONPATH": str(library)}
    said = gnaw("run", "--fix", "train.py", env=environment).stdout
    found = programs.result(tmp_path)
    workaround = found["workaround"]
    assert workaround["verified"] and 0.3 < workaround["compiled_share"] < 0.8
    assert (
        "torch.sinh(x.cos() * 2) eagerly" in workaround["what"]
        and "layers.Act.on eagerly" in workaround["what"]
    )
    assert workaround["step_seconds"].keys() == {"workaround", "eager"}
    assert "erf" in (tmp_path / "gnaw-out" / found["other_failures"][-1]["repro"]).read_text()
    assert "+@torch.compiler.disable" in said and "patch -p1 < gnaw-out/workaround.patch" in said
    assert (tmp_path / "train.py").read_text() == script
    apply(tmp_path)
    assert "gnaw" not in (tmp_path / "train.py").read_text() and passes(tmp_path, env=environment)


def test_a_change_that_is_not_verified_is_not_offered(tmp_path, gnaw):
    call = "torch.compile(lambda x: torch.erf(x), backend=planted.wrong)(torch.rand(3))\nraise SystemExit(1)"
    said = gnaw("run", "--fix", programs.write(tmp_path, call)).stdout
    workaround = programs.result(tmp_path)["workaround"]
    assert not workaround["verified"] and "fails by itself" in workaround["tried"][-1]["message"]
    assert "There is no workaround" in said and not (tmp_path / "gnaw-out/workaround.patch").exists()


def test_it_is_for_the_programs_own_compiler(gnaw):
    assert "takes no --backend" in gnaw("run", "--fix", "--backend", "eager", "x.py", status=2).stderr


def edit(folder, data, *edits, name="train.py"):
    """The file after `patch`, which has to be the copy that gnaw would have run."""
    path = folder / name
    path.write_bytes(data)
    full = [{"file": str(path), "line": 0, "comment": "# why"} | each for each in edits]
    draft = drafts.edit({"folder": str(folder), "copies": {}, "edits": full})
    if "unfit" in draft:
        return None
    drafts.write_patch({"path": str(folder / "fix.patch"), "copies": draft["copies"]})
    apply(folder, "fix.patch")
    assert path.read_bytes() == Path(draft["copies"][str(path)]).read_bytes()
    return path.read_bytes()


STATIC = {"kind": "keyword", "name": "dynamic", "value": "False"}
SETTING = {"kind": "setting", "name": "torch._inductor.config.cse", "value": "False"}
HELPER = (
    "\n\n# why\n@torch.compiler.disable\n"
    "def run_eagerly(op, /, *args, **kwargs):\n    return op(*args, **kwargs)\n"
)
FUNCTION = "def f(x):\n    y = (x * 0).sin(\n    )\n    return y\n"


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("torch.compile(f)", STATIC, "# why\ntorch.compile(f, dynamic=False)"),
        ("torch.compile(f, dynamic=True)", STATIC, "# why\ntorch.compile(f, dynamic=False)"),
        ("torch.compile((f),  # a)\n)", STATIC, "# why\ntorch.compile((f),  # a)\ndynamic=False)"),
        ("@torch.compile\ndef f(): ...", STATIC, "# why\n@torch.compile(dynamic=False)\ndef f(): ..."),
        (
            "g(torch.compile)",
            STATIC,
            "import functools\n# why\ng(functools.partial(torch.compile, dynamic=False))",
        ),
        (
            "m.compile()\ntorch.compile(f)",
            STATIC | {"line": 2},
            "# why\nm.compile(dynamic=False)\ntorch.compile(f)",
        ),
        ("torch.compile(f)", STATIC | {"only_replaces": True}, None),
        ("import os\nf()", SETTING, "import os\n\n# why\ntorch._inductor.config.cse = False\nf()"),
        ("torch._inductor.config.cse = True", SETTING, "# why\ntorch._inductor.config.cse = False"),
        (
            FUNCTION,
            {"kind": "break", "line": 4},
            FUNCTION.replace("    y =", "    # why\n    torch._dynamo.graph_break()\n    y ="),
        ),
        (FUNCTION, {"kind": "disable", "line": 5}, f"# why\n@torch.compiler.disable\n{FUNCTION}"),
        (
            FUNCTION,
            {"kind": "eager", "line": 3, "name": "mul"},
            HELPER + FUNCTION.replace("x * 0", "run_eagerly(lambda: x * 0)"),
        ),
        (
            FUNCTION,
            {"kind": "eager", "line": 3, "name": "sin"},
            HELPER + FUNCTION.replace("(x * 0).sin(", "run_eagerly((x * 0).sin"),
        ),
        ("def f(x):\n    if x: ...\n    elif x.any(): ...", {"kind": "break", "line": 4}, None),
        ("y = x.sin()", {"kind": "disable", "line": 2}, None),
    ],
)
def test_edits(tmp_path, monkeypatch, before, change, after):
    monkeypatch.chdir(tmp_path)
    assert edit(tmp_path, f"import torch\n{before}".encode(), change) == (
        after and f"import torch\n{after}".encode()
    )


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("latin-1", "\n"), ("utf-8", "\r\n")]
)
def test_a_file_keeps_its_form(tmp_path, monkeypatch, encoding, newline):
    def saved(text):
        return f"# coding: {encoding.removesuffix('-sig')}\n{text}".replace("\n", newline).encode(encoding)

    monkeypatch.chdir(tmp_path)
    before = '"""Café."""\nfrom torch import nn\nÅ = "é"; f("ü")\n'
    after = before.replace("nn\n", "nn\nimport torch\n\n# why\ntorch._inductor.config.cse = False\n")
    assert edit(tmp_path, saved(before), SETTING, name='my "modèle" 2.py') == saved(after)


@pytest.mark.parametrize("words", [["main.py"], ["-u", "-m", "main"], ["-m", "pytest", "-sq", "main.py"]])
def test_every_way_of_starting_reads_the_copies(tmp_path, words):
    main = """
        import inspect, multiprocessing
        import helper
        def show():
            print("WORD", helper.word, inspect.getsource(show).count("WO" "RD"), __file__[-7:], flush=True)
        def test_it():
            child = multiprocessing.get_context("spawn").Process(target=show)
            child.start(), child.join(), show()
        if __name__ == "__main__":
            test_it()
    """
    copies = {}
    for name, text in ("main", textwrap.dedent(main)), ("helper", "word = 'WORD'"):
        (tmp_path / f"{name}.py").write_text(text.replace("WORD", "old"))
        (tmp_path / f"{name}.copy").write_text(text)
        copies[str(tmp_path / f"{name}.py")] = str(tmp_path / f"{name}.copy")
    (tmp_path / "overlay.json").write_text(json.dumps(copies))
    boot = Path(drafts.__file__).parents[1] / "_boot"
    environment = os.environ | {"GNAW_OVERLAY": str(tmp_path / "overlay.json"), "PYTHONPATH": str(boot)}
    done = subprocess.run(
        [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.count("WORD WORD 1 main.py") == 2, done.stdout + done.stderr
    assert not list(tmp_path.glob("__pycache__/*"))
