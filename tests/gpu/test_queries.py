"""Reductions on a machine with a GPU."""

import pytest
import torch

LAYERS = """
def layers(x):
    x = torch.tanh(x @ x.t() @ x) + 2
    y = torch.lgamma(x)
    x = torch.erf((x * 0.5).sin().softmax(-1))
    return (x + y).relu().sum(-1)
"""
WRONG_RELU = 'torch._inductor.config.{}.inject_relu_bug_TESTING_ONLY = "accuracy"\n'


def calling(backend, device="cuda"):
    return f'torch.compile(layers, backend=planted.{backend})(torch.randn(6, 40, device="{device}"))'


@pytest.mark.parametrize("for_gpus", [True, False])
def test_the_parent_never_initialises_cuda(project, for_gpus):
    source = f"""
    import gc, os
    from gnaw.internals import cuda, inductor
    from gnaw.worker.zygote import Zygote

    parent = Zygote()
    gc.freeze()  # as any fork before the warm-up does
    parent.warm_up("inductor", {for_gpus})
    if not {for_gpus}:
        inductor.build_headers()
    assert parent.guard.count and not torch.cuda.is_initialized() and not cuda.is_driver_initialised()
    if os.fork() == 0:
        parent.guard.lift()
        works = torch.ones(3, device="cuda").sum().item() == 3 and cuda.is_driver_initialised()
        os._exit(0 if works and (not {for_gpus} or torch.utils._triton.has_triton()) else 1)
    assert os.wait()[1] == 0
    """
    project.python(project.write(source))


def test_a_wrong_triton_kernel(project):
    call = 'torch.compile(layers)(torch.randn(6, 40, device="cuda"))'
    printed = project.gnaw("run", project.write(WRONG_RELU.format("triton"), LAYERS, call)).stdout
    result = project.read("result.json")
    assert project.targets() == [".relu"]
    assert result["blame"]["kernel"].startswith("triton_")
    assert result["on_cpu"] == {"fails": False}
    assert "It does not fail in this way on the CPU." in printed
    assert result["versions"]["cuda"] == torch.version.cuda
    for name, key in ("GPU", "gpu"), ("Driver", "driver"), ("CUDA", "cuda"), ("Triton", "triton"):
        assert f"\n{name}: {result['versions'][key]}\n" in project.read("issue.md")
    assert "--device cpu" in project.gnaw("check", "gnaw-out", status=2, CUDA_VISIBLE_DEVICES="").stderr


def test_a_bug_of_the_cpu_beside_a_gpu(project):
    call = "torch.compile(layers)(torch.randn(6, 40))"
    project.gnaw("run", project.write(WRONG_RELU.format("cpp"), LAYERS, call))
    assert project.targets() == [".relu"]
    assert "gpu" not in project.read("result.json")["versions"]
    assert project.gnaw("check", "--device", "CUDA", "gnaw-out").stdout == "ok\n"


@pytest.mark.usefixtures("two_gpus")
def test_the_second_gpu_and_queries_on_both(project):
    source = "torch.cuda.set_device(1)\n" + calling("notes_its_gpu", "cuda:1")
    printed = project.gnaw("run", "-j", 2, project.write(LAYERS, source)).stdout
    assert project.targets() == ["torch.erf"]
    assert project.read("original/case.json")["settings"]["device"] == "cuda:1"
    assert '"cuda:1"' in project.read("repro.py")
    assert len(set((project.folder / "gpus").read_text().split())) >= 2
    assert "It fails on the CPU too" not in printed  # that backend asks for its GPU's name
    assert "--device cuda:0" in project.gnaw("check", "gnaw-out", status=2, CUDA_VISIBLE_DEVICES="0").stderr
    project.gnaw("check", "--device", "cuda:0", "gnaw-out", status=1, CUDA_VISIBLE_DEVICES="0")


def test_a_device_side_assert_is_a_crash_of_its_graph(project):
    source = """
    def look_up(table, index):
        return table[torch.relu(index)].cos().sum(-1)

    torch.compile(look_up)(torch.randn(5, 4, device="cuda"), torch.arange(5, device="cuda"))
    """
    project.gnaw("run", project.write(WRONG_RELU.format("triton"), source))
    result = project.read("result.json")
    assert (result["failure"]["kind"], result["failure"]["signature"]) == ("crash", "GPU fault")
    assert project.targets() == ["torch.relu", "operator.getitem"]
    assert result["blame"]["unfinished"]


def test_an_index_that_is_out_of_range_in_eager_mode_too_is_no_bug(project):
    source = """
    look_up = torch.compile(lambda table, index: table[index + 1].cos())
    print(look_up(torch.randn(5, 4, device="cuda"), torch.arange(5, device="cuda")))
    """
    assert "fails without the compiler too" in project.gnaw("run", project.write(source), status=2).stderr


def test_a_fault_after_unchecked_calls_is_not_blamed_on_the_program(project):
    source = """
    compiled = torch.compile(lambda x: torch.erf(x + 1).sum(), backend=planted.faults_when_large)
    for step in range(6):
        total = compiled(torch.randn(7, device="cuda") + 2000 * (step == 5))
    print(total.item())
    """
    program = project.write(source)
    said = project.gnaw("run", program, status=3).stderr
    assert "cannot tell whose it was: --every-call" in said
    project.gnaw("run", "--every-call", program)
    assert project.read("result.json")["failure"]["kind"] == "crash"
    assert project.targets() == ["torch.erf"]


def test_a_fault_of_the_programs_own_is_not_blamed_on_the_next_graph(project):
    source = """
    compiled = torch.compile(lambda x: x.sin(), backend="aot_eager")
    x, index = torch.randn(5, device="cuda"), torch.tensor([9], device="cuda")
    compiled(x)
    x[index]
    print(compiled(x))
    """
    assert "the program fails by itself" in project.gnaw("run", project.write(source), status=2).stderr


def test_out_of_memory_is_never_the_bug(project):
    printed = project.gnaw("run", project.write(LAYERS, calling("out_of_memory_on_lgamma"))).stdout
    assert project.targets() == ["torch.erf"]
    assert project.read("result.json")["other_failures"] == []
    assert "It fails on the CPU too" in printed


def test_a_query_that_lacks_memory_beside_others_is_tried_alone(project):
    project.gnaw("run", "-j", 2, project.write(LAYERS, calling("needs_the_whole_gpu")))
    assert project.targets() == ["torch.erf"]
