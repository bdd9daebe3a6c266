"""Bad input, interruptions, and limits."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import programs
import pytest
from conftest import GNAW, write_case


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("print(1)", "never compiled anything"),
        ("def (", "the program fails by itself"),
        (
            "import torch\ntorch.compile(lambda x: x[x], backend='eager')(torch.tensor([5]))",
            "the program fails by itself",
        ),
    ],
)
def test_program_that_gives_nothing_to_reduce(gnaw, tmp_path, source, cause):
    (tmp_path / "train.py").write_text(source)
    assert cause in gnaw("run", "-j", 1, "train.py", status=2).stderr
    assert not (tmp_path / "gnaw-out").exists()


def test_bad_operands(gnaw, tmp_path):
    assert "absent.py" in gnaw("run", "absent.py", status=2).stderr
    (tmp_path / "train.py").write_text("")
    assert (
        "there is no backend 'inducter'" in gnaw("run", "--backend", "inducter", "train.py", status=2).stderr
    )
    assert "not gnaw's" in gnaw("run", "-o", ".", "train.py", status=2).stderr
    assert os.listdir(tmp_path) == ["train.py"]


def test_the_programs_files_stay_and_secrets_stay_private(gnaw, tmp_path):
    source = """
    import os
    os.mkdir("gnaw-out/inputs")
    for name in "inputs/batch", "result.json":
        print("mine", file=open(f"gnaw-out/{name}", "w"))
    assert os.stat("gnaw-out/.gnaw-work").st_mode & 0o777 == 0o700
    torch.compile(lambda x: x.sin().erf(), backend="eager")(torch.randn(3))
    """
    (tmp_path / "check.sh").write_text(
        'echo "$1 $HF_TOKEN"; stat -c %a gnaw-out/.gnaw-work/job-*/request.json >> modes; test -s "$2"'
    )
    command = "--test", "sh check.sh --token=s3cret-1", "--test-format", "pt2"
    variables = os.environ | {"HF_TOKEN": "s3cret-2"}
    done = gnaw("run", "-j", 1, *command, programs.write(tmp_path, source), env=variables)
    out = tmp_path / "gnaw-out"
    assert (out / "inputs/batch").read_text() == (out / "kept.1/result.json").read_text() == "mine\n"
    assert "moved result.json to kept.1/result.json" in done.stderr
    assert programs.result(tmp_path)["confirmed"] and "The repro holds no values of your own" in done.stdout
    assert set((tmp_path / "modes").read_text().split()) == {"600"}
    readable = [path for path in out.rglob("*") if path.is_file() and path.stat().st_mode & 0o077]
    assert out / "issue.md" in readable and not [path for path in readable if b"s3cret" in path.read_bytes()]


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] * (os.readlink(process / "cwd") == str(folder))
        except OSError:
            continue
    return found


def run_until(folder, words, phase):
    process = subprocess.Popen([GNAW, *words], cwd=folder, stderr=subprocess.PIPE, text=True)
    lines = []
    while not lines or phase not in lines[-1]:
        lines.append(process.stderr.readline())
        assert lines[-1], lines
    return process, "".join(lines)


def test_killed_and_interrupted_runs_resume_in_an_odd_folder(gnaw, tmp_path):
    folder = tmp_path / 'mes modèles "1" $x'
    folder.mkdir()
    source = """
    print("ran", file=open("runs", "a"))
    torch.compile(layers, backend=planted.wrong_after_lgamma)(torch.randn(6, 40))
    """
    script = folder / programs.write(folder, source, "Entraîner it's.py")
    script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    words = ["run", script.name]

    process, _ = run_until(folder, words, "cutting: 5 ops")
    assert "another gnaw" in gnaw("run", "-o", folder / "gnaw-out", script, status=2).stderr
    process.kill()
    process.wait()
    deadline = time.monotonic() + 60
    while processes_in(folder):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert "torch.erf" in gnaw("show", folder / "gnaw-out/case").stdout

    process, said = run_until(folder, words, "simplifying values")
    assert int(re.search(r"resuming after (\d+) queries", said)[1]) > 2
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert programs.result(folder)["status"] == "stopped"

    subprocess.run([GNAW, *words], cwd=folder, check=True)
    assert programs.targets(folder) == ["torch.lgamma", "torch.erf"]
    assert (folder / "runs").read_text() == "ran\n"
    assert not (folder / "gnaw-out/.gnaw-work").exists()
    assert not processes_in(folder)


WIDE = """
def model(*tensors):
    total = 0
    for tensor in tensors:
        total = total + tensor.mul(2).sum()
    return torch.erf(total * 1e-4)

