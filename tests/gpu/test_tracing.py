"""gnaw trace and blame on Triton launches, under torch.compile and in an AOTInductor package."""

import json

import pytest
import torch

MODEL = """
torch._inductor.config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"

class Model(torch.nn.Module):
    def forward(self, table, index):
        sums = table.sin().cumsum(-1)
        return sums[torch.relu(index)].sum(-1)

inputs = torch.randn(6, 40, device="cuda"), torch.arange(COUNT, device="cuda")
"""
CALLS = {
    "compile": """
    compiled = torch.compile(Model(), mode="reduce-overhead")
    for _ in range(3):
        print(compiled(*inputs).sum().item())
    """,
    "aoti": """
    package = torch._inductor.aoti_compile_and_package(torch.export.export(Model(), inputs))
    print(torch._inductor.aoti_load_package(package)(*inputs).sum().item())
    """,
}


def trace(project, *words):
    return json.loads(project.gnaw("trace", "--json", "-o", "trace", *words).stdout)


@pytest.mark.parametrize("way", CALLS)
def test_blame_names_the_triton_kernel(project, way):
    summary = trace(project, "--blame", project.write("COUNT = 5", MODEL, CALLS[way]))
    assert summary["blame"]["kernel"].startswith("triton_")
    assert "relu" in summary["blame"]["kernel"]
    assert summary["launches"] % (3 if way == "compile" else 1) == 0  # replays too
    first = {path.name: torch.load(path, "cpu") for path in project.folder.glob("trace/000000/after_*")}
    assert all(name.endswith("_cuda:0.pt") for name in first)
    tensors = first.values()
    assert any(torch.allclose(x.sin().cumsum(-1), y, atol=1e-4) for x in tensors for y in tensors)


@pytest.mark.parametrize("way", CALLS)
def test_the_kernel_that_faults_is_the_one_that_never_returned(project, way):
    summary = trace(project, "--names", project.write("COUNT = 6", MODEL, CALLS[way]))
    assert "relu" in summary["unfinished"]["kernel"]


def test_a_failed_copy_is_reported(project):
    source = """
    from gnaw.case import tensors

    def refuse(_):
        raise torch.OutOfMemoryError("no room for a packed copy")

    tensors.view = refuse
    torch.compile(lambda x: x.sin())(torch.randn(4, device="cuda"))
    """
    said = project.gnaw("trace", "-o", "trace", project.write(source)).stderr
    assert "the copy from cuda:0 failed: no room for a packed copy" in said
    assert "the copy from cuda:0 failed" in project.gnaw("show", "trace").stdout
