"""Exports of models that change from call to call: buffers, inputs and random numbers."""

import copy
import json

import gnaw
import pytest
import torch
import torch.nn.functional as F
from gnaw.stablehlo import StableHLOGraphModule
from torch import nn
from torch.export import Dim


class Remembers(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(3)
        self.register_buffer("cache", torch.zeros(4, 3))
        self.register_buffer("calls", torch.zeros(1, dtype=torch.long), persistent=False)

    def forward(self, x, total):
        before = self.cache.sum()
        self.cache.index_copy_(0, self.calls % 4, self.norm(x)[:1].detach())
        self.calls += 1
        total.add_(x.sum())
        return {"y": self.cache * self.norm.running_var + self.norm.running_mean, "before": before}


@pytest.mark.parametrize("functional", [False, True])
def test_state_is_carried_from_call_to_call(functional, tmp_path):
    model = Remembers()
    exported = torch.export.export(
        model, (torch.randn(5, 3), torch.zeros(())), dynamic_shapes=({0: Dim.DYNAMIC}, None)
    )
    program = gnaw.exported_program_to_stablehlo(
        exported.run_decompositions() if functional else exported, inline_weights=True
    )
    totals = torch.zeros(()), torch.zeros(())
    for size in range(2, 8):
        x = torch.randn(size, 3)
        expected = model(x, totals[0])
        torch.testing.assert_close(program(x, totals[1]), expected)
        torch.testing.assert_close(*totals)
        if size == 4:
            program.save(tmp_path)
            program = StableHLOGraphModule.load(tmp_path)
    assert program.state_dict()["norm.num_batches_tracked"] == 6 and "norm.weight" not in program.state_dict()
    updates = json.loads((tmp_path / "functions/forward.state").read_text())["updates"]
    assert [update["output"] for update in updates] == list(range(2, 8))
    assert {"cache", "calls", ""} < {update["location"]["name"] for update in updates}
    with pytest.raises(gnaw.GnawError, match="shares memory"):
        program(x, x[0, 0])


class Draws(nn.Module):
    def forward(self, x):
        weights = torch.tensor([1.0, 0.0, 3.0])
        return {
            "uniform": (torch.rand_like(x), 0.5, 1 / 12),
            "half": (torch.rand(x.shape, dtype=torch.bfloat16), 0.5, 1 / 12),
            "range": (torch.empty_like(x).uniform_(2, 8), 5, 3),
            "normal": (torch.randn(x.shape), 0, 1),
            "shifted": (torch.empty_like(x).normal_(3, 2), 3, 4),
            "integers": (torch.randint(-2, 3, x.shape), 0, 2),
            "coins": (torch.bernoulli(x / 4), 0.25, 3 / 16),
            "dropout": (F.dropout(x, 0.2), 1, 0.25),
            "order": (torch.randperm(x.size(0)) / x.size(0), 0.5, 1 / 12),
            "choices": (torch.multinomial(weights, x.size(0), replacement=True), 1.5, 0.75),
        }


def test_random_ops_have_their_distributions_and_follow_the_seed():
    exported = torch.export.export(Draws(), (torch.ones(9),), dynamic_shapes=({0: Dim.DYNAMIC},))
    program, x = gnaw.exported_program_to_stablehlo(exported, seed=5), torch.ones(20_000)
    first, second = program(x), program(x)
    for name, (drawn, mean, variance) in first.items():
        assert drawn.double().mean().item() == pytest.approx(mean, abs=0.03 * variance**0.5), name
        assert drawn.double().var().item() == pytest.approx(variance, rel=0.05), name
    rows = torch.stack([drawn.double() for call in (first, second) for drawn, _, _ in call.values()])
    assert (torch.corrcoef(rows) - torch.eye(len(rows))).abs().max() < 0.04
    assert first["half"][0].max() < 1 and first["order"][0].unique().numel() == len(x)
    program.state_dict()["gnaw.random_state"] = torch.tensor(5)
    torch.testing.assert_close(program(x), first, rtol=0, atol=0)


class Loss(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(7, 4), nn.LayerNorm(4), nn.GELU(), nn.Linear(4, 7))

    def forward(self, tokens):
        return F.cross_entropy(self.layers(tokens), tokens)


def test_a_joint_program_returns_its_gradients():
    from torch.export.experimental import _export_forward_backward

    model, tokens = Loss(), torch.tensor([1, 5, 5, 0])
    joint = _export_forward_backward(torch.export.export(copy.deepcopy(model), (tokens,)))
    loss = model(tokens)
    expected = loss.detach(), *torch.autograd.grad(loss, list(model.parameters()))
    torch.testing.assert_close(gnaw.exported_program_to_stablehlo(joint)(tokens), expected)
