"""gnaw trace, diff and show on real models. One traced run and one C++ program serve all the tests."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import gnaw.native as gnaw_lib
import pytest
import torch
from conftest import GNAW

PROGRAMS = Path(__file__).parent / "programs"
RUNS = [f"{mode} {model}" for model in ("mlp", "convnet", "gpt2") for mode in ("compile", "aoti")]
LEVEL, KERNELS = "AOT_INDUCTOR_DEBUG_INTERMEDIATE_VALUE_PRINTER", "AOT_INDUCTOR_FILTERED_KERNELS_TO_PRINT"
ADDMM = "aoti_torch_cpu_addmm_out"
MLP = [ADDMM, "cpp_fused_relu_0", ADDMM, "cpp_fused_sin_1"]


def launches(trace):
    shown = subprocess.run([GNAW, "show", "--json", trace], capture_output=True, check=True)
    return json.loads(shown.stdout)["launches"]


def kernels(trace):
    return [(launch["launch"], launch["site"]["kernel"]) for launch in launches(trace)]


def load(trace, tensor):
    return torch.load(trace / tensor["file"], weights_only=True)


def same_bits(a, b):
    return a.shape == b.shape and torch.equal(a.view(torch.int32), b.view(torch.int32))


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Has the folders `plain` and `traced`, in each of which the three models have run."""
    folder = tmp_path_factory.mktemp("three models é")
    runs = []
    for name, command in ("plain", [sys.executable]), ("traced", [GNAW, "trace", "-o", "trace", "--blame"]):
        (folder / name).mkdir()
        with open(folder / name / "log", "w") as log:
            program = [*command, PROGRAMS / "three_models.py"]
            runs.append(subprocess.Popen(program, cwd=folder / name, stdout=log, stderr=log))
    for run in runs:
        run.wait(900)
    for name in "plain", "traced":
        assert (folder / name / "results.pt").exists(), (folder / name / "log").read_text()
    return folder


@pytest.fixture(scope="module")
def server(work):
    """The command of a C++ program that runs the MLP's package."""
    root = torch.__path__[0]
    build = ["g++", "-std=c++20", PROGRAMS / "server.cpp", "-o", work / "server", f"-I{root}/include"]
    # The package may need libtorch, and does not say where that is.
    libraries = [f"-L{root}/lib", f"-Wl,-rpath,{root}/lib,--no-as-needed", "-ltorch", "-ltorch_cpu", "-lc10"]
    subprocess.run([*build, *libraries], check=True)
    return [work / "server", work / "traced/mlp.pt2"]


@pytest.mark.parametrize("run", [*RUNS, "backward"])
def test_tracing_changes_no_bit(work, run):
    plain, traced = (torch.load(work / name / "results.pt")[run]["tensors"] for name in ("plain", "traced"))
    assert plain and all(same_bits(a, b) for a, b in zip(plain, traced, strict=True))


@pytest.mark.parametrize("run", RUNS)
def test_the_last_kernel_saved_the_models_output(work, run):
    result, trace = torch.load(work / "traced/results.pt")[run], work / "traced/trace"
    last = launches(trace)[result["launches"] - 1]
    written = [load(trace, tensor) for tensor in last["after"] if tensor["role"] != "in"]
    assert any(same_bits(tensor, result["tensors"][0]) for tensor in written)


def test_each_file_is_what_the_index_says(work):
    trace, inodes = work / "traced/trace", {}
    for launch in launches(trace):
        for phase in "before", "after":
            for tensor in launch[phase]:
                name = f"{phase}_launch_{launch['site']['kernel']}_{tensor['name']}_cpu.pt"
                assert tensor["file"] == f"{launch['launch']:06}/{name}"
                inode = (trace / tensor["file"]).stat().st_ino
                assert inodes.setdefault(tensor["hash"], inode) == inode
                saved = load(trace, tensor)
                assert (list(saved.shape), str(saved.dtype)) == (tensor["shape"], f"torch.{tensor['dtype']}")
                assert (saved.isnan().sum(), saved.isinf().sum()) == (tensor["nans"], tensor["infs"])
                if phase == "after":
                    finite = saved[saved.isfinite()].double()
                    wanted = [finite.min().item(), finite.max().item(), finite.mean().item()]
                    assert [tensor["min"], tensor["max"], tensor["mean"]] == pytest.approx(wanted)
    assert 100 < len(inodes) < len(list(trace.glob("*/*.pt"))) / 1.5


