"""Jobs of many steps: what is watched, what it costs in disk, and what gnaw says that it has checked."""

import itertools
import subprocess
import sys

import programs
import pytest
import torch
from gnaw import native
from gnaw.case import tensors

HEALTHY = """
import glob, os
from concurrent.futures import ThreadPoolExecutor
from torch.utils.checkpoint import checkpoint

def compile(function, **options):
    return torch.compile(function, backend="aot_eager", **options)

@torch.library.custom_op("mine::audit", mutates_args=())
def audit(x: torch.Tensor) -> torch.Tensor:
    with open("audit.log", "a") as file:
        print("called", file=file)
    return x.clone()

audit.register_fake(torch.empty_like)
audited = compile(lambda x: audit(x.sin()).cos())
print([round(audited(torch.randn(4)).sum().item(), 4) for _ in range(3)], len(open("audit.log").readlines()))
os.remove("audit.log")

def loss(x, weight):
    scaled = (x * weight).sqrt()
    return scaled.sum() + (x - 0.25).log().sum()

weight, step = torch.ones(4, requires_grad=True), compile(loss)
for number in range(1, 41):
    x = torch.rand(4) + 1
    x[0] = {21: 0.125}.get(number, x[0])
    weight.data[1] = number != 11
    step(x, weight).backward()

block = compile(lambda x: (x.sin() * x).tanh())
x = torch.randn(4, requires_grad=True)
for _ in range(2):
    checkpoint(block, checkpoint(block, x * 2, use_reentrant=False), use_reentrant=False).sum().backward()
print(x.grad)

served = compile(lambda x: x.exp().mean())
served(torch.rand(8))  # a compile rewinds the random numbers of other threads
with ThreadPoolExecutor(3) as pool:
    list(pool.map(lambda _: served(torch.rand(8)), range(200)))
print(torch.rand(1))

def counted(x, count):
    if x.sum() > 0:
        return x * count
    return x

torch._dynamo.config.recompile_limit = 6
storm = compile(counted, dynamic=False)
for count in range(8):
    storm(torch.rand(3 << 20), count)
kept = sum(map(os.path.getsize, glob.glob("gnaw-out/.gnaw-work/capture/*/tensors/*")))
print(kept < 50 << 20)
"""


def test_a_healthy_job_is_undisturbed_and_is_told_what_gnaw_saw(gnaw, tmp_path):
    program = programs.write(tmp_path, HEALTHY)
    plain = subprocess.run(
        [sys.executable, program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    done = gnaw("run", "-j1", program, status=1)
    assert done.stdout == plain.stdout + "Nothing fails.\n" and "] 3\n" in done.stdout

    def line_of(code):
        lines = (tmp_path / program).read_text().splitlines()
        return f"{tmp_path / program}:{next(n for n, line in enumerate(lines, 1) if code in line)}"

    coverage = programs.result(tmp_path)["coverage"]
    assert coverage["graphs_checked"] == coverage["graphs_seen"] > 10
    assert [(entry["what"], entry["where"]) for entry in coverage["skipped"] if entry["what"] != "call"] == [
        ("op", "mine::audit")
    ]
    assert [(e["call"], e["value"], e["in"], e["op"], e["where"]) for e in coverage["non_finite"]] == [
        (11, "infinity", "gradients", ".sqrt", line_of("scaled =")),
        (21, "NaN", "results", ".log", line_of("return scaled")),
    ]
    assert (
        "call 21 has a new NaN in its results. Eager mode gives it too, so it is the model's own"
        in done.stderr
    )
    assert f"there is a graph break at {line_of('if x.sum()')}" in done.stderr
    assert "hit the recompile limit, since this guard kept failing: count == " in done.stderr


def test_a_late_nan_that_the_compiler_hides_needs_no_option(gnaw, tmp_path):
    source = """
    compiled = torch.compile(lambda x, mask: torch.erf(x * 0) + mask.exp(), backend=planted.hides_nan)
    for number in range(1, 301):
        x = torch.randn(5, 7)
        x[3, 2] = torch.inf if number == 200 else 1
        compiled(x, torch.full((7,), -torch.inf))
    """
    done = gnaw("run", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert programs.result(tmp_path)["call"]["number"] == 200
    assert "of 200 whole calls" in done.stderr


def test_a_crash_in_a_call_that_got_a_quick_look(gnaw, tmp_path):
    source = """
    compiled = torch.compile(lambda x: torch.erf(x + 1).sum(), backend=planted.crash_when_large)
    for number in range(1, 8):
        compiled(torch.full((3,), 2000.0 * (number == 6)))
    """
    done = gnaw("run", "--every-call", programs.write(tmp_path, source))
    assert done.stderr.count("run once more") == 1
    assert programs.result(tmp_path)["failure"]["kind"] == "crash"
    assert programs.targets(tmp_path) == ["torch.erf"]


@pytest.mark.parametrize("option", [["--every-call"], ["--call", "301"]])
def test_a_gradient_that_is_wrong_in_one_late_call(gnaw, tmp_path, option):
    source = """
    from torch._dynamo.backends.common import aot_autograd

    def wrong_backward(module, _):
        return lambda *inputs: [part + (inputs[0].max() > 1000) for part in module(*inputs)]

    backend = aot_autograd(fw_compiler=lambda module, _: module, bw_compiler=wrong_backward)
    compiled = torch.compile(lambda x: x.sin(), backend=backend)
    for number in range(1, 310):
        compiled(torch.full((3,), 2000.0 * (number == 301), requires_grad=True)).sum().backward()
    """
    gnaw("run", "-j1", "--max-time", "0.01", *option, programs.write(tmp_path, source))
    result = programs.result(tmp_path)
    assert (result["call"]["number"], result["failure"]["difference"]["what"]) == (301, "gradient")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_each_kind_of_non_finite_number_is_found_at_each_place(dtype):
    kinds = {
        torch.nan: native.GNAW_NAN,
        torch.inf: native.GNAW_PLUS_INFINITY,
        -torch.inf: native.GNAW_MINUS_INFINITY,
    }
    for (number, kind), count in itertools.product(kinds.items(), (1, 7, 8, 1029)):
        for place in {0, count // 2, count - 1, count}:
            numbers = torch.full((count + 1,), -torch.finfo(dtype).max, dtype=dtype)
            numbers[place] = number
            found = native.gnaw_find_non_finite(numbers.data_ptr(), count, tensors.find_dtype(dtype))
            assert found == kind * (place < count)
