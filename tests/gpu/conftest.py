"""These tests need only pytest, torch with a GPU, and gnaw. They use nothing else of the project."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

SIMULATED = "libmockcuda" in os.environ.get("LD_PRELOAD", "")


def pytest_report_header():
    return f"torch {torch.__version__} on {'the simulated device' if SIMULATED else 'a real GPU'}"


def pytest_sessionstart():
    if not torch.cuda.device_count():
        pytest.exit("torch sees no GPU; make test-gpu sets up a simulated one", 1)


class Project:
    """A user's folder, with a program that can use torch and the planted backends."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {"MOCK_GPU_LEDGER": str(folder / "ledger")}
        shutil.copy(Path(__file__).with_name("planted_on_gpu.py"), folder / "planted.py")

    def write(self, *parts, name="train.py"):
        head = "import torch\nimport torch._inductor.config\nimport planted\ntorch.manual_seed(0)\n"
        (self.folder / name).write_text(head + "".join(map(textwrap.dedent, parts)))
        return name

    def python(self, *words, status=0, **variables):
        done = subprocess.run(
            [sys.executable, *map(str, words)],
            cwd=self.folder,
            env=self.environment | variables,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def gnaw(self, *words, **options):
        return self.python("-c", "from gnaw.launcher import main; main()", *words, **options)

    def read(self, name):
        text = (self.folder / "gnaw-out" / name).read_text()
        return json.loads(text) if name.endswith(".json") else text

    def targets(self):
        """Those of the reduced case, whose repro fails as it is, and passes without the compiler."""
        result = self.read("result.json")
        assert (result["status"], result["confirmed"]) == ("reduced", True)
        off = "import runpy, torch; torch.compile = lambda f, **_: f; runpy.run_path('gnaw-out/repro.py')"
        self.python("-c", off)
        return [op["target"] for op in result["ops"]]

    def assert_undisturbed(self, program, *options):
        """Returns what gnaw said."""
        checked = self.gnaw("run", *options, program, status=1)
        assert checked.stdout == self.python(program).stdout + "Nothing fails.\n"
        return checked.stderr


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def two_gpus(project):
    if SIMULATED:
        project.environment["MOCK_GPUS"] = "2"
    elif torch.cuda.device_count() < 2:
        pytest.skip("it needs two GPUs")