def test_the_index_says_where_each_kernel_came_from(work):
    sites = [launch["site"] for launch in launches(work / "traced/trace")]
    assert {site["kind"] for site in sites} == {"fused", "extern", "fallback"}
    assert {site["graph"] for site in sites} == {"forward", "backward"}
    assert all(site["source"] and site["ops"] for site in sites)
    assert [op["target"] for op in sites[2]["ops"]] == ["aten.addmm.default"]
    for relu in sites[1], sites[5]:  # under torch.compile, and in the package
        (op,) = (op for op in relu["ops"] if op["target"] == "aten.relu.default")
        assert "clamp_min" in relu["source"]
        assert op["code"] == "hidden = self.up(x).relu()"
        assert Path(op["file"]).read_text().splitlines()[op["line"] - 1].strip() == op["code"]


def test_healthy_models_are_not_blamed(work, gnaw):
    blame = json.loads(gnaw("show", "--json", work / "traced/trace").stdout)["summary"]["blame"]
    assert "kernel" not in blame
    assert blame["checked"] > 3 * blame["unchecked"]
    assert f"launches is in {work}/traced/trace" in (work / "traced/log").read_text()


def test_a_cpp_program_is_traced_without_python(server, tmp_path, work):
    assert "python" not in subprocess.check_output(["ldd", server[0]], text=True).replace(
        torch.__path__[0], ""
    )
    plain = subprocess.check_output(server, cwd=tmp_path)
    assert not os.listdir(tmp_path)
    tap = {"GNAW_TAP": gnaw_lib.PATH, "GNAW_TRACE": "-o 'my trace'"}
    assert subprocess.check_output(server, cwd=tmp_path, env=tap) == plain
    trace = tmp_path / "my trace"
    assert kernels(trace) == list(enumerate(MLP * 2))
    (expected,) = torch.load(work / "plain/results.pt")["aoti mlp"]["tensors"]
    assert same_bits(load(trace, launches(trace)[-1]["after"][-1]), expected)


@pytest.mark.parametrize("how", ["option", "variable"])
@pytest.mark.parametrize(("option", "level"), [("--save", "1"), ("--print", "2"), ("--names", "3")])
def test_levels_and_the_filter(server, gnaw, tmp_path, option, level, how):
    wanted = "CPP_fused_relu_0, *sin*"
    if how == "option":
        done = gnaw("trace", option, "--kernels", wanted, *server)
    else:
        done = gnaw("trace", *server, env=os.environ | {LEVEL: level, KERNELS: wanted})
    trace = tmp_path / "gnaw-trace"
    assert kernels(trace) == list(enumerate(MLP * 2))[1::2]
    assert bool(list(trace.glob("*/*.pt"))) == (option == "--save")
    assert ("[1] before_launch cpp_fused_relu_0" in done.stdout) == (option != "--save")
    assert bool(re.search(r"float32\[3, 16\] +min 0  max", done.stdout)) == (option == "--print")
    assert ADDMM not in done.stdout


def test_bounds_on_a_long_run(server, gnaw, tmp_path):
    gnaw("trace", "-o", "some", "--launches", "2:5", *server)
    assert [number for number, _ in kernels(tmp_path / "some")] == [2, 3, 4]
    assert "past --max-bytes" in gnaw("trace", "-o", "small", "--max-bytes", "8K", *server).stdout
    sizes = {file.stat().st_ino: file.stat().st_size for file in (tmp_path / "small").glob("*/*.pt")}
    assert 0 < sum(sizes.values()) <= 8192
    assert "max" in launches(tmp_path / "small")[-1]["after"][-1]


