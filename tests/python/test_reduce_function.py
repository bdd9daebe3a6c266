"""gnaw.reduce."""

import html

import gnaw
import planted
import pytest
import torch


class Broken(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)

    def forward(self, x, *, scale):
        x = self.linear(x).tanh()
        torch._dynamo.graph_break()
        return torch.erf(x * scale).sum()


@pytest.mark.slow
def test_gradient_in_the_second_graph_of_a_compiled_module(tmp_path, capsys):
    model, folder = torch.compile(Broken()), tmp_path / "out é"
    found = gnaw.reduce(
        model,
        (torch.randn(4, 8),),
        {"scale": 2},
        backend=planted.wrong_gradient,
        backward=True,
        output=folder,
    )
    assert found.failure["difference"]["what"] == "gradient"
    assert [op["target"] for op in found.result["ops"]] == ["torch.erf"]
    assert found.result["confirmed"] and found.repro == (folder / "repro.py").read_text()
    assert "torch.erf(" in repr(found) and "wrong-result" in repr(found)
    assert html.escape((folder / "report.html").read_text()) in found._repr_html_()
    assert "1 op left" in capsys.readouterr().err
    assert model.linear.weight.grad is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"args": torch.ones(2)}, r"such as \(x,\)"),
        ({"backend": lambda module, _: module}, "cannot find the backend <lambda>"),
        ({"model": lambda x: 1}, "finds no graph"),
        ({"flags": ["--jobs", "0"]}, "^-j takes a number"),
        ({"flags": "--max-time 5"}, "list of words"),
    ],
)
def test_bad_input(tmp_path, options, message):
    with pytest.raises(gnaw.GnawError, match=message):
        gnaw.reduce(**{"model": lambda x: x.erf(), "args": (torch.ones(2),), "output": tmp_path} | options)


@pytest.mark.slow
def test_gradients_are_checked_unasked(tmp_path):
    x = torch.randn(4, requires_grad=True)
    found = gnaw.reduce(lambda x: torch.erf(x.cos()), (x,), backend=planted.wrong_gradient, output=tmp_path)
    assert (found.failure["difference"]["what"], found.result["ops_after"]) == ("gradient", 1)


@pytest.mark.slow
def test_an_error_of_dynamo(tmp_path):
    def model(x):
        with torch._dynamo.error_on_graph_break(True):
            torch._dynamo.graph_break()
        return x.cos()

    found = gnaw.reduce(model, (torch.ones(2),), backend="eager", output=tmp_path)
    assert (found.failure["kind"], found.result["stage"]) == ("compile-error", "dynamo")
    assert "cos" not in found.repro
