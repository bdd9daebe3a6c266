"""Installing gnaw as its users do, in a new environment that has only torch."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gnaw
import pytest
import torch

ROOT = Path(__file__).parents[2]
TOOLS = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
PROGRAM = """
import torch

torch.compile(lambda x: x.sin().relu().cos(), backend="eager")(torch.randn(8))
"""
BACKEND = """
def compile(graph, inputs):
    assert "relu" not in graph.code
    return graph
"""


def run(*words, status=0, **options):
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.mark.slow
def test_the_wheel(tmp_path):
    run(ROOT / "packaging/wheel", tmp_path, env=TOOLS)
    (wheel,) = tmp_path.glob("gnaw-*-py3-none-manylinux*.whl")
    home = tmp_path / "né w"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    # With no index to turn to, this fails if gnaw asks for any package, such as torch.
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-index", wheel)
    (packages,) = home.glob("lib/python*/site-packages")
    for file in "libgnaw.so", "bin/gnaw":
        lines = run("ldd", packages / "gnaw" / file).splitlines()
        foreign = {line.split()[0].split(".")[0] for line in lines if "=>" in line and str(home) not in line}
        assert foreign <= {"libc", "libm", "libz"}
    assert "GNU" in next(packages.glob("gnaw-*/licenses/libglib*")).read_text()

    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "broken.py").write_text(BACKEND)
    command = home / "bin/gnaw", "run", "-j", "1", "--backend", "broken:compile", "program.py"
    assert "torch" in run(*command, status=3, cwd=tmp_path)
    (packages / "torch.pth").write_text(str(Path(torch.__file__).parents[1]))
    run(*command, cwd=tmp_path)
    result = json.loads((tmp_path / "gnaw-out/result.json").read_text())
    assert (result["ops_before"], result["ops_after"], result["confirmed"]) == (3, 1, True)


def test_a_build_names_the_packages_that_it_lacks(tmp_path):
    nothing = TOOLS | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    output = run(sys.executable, "-m", "mesonbuild.mesonmain", "setup", tmp_path, ROOT, status=1, env=nothing)
    named = output.partition("apt-get install ")[2].splitlines()[0].split()
    assert "libzip-dev" in named
    assert set(named) <= set((ROOT / "apt-packages.txt").read_text().split())
    assert " ".join(named) in (ROOT / "docs/install.md").read_text().replace("\\\n    ", "")


def test_reduce_works_after_pip_install_target(tmp_path):
    """That leaves a RECORD in which the path of the script is wrong."""
    shutil.copytree(Path(gnaw.__file__).parent, tmp_path / "target/gnaw")
    (tmp_path / "target/gnaw-0.dist-info").mkdir()
    (tmp_path / "target/gnaw-0.dist-info/METADATA").write_text("Name: gnaw\n")
    (tmp_path / "target/gnaw-0.dist-info/RECORD").write_text("../../bin/gnaw,,\n")
    source = """
import gnaw, torch
assert "target" in gnaw.__file__
print(gnaw.reduce(lambda x: x.sin(), (torch.ones(1),), backend="eager", flags=["--test", "false"]))
"""
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "target")}
    assert "Nothing fails" in run(sys.executable, "-c", source, cwd=tmp_path, env=variables)
