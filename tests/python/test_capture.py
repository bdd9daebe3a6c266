"""The ways in which programs use torch.compile."""

import programs
import pytest


def test_graph_after_a_break_and_a_recompile_keeps_its_symbolic_size(gnaw, tmp_path):
    source = """
    @torch.compile(backend=planted.wrong_when_symbolic)
    def step(x):
        x = x.cos()
        print("a graph break")
        return layers(x.view(x.size(0), -1))

    for batch in 4, 4, 7:
        step(torch.randn(batch, 5, 8))
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert "dynamic=True" in (tmp_path / "gnaw-out/repro.py").read_text()


def test_gradient_in_training_with_autocast_and_dropout(gnaw, tmp_path):
    source = """
    class Erf(torch.nn.Module):
        def forward(self, x):
            return torch.erf(x)

    class Net(torch.nn.Sequential):
        def forward(self, x):
            return super().forward(x)

    nn = torch.nn
    model = Net(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout(), Erf(), nn.Linear(8, 1))
    model.compile(backend=planted.wrong_gradient)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(torch.randn(16, 8)).square().mean()
    loss.backward()
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert programs.result(tmp_path)["failure"]["difference"]["what"] == "gradient"
    assert programs.result(tmp_path)["ops"][0]["module"] == "3"
    assert "autocast" not in programs.case(tmp_path)["settings"]


BODIES = {
    "cond": "torch.cond(x.sum() < 1e9, lambda y: layers(y), lambda y: y.sum(-1), (x,))",
    "checkpoint": "torch.utils.checkpoint.checkpoint(layers, x, use_reentrant=False)",
    "function": "Own.apply(x)",
}


@pytest.mark.parametrize(
    "body", ["cond", *(pytest.param(body, marks=pytest.mark.slow) for body in ("checkpoint", "function"))]
)
def test_culprit_in_a_subgraph(gnaw, tmp_path, body):
    source = f"""
    import torch.utils.checkpoint

    class Own(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return layers(x)

        @staticmethod
        def backward(ctx, gradient):
            return ctx.saved_tensors[0] * gradient[:, None]

    def model(x):
        x = x.cos()
        return {BODIES[body]} * 2

    torch.compile(model, backend=planted.wrong)(torch.randn(6, 40, requires_grad=True))
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.case(tmp_path, "original")["graph"]["subgraphs"]
    assert programs.targets(tmp_path) == ["torch.erf"]


@pytest.mark.slow
def test_culprit_in_flex_attention(gnaw, tmp_path):
    source = """
    from torch.nn.attention.flex_attention import flex_attention

    def model(x):
        return flex_attention(x.cos(), x, x, lambda score, b, h, q, k: score * torch.erf(score)) + 1

    torch.compile(model, backend=planted.compile_error)(torch.randn(1, 2, 8, 16))
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]


CUSTOM_OP = """
import torch

@torch.library.custom_op("mine::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2

twice.register_fake(torch.empty_like)
"""


@pytest.mark.slow
def test_custom_op_that_the_bug_needs_is_imported(gnaw, tmp_path):
    (tmp_path / "my_ops.py").write_text(CUSTOM_OP)
    source = """
    from my_ops import twice
    torch.compile(lambda x: layers(twice(x)), backend=planted.wrong_beside_custom_op)(torch.randn(6, 40))
    """
    gnaw("run", programs.write(tmp_path, source))
    assert sorted(programs.targets(tmp_path)) == ["torch.erf", "torch.ops.mine.twice.default"]


@pytest.mark.slow
def test_error_that_the_program_catches(gnaw, tmp_path):
    source = """
    try:
        torch.compile(layers, backend=planted.compile_error)(torch.randn(6, 40))
    except BaseException:
        pass
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]


@pytest.mark.slow
def test_late_step_needs_every_call(gnaw, tmp_path):
    source = """
    compiled = torch.compile(lambda x: torch.erf(x + 1).sum(), backend=planted.wrong_when_large)
    for step in range(510):
        x = torch.randn(5, 7)
        x[3, 2] += 2000 * (step == 500)
        compiled(x)
    """
    program = programs.write(tmp_path, source)
    assert "Nothing fails" in gnaw("run", program, status=1).stdout
    gnaw("run", "--every-call", program)
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert programs.result(tmp_path)["input_bytes_after"] == 4


@pytest.mark.slow
def test_aliased_inputs_and_far_culprits(gnaw, tmp_path):
    source = """
    def model(x, row):
        early = torch.lgamma(row.abs() + 1)
        for _ in range(30):
            x.mul_(0.99)
            row = row + x.sum(0).sin()
        return torch.erf(row * 0.01), early

    x = torch.randn(6, 40)
    torch.compile(model, backend=planted.wrong_after_lgamma)(x, x[2])
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.lgamma", "torch.erf"]


@pytest.mark.slow
def test_module_called_model_and_the_settings_of_the_process(gnaw, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/model.py").write_text(
        "import torch\n@torch.compiler.allow_in_graph\ndef empty_ish(x): return x + 5"
    )
    (tmp_path / "json.py").write_text("raise SystemExit('only the program may see this')")
    source = """
    import model
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.compile(lambda x: layers(model.empty_ish(x)), backend=planted.wrong_when_set_up)(torch.randn(6, 40))
    """
    gnaw("run", f"code/{programs.write(tmp_path / 'code', source)}")
    assert programs.targets(tmp_path) == ["model.empty_ish", "torch.erf"]
    settings = programs.case(tmp_path)["settings"]
    assert (settings["fp32_precision"], settings["deterministic"]) == ({"cuda.matmul": "tf32"}, "warn")