def test_stopping_at_a_nan(server, gnaw, tmp_path):
    done = gnaw("trace", "--stop-at-nan", *server, "inf")
    assert f"The first kernel that makes a NaN is launch 2, {ADDMM}" in done.stdout
    assert "first number" not in done.stdout
    assert len(launches(tmp_path / "gnaw-trace")) == 3


def test_diff_of_two_runs(server, gnaw):
    for folder, *first in ("a",), ("b",), ("other", "5"):
        gnaw("trace", "-o", folder, *server, *first)
    assert "No difference" in gnaw("diff", "--atol", "0", "a", "b").stdout
    said = gnaw("diff", "a", "other", status=1).stdout
    assert f"Only inputs differ, first at launch 0, {ADDMM}" in said
    assert "1 of 24 numbers differ, most at [0, 0]: 0.0 against 5.0" in said


@pytest.mark.slow
def test_diff_reads_the_folder_of_pytorchs_printer(server, gnaw, tmp_path, work):
    """The printer's package gets a wrong relu."""
    (tmp_path / "build.py").write_text(
        "import sys, torch\n"
        "options = {'cpp.inject_relu_bug_TESTING_ONLY': 'accuracy'}\n"
        "program = torch.export.load(sys.argv[1])\n"
        "torch._inductor.aoti_compile_and_package(program, package_path='m.pt2', inductor_configs=options)\n"
    )
    build = [sys.executable, "build.py", work / "plain/exported.pt2"]
    subprocess.run(build, cwd=tmp_path, env=os.environ | {LEVEL: "1"}, check=True)
    subprocess.run([server[0], "m.pt2"], cwd=tmp_path, check=True)
    gnaw("trace", "-o", "good", *server)
    for sides in ("good", "tmp/aoti_torch"), ("tmp", "good"):
        found = json.loads(gnaw("diff", "--json", *sides, status=1).stdout)
        assert (found["outcome"], found["a"]["kernel"]) == ("outputs", "cpp_fused_relu_0")
    assert "No difference" in gnaw("diff", "tmp/aoti_torch", "tmp/aoti_torch").stdout


def test_a_package_without_hooks_is_named(server, gnaw, tmp_path, work):
    assert "built under gnaw trace" in gnaw("trace", server[0], work / "plain/mlp.pt2", status=2).stderr
    (tmp_path / "both.py").write_text(
        "import sys, torch\n"
        "for path in sys.argv[1:]:\n"
        "    torch._inductor.aoti_load_package(path)(torch.ones(3, 8))\n"
    )
    done = gnaw("trace", "both.py", work / "plain/mlp.pt2", server[1])
    assert done.stderr.count("this package was built without hooks") == 1
    assert kernels(tmp_path / "gnaw-trace") == list(enumerate(MLP))


def test_a_program_may_only_build_a_package(gnaw, tmp_path):
    (tmp_path / "build.py").write_text(
        "import torch\n"
        "program = torch.export.export(torch.nn.ReLU(), (torch.ones(3),))\n"
        "options = {'aot_inductor.package_cpp_only': True, 'aot_inductor.precompile_headers': False}\n"
        "torch._inductor.aoti_compile_and_package(program, package_path='m.pt2', inductor_configs=options)\n"
        "print('built')\n"
    )
    done = gnaw("trace", "--json", "build.py")
    assert json.loads(done.stdout) == {"launches": 0} and "built a package with hooks" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["build.py", "m.pt2"]


def test_a_segfault_leaves_the_index_whole_and_blame_names_the_wrong_kernel(gnaw, tmp_path):
    (tmp_path / "model.py").write_text(
        "import torch\n"
        "torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = 'accuracy'\n"
        "def wrong(x):\n"
        "    y = x @ x\n"
        "    z = y.relu()\n"
        "    return z @ x\n"
        "torch.compile(wrong)(torch.eye(3))\n"
        "gone = torch.ones(1 << 20)\n"
        "negate = torch.compile(lambda x: -x)\n"
        "negate(gone)\n"
        "gone.untyped_storage().resize_(0)\n"
        "negate(gone)\n"
    )
    done = gnaw("trace", "--blame", "model.py")
    assert signal.SIGSEGV.name in done.stderr or "Segmentation fault" in done.stderr
    assert "The kernel that never returned is launch 4, cpp_fused_neg_0" in done.stdout
    assert "The first wrong kernel is launch 1, cpp_fused_relu_0" in done.stdout
    assert "model.py:5: z = y.relu()" in done.stdout
    assert "The source of cpp_fused_relu_0" in done.stdout
    table = gnaw("show", "gnaw-trace").stdout
    assert "[4] cpp_fused_neg_0 (fused, forward) never returned" in table
    assert table.count("WRONG") == 1


