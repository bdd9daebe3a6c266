"""Real Inductor: no false alarm, and real bugs."""

import re
import subprocess
import sys
import time
from pathlib import Path

import programs
import pytest
import torch

CORPUS = Path(__file__).parents[2] / "bench/corpus"

TRAINING = """
import hashlib
nn = torch.nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(12, 16), nn.BatchNorm1d(16), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(16, 3))

    def forward(self, x):
        x = self.body(x)
        torch._dynamo.graph_break()
        return self.head(x)

net = Net()
compiled, optimizer = torch.compile(net), torch.optim.SGD(net.parameters(), 0.1, momentum=0.9)
for batch in 8, 8, 5, 11:
    with torch.autocast("cpu", torch.bfloat16):
        loss = nn.functional.cross_entropy(compiled(torch.randn(batch, 12)), torch.randint(3, (batch,)))
    loss.backward()
    optimizer.step()
state = [*net.state_dict().values(), *(p.grad for p in net.parameters()), torch.get_rng_state()]
print(hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in state)).hexdigest())
"""


def test_healthy_training_is_neither_blamed_nor_disturbed(gnaw, tmp_path):
    program = programs.write(tmp_path, TRAINING)
    checked = gnaw("run", program, status=1)
    alone = subprocess.run(
        [sys.executable, program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert checked.stdout == alone.stdout + "Nothing fails.\n"
    assert "checked the first calls of 4 graphs" in checked.stderr
    assert "not checked" not in checked.stderr


@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="the corpus holds this version's bugs")
@pytest.mark.parametrize(
    "name",
    [
        "constant_inf_int_sum",
        "times_zero_hides_inf",
        pytest.param("snapshot_sees_later_update", marks=pytest.mark.slow),
    ],
)
def test_corpus(gnaw, tmp_path, name):
    kind, limit = re.search(rf"`{name}` \| (\S+) \| (\d+)", (CORPUS / "README.md").read_text()).groups()
    gnaw("run", CORPUS / "program.py", CORPUS / f"cases/{name}.py", "--layers", 1)
    assert programs.result(tmp_path)["failure"]["kind"] == kind
    assert len(programs.targets(tmp_path)) <= int(limit)
    eager = programs.run_repro(tmp_path, lambda text: text.replace("fullgraph=True", "backend='eager'"))
    assert eager.returncode == 0, eager.stderr


@pytest.mark.slow
def test_mode_and_options_are_kept_only_while_needed(gnaw, tmp_path):
    (tmp_path / "my_pass.py").write_text(
        "import torch\n"
        "def erf_to_erfc(graph):\n"
        "    for node in graph.find_nodes(op='call_function', target=torch.ops.aten.erf.default):\n"
        "        node.target = torch.ops.aten.erfc.default\n"
    )
    source = """
    import my_pass
    options = {"post_grad_custom_post_pass": my_pass.erf_to_erfc, "epilogue_fusion": False}
    torch.compile(lambda x: torch.erf(x.cos()) * 2, options=options)(torch.randn(6))
    """
    gnaw("run", "--explain", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert list(programs.case(tmp_path)["settings"]["options"]) == ["post_grad_custom_post_pass"]
    assert programs.result(tmp_path)["explanation"]["stage"] == "inductor"


@pytest.mark.slow
def test_a_plain_tolerance_holds_for_blame_too(gnaw, tmp_path):
    """The sums differ only by their order, which gnaw's own rule allows."""
    program = programs.write(tmp_path, "torch.compile(lambda x: x.sum(0))(torch.randn(300, 8))")
    gnaw("run", program, status=1)
    gnaw("run", "--rtol", 0, "--atol", 0, program)
    assert programs.targets(tmp_path) == [".sum"]
    assert programs.result(tmp_path)["blame"]["kernel"] == "cpp_fused_sum_0"


BATCHED = """
import sys, torch
from gnaw import internals
from gnaw.internals import inductor, kernels
from torch._inductor.codegen import cpp

inductor.prepare()
inductor.prepare_for_queries()
kernels.Kernels().batched = True
builds = []
count = lambda run, command, cwd: builds.append(command.count(".main.cpp")) or run(command, cwd)
internals.wrap("torch._inductor.cpp_builder:run_compile_cmd", count)
fresh = float(sys.argv[1])  # so that no kernel is in the cache

def builds_for(function):
    x = torch.randn(4, 4)
    builds.clear()
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(function)(x), function(x))
    return sum(builds)

assert builds_for(lambda x: (((x + fresh).sin() @ x + fresh).cos() @ x + fresh).erf()) == 1
assert builds_for(lambda x: (x + fresh).sin()) == 0
cpp.CppOverrides.relu = cpp.CppVecOverrides.relu = staticmethod(lambda x: f"{x} +")
builds_for(lambda x: ((x - fresh).sin() @ x + fresh).relu())
"""


def test_kernels_are_built_together_and_reused_and_an_error_is_pytorchs_own(tmp_path):
    (tmp_path / "batched.py").write_text(BATCHED)
    done = subprocess.run(
        [sys.executable, "batched.py", str(time.time() % 1)], cwd=tmp_path, capture_output=True, text=True
    )
    assert "CppCompileError" in done.stderr, done.stderr
    assert "of_kernel_" not in done.stderr
