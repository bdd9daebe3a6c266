import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

GNAW = Path(sys.executable).parent / "gnaw"
# So that pytest and torchrun are those of this environment.
os.environ["PATH"] = f"{GNAW.parent}:{os.environ['PATH']}"


@pytest.fixture
def gnaw(tmp_path):
    """Runs the installed command in the test's own folder, and checks its exit status."""

    def run(*words, status=0, **options):
        command = [GNAW, *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def write_case(folder, inputs, ops, outputs=None, **settings):
    """By default the last op is the output."""
    folder.mkdir(exist_ok=True)
    outputs = [{"node": name} for name in outputs or [ops[-1]["name"]]]
    case = {"format": 1, "settings": settings, "graph": {"inputs": inputs, "ops": ops, "outputs": outputs}}
    (folder / "case.json").write_text(json.dumps(case))
    return str(folder)