def test_large_tensors_are_measured_alike_by_any_number_of_threads(gnaw, tmp_path):
    (tmp_path / "model.py").write_text(
        "import os, signal, torch\n"
        "multiply = torch.compile(torch.mm)\n"
        "x = torch.arange(3000.0 * 300).view(3000, 300)\n"
        "for threads in 1, 3:\n"
        "    torch.set_num_threads(threads)\n"
        "    multiply(x, torch.eye(300))\n"
        "tail = torch.compile(lambda x: x[-1] + 1)\n"
        "tail(x)\n"
        "if os.fork() == 0:\n"
        "    signal.alarm(60), tail(x), os._exit(0)\n"
        "assert os.wait()[1] == 0\n"
    )
    assert "ended with" not in gnaw("trace", "model.py").stderr
    alone, shared = (launch["after"][-1] for launch in launches(tmp_path / "gnaw-trace")[:2])
    assert alone | {"file": ""} == shared | {"file": ""}
    assert (alone["min"], alone["max"], alone["mean"]) == (0, 899999, pytest.approx(449999.5, rel=1e-12))


@pytest.mark.slow
def test_a_cached_graph_has_hooks_only_when_traced_and_never_stale_lines(gnaw, tmp_path):
    twins = "def first(x):\n    return -x\ndef second(x):\n    return -x\n"
    calls = "for f in first, second:\n    torch.compile(f)(torch.ones(1 << 20))\n"
    (tmp_path / "model.py").write_text(f"import torch\n{twins}{calls}")
    subprocess.run([sys.executable, "model.py"], cwd=tmp_path, check=True)
    assert os.listdir(tmp_path) == ["model.py"]
    gnaw("trace", "--names", "model.py")
    assert [launch["site"]["ops"][0]["line"] for launch in launches(tmp_path / "gnaw-trace")] == [3, 5]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--launches", "5:2"], "A below B"),
        (["--max-bytes", "lots"], "takes a size"),
        (["--max-bytes", "1e30"], "at most 2^62 bytes"),
        (["--names", "--save"], "--names reads no tensor"),
        (["-o", "."], "new or empty folder"),
    ],
)
def test_bad_options(gnaw, tmp_path, words, cause):
    (tmp_path / "model.py").write_text("")
    assert cause in gnaw("trace", *words, "model.py", status=2).stderr
    assert os.listdir(tmp_path) == ["model.py"]


SIZES = """
import sys, torch

class Scale(torch.nn.Module):
    def forward(self, x):
        return x.sin() * 2

x = torch.ones(3, 5).T
if sys.argv[1] == "aoti":
    program = torch.export.export(Scale(), (x,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    compiled = torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(program))
else:
    torch._dynamo.mark_dynamic(x, 0)
    compiled = torch.compile(Scale())
compiled(x)
compiled(torch.ones(3, 7).T)
"""


@pytest.mark.parametrize("way", ["compile", pytest.param("aoti", marks=pytest.mark.slow)])
def test_strides_and_scalar_arguments_are_recorded(gnaw, tmp_path, way):
    (tmp_path / "sizes.py").write_text(SIZES)
    gnaw("trace", "-o", "trace", "sizes.py", way)
    found = [
        (list(launch["scalars"].values()), launch["before"][0]["stride"])
        for launch in launches(tmp_path / "trace")
    ]
    assert found == [([5], [1, 5]), ([7], [1, 7])]