torch.compile(model, backend=planted.wrong)(*(torch.randn(1 << 22) for _ in range(16)))
"""


@pytest.mark.slow
def test_offload_holds_few_inputs_at_once(gnaw, tmp_path):
    gnaw("run", "--offload", "--disk-limit", "400M", programs.write(tmp_path, WIDE))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert "load_input" not in (tmp_path / "gnaw-out/repro.py").read_text()
    assert programs.result(tmp_path)["input_bytes_after"] == 4

    def most_mapped(*flags):
        gnaw("check", "--backend", "planted:count_mapped", *flags, "gnaw-out/original")
        return int((tmp_path / "mapped").read_text())

    assert most_mapped() >= 16
    assert most_mapped("--offload") <= 2


@pytest.mark.slow
def test_warm_parent_has_no_thread_and_shares_no_lock():
    source = """
import threading, gnaw.worker.zygote
gnaw.worker.zygote.Zygote().warm_up("inductor")
print(threading.active_count(), "/dev/shm" in open("/proc/self/maps").read())
"""
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "1 False\n"


@pytest.mark.parametrize(
    ("command", "moved"),
    [
        ("run", "torch._TorchCompileInductorWrapper"),
        ("trace", "torch._inductor.codegen.wrapper.WrapperLine"),
        ("export --to stablehlo -o out", "torch._subclasses.functional_tensor.dispatch_functionalize"),
    ],
)
def test_a_private_part_of_torch_that_has_moved_is_named(gnaw, tmp_path, command, moved):
    module = moved.rpartition(".")[0]
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "class Mover:\n"
        "    def find_spec(self, name, *_):\n"
        "        if name.startswith('gnaw.') and name not in ('gnaw.call', 'gnaw.errors', 'gnaw.versions'):\n"
        "            sys.meta_path.remove(self)\n"
        f"            import torch._dynamo, {module}\n"
        f"            del {moved}\n"
        "sys.meta_path.insert(0, Mover())\n"
    )
    (tmp_path / "train.py").write_text("import torch._dynamo")
    case = write_case(tmp_path / "case", [], [{"name": "ones", "target": "torch.ones", "args": [1]}])
    words = [*command.split(), case if "export" in command else "train.py"]
    said = gnaw(*words, status=3, env=os.environ | {"PYTHONPATH": str(tmp_path)}).stderr
    assert f"gnaw needs {moved}" in said and "Traceback" not in said


LIKE_NFS = """
#include <errno.h>
#include <string.h>
#include <sys/vfs.h>
int flock(int fd, int operation) { errno = ENOLCK; return -1; }
int statfs64(const char *path, struct statfs64 *system) {
    system->f_type = strstr(path, "gnaw-out") ? 0x6969 : 0xEF53;
    return 0;
}
"""


def test_builds_stay_on_the_local_disk_when_the_output_is_on_nfs(gnaw, tmp_path):
    build = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "nfs.so"]
    subprocess.run(build, input=LIKE_NFS, text=True, check=True)
    (tmp_path / "local").mkdir()
    variables = {"LD_PRELOAD": "./nfs.so", "TMPDIR": str(tmp_path / "local")}
    gnaw("run", programs.simple(tmp_path, "notes_its_temporary_folder"), env=os.environ | variables)
    assert programs.targets(tmp_path) == ["torch.erf"]
    folders = set((tmp_path / "folders").read_text().splitlines())
    assert len(folders) > 2 and all(folder.startswith(variables["TMPDIR"]) for folder in folders)
    assert not list(tmp_path.glob("local/gnaw-*"))
