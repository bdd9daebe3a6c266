"""Hand-written Triton kernels in a compiled function."""

import torch

KERNELS = """
import triton
import triton.language as tl

SHIFT = tl.constexpr(0.5)

@triton.jit
def shifted(value):
    return value + SHIFT

@triton.autotune([triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 128}, num_warps=2)], key=["count"])
@triton.jit
def run(source, target, count, FACTOR: tl.constexpr, BLOCK: tl.constexpr):
    # The repro has a function of this name too.
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + offsets, shifted(tl.load(source + offsets, offsets < count)) * FACTOR, offsets < count)

def model(x):
    y, count = torch.empty_like(x), x.numel()
    run[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](x.cos(), y, count, FACTOR=3)
    return torch.erf(y * 0.1).relu().sum(-1)

x = torch.randn(10, 20, device="cuda")
"""
CALL = "print(round(torch.compile(model, fullgraph=True, backend={})(x).sum().item(), 2))"


def test_a_healthy_kernel(project):
    said = project.assert_undisturbed(project.write(KERNELS, CALL.format("'inductor'")))
    assert "checked the first calls of 1 graph" in said


def test_a_kernel_that_the_bug_does_not_need_is_cut_away(project):
    bug = 'torch._inductor.config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"\n'
    project.gnaw("run", project.write(bug, KERNELS, CALL.format("'inductor'")))
    assert project.targets() == [".relu"]
    assert project.read("result.json")["input_bytes_after"] == 4
    assert "tl.program_id(0)" in project.gnaw("show", "gnaw-out/original").stdout


def test_a_kernel_that_the_bug_needs_is_in_the_repro_with_its_sizes(project):
    program = project.write(KERNELS, CALL.format("planted.wrong_beside_triton"))
    project.gnaw("run", program)
    (project.folder / program).unlink()
    assert project.targets() == [".run", "torch.erf"]
    assert "# The repro has a function of this name too." in project.read("repro.py")
    shapes = [node["value"]["shape"] for node in project.read("case/case.json")["graph"]["inputs"]]
    assert shapes and all(shape == [10, 20] for shape in shapes)
    assert "cannot run on the CPU" in project.read("result.json")["on_cpu"]["message"]


def test_tracing_a_kernel(project):
    traced = project.gnaw(
        "trace", "--blame", "-o", "trace", project.write(KERNELS, CALL.format("'inductor'"))
    )
    assert "wrong kernel is" not in traced.stdout
    saved = [torch.load(path, "cpu") for path in project.folder.glob("trace/*/after_launch_run*.pt")]
    assert any(torch.allclose((source + 0.5) * 3, target) for source in saved for target in saved)
