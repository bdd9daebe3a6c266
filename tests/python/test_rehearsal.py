"""Running a call, undoing it, and telling two runs apart, all in this process."""

import collections
import dataclasses
import functools
import importlib
import logging
import random
import threading
import time

import numpy as np
import pytest
import torch
from gnaw import native
from gnaw.source.rehearsal import Backward, Call, Rehearsal
from gnaw.source.state import Irreversible

OWN_RULE = {"rtol": -1, "atol": -1}
COUNT = 0


@pytest.fixture
def rehearse(tmp_path):
    return lambda function, *args: Rehearsal(Call(function, args, {}), str(tmp_path))


@dataclasses.dataclass(slots=True)
class Tally:
    total: float = 0


class Busy(torch.nn.Module):
    made = 0

    def __init__(self):
        super().__init__()
        self.norm, self.log, self.tally = torch.nn.BatchNorm1d(3), collections.deque([1]), Tally()
        self.array, self.seen, self.last = np.zeros(3), {1}, torch.zeros(3)

    def forward(self, x):
        global COUNT
        COUNT, Busy.made, self.extra = COUNT + 1, Busy.made + 1, random.random() + np.random.rand()
        self.log.append(2)
        self.seen.add(2)
        self.array += 1
        self.tally.total += 1
        self.norm.weight.data.mul_(2)
        self.last.copy_(self.norm.bias)
        x.numpy()[0] = 7
        x.t_()
        print("hello")
        logging.getLogger("busy").error("hello")
        output = self.norm(x + torch.rand(3))
        output.sum().backward()
        return output


def test_a_rehearsal_leaves_no_trace(rehearse, capfd, caplog):
    model, x = Busy(), torch.arange(6.0).view(3, 2).clone()

    def state():
        tensors = [*model.state_dict().values(), x, model.last, torch.get_rng_state()]
        python = COUNT, Busy.made, list(model.log), set(model.seen), model.tally.total, sorted(vars(model))
        drawn = random.getstate(), np.random.get_state()[1].tolist(), model.array.tolist()
        return (
            [(t.tolist(), t._version, t.requires_grad) for t in tensors],
            python,
            drawn,
            model.norm.bias.grad,
        )

    before = state()
    seen = rehearse(model, x).eagerly()
    assert seen.error is None and seen.parts["len(self.log)"] == 2
    assert seen.parts["self.norm.bias.grad"].tolist() == [2, 2, 2]
    assert state() == before
    assert (capfd.readouterr().out, caplog.text) == ("", "")


def test_a_large_tensor_is_copied_only_if_it_is_written_to(rehearse, monkeypatch):
    monkeypatch.setattr(native, "GNAW_STATE_BYTES", 0)
    read, written = torch.ones(1 << 15), torch.ones(1 << 15)
    rehearsal = rehearse(lambda a, b: b[5:].data.add_(a[5:]), read, written)
    assert rehearsal.eagerly().parts["args[1]"].max() == 2 and written.max() == 1
    assert list(rehearsal.snapshot.uncopied) == [read.untyped_storage()._cdata]


def test_what_cannot_be_undone_is_not_done(rehearse, tmp_path):
    path, numbers, leaf = tmp_path / "log", iter([1, 2]), torch.ones(2, requires_grad=True)
    computed, view, gate = leaf * 2, torch.zeros(3)[1:], threading.Semaphore()
    for function, why in [
        (lambda: path.write_text("x"), "calls open"),
        (lambda: next(numbers), "an iterator"),
        (lambda: computed.mul_(2), "not a leaf"),
        (lambda: computed.detach_(), "detaches"),
        (lambda: view.add_(leaf), "updates a view"),
        (lambda: gate.acquire(), "threading.acquire"),
        (lambda: computed.sum().backward(), "an older graph"),
    ]:
        with pytest.raises(Irreversible, match=why):
            rehearse(function).eagerly()
    computed.sum().backward()
    assert (path.exists(), next(numbers), leaf.grad.tolist()) == (False, 1, [2, 2])


def find(rehearse, eager, other, *args, order=0):
    rehearsal, order = rehearse(eager, *args), Backward(order)
    judge, actual = (
        rehearsal.judge(rehearsal.eagerly(order), OWN_RULE, order),
        rehearsal.compiled(other, order),
    )
    found = judge.values(actual) or judge.aliasing(actual)
    return found and found["expression"]


@pytest.mark.parametrize(
    ("eager", "other", "expression"),
    [
        (lambda x, log: (x + 1, "a"), lambda x, log: (x + 1, "b"), "repr(output[1])"),
        (lambda x, log: [x], lambda x, log: (x,), "type(output).__name__"),
        (lambda x, log: {"a": 1.0}, lambda x, log: {"a": 1.5}, "output['a']"),
        (lambda x, log: log.append(1), lambda x, log: None, "len(args[1])"),
        (lambda x, log: log, lambda x, log: list(log), "output is args[1]"),
        (lambda x, log: x.add_(1) * 0, lambda x, log: x * 0, "args[0]"),
        (
            lambda x, log: x[1:],
            lambda x, log: x[1:].clone(),
            "args[0].untyped_storage().data_ptr() == output.untyped_storage().data_ptr()",
        ),
        (lambda x, log: x.numpy() * 2, lambda x, log: x.numpy() * 3, "torch.as_tensor(output)"),
        # Rounding, clocks and branches for the compiler are no differences.
        (lambda x, log: (x + 1e4).sqrt() ** 2 - 1e4, lambda x, log: x + 0, None),
        (lambda x, log: time.perf_counter_ns(), lambda x, log: 0, None),
        (lambda x, log: x + torch.compiler.is_compiling(), lambda x, log: x + 1, None),
        (lambda x, log: torch.empty(3), lambda x, log: torch.full((3,), 5.0), None),
    ],
)
def test_what_a_caller_can_see(rehearse, eager, other, expression):
    assert find(rehearse, eager, other, torch.tensor([0.3, 0.011, 0.7]), []) == expression


def test_gradients_of_both_orders_and_none_against_zeros(rehearse):
    x, y = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    square, line = lambda x, y: x * x, lambda x, y: x * x.detach() * 2 - x.detach()
    assert find(rehearse, square, line, x, y, order=1) is None
    assert find(rehearse, square, line, x, y, order=2) == "type(args[0].grad).__name__"
    assert find(rehearse, square, lambda x, y: x * x + 0 * y, x, y, order=1) == "type(args[1].grad).__name__"
    assert x.grad is None


def test_forward_mode_tangents(rehearse):
    with torch.autograd.forward_ad.dual_level():
        x = torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2))
        found = find(rehearse, lambda x: x * 2, lambda x: x + x.detach(), x)
    assert found == "torch.autograd.forward_ad.unpack_dual(output).tangent"


def test_state_that_is_reached_in_unusual_ways(rehearse, tmp_path, monkeypatch):
    (tmp_path / "logging_extras.py").write_text("class Meter:\n    n = 0\nlog, registry, level = [], {}, 0")
    (tmp_path / "late_plugin.py").write_text("import logging_extras\nlogging_extras.registry['a'] = 1")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("logging_extras")
    meter, local, sparse = module.Meter(), threading.local(), torch.eye(2).to_sparse()
    cached = functools.cache(lambda: {"n": 0})
    cached()

    def function(given, key):
        import late_plugin  # noqa: F401
        from logging_extras import log

        log.append(1)
        given.level, meter.n, local.n, cached()["n"], weights[key] = 1, 1, 1, 1, 2
        sparse.add_(sparse)

    weights = collections.OrderedDict(a=1, b=1)
    for key in weights:
        assert rehearse(function, module, key).eagerly().error is None
    assert (module.log, module.registry, module.level, meter.n, vars(local)) == ([], {"a": 1}, 0, 0, {})
    assert (cached(), list(weights.values()), sparse.to_dense().sum()) == ({"n": 0}, [1, 1], 2)


WEIGHTS = torch.tensor([2.0, 3.0])


def weigh(x):
    return (x * WEIGHTS).sum()


def test_a_global_tensor_that_is_first_reached_under_a_transform_is_saved(rehearse):
    seen = rehearse(lambda x: torch.func.vmap(torch.func.grad(weigh))(x), torch.ones(1, 2)).eagerly()
    assert seen.error is None
    assert [[2, 3]] in [part.tolist() for part in seen.parts.values() if torch.is_tensor(part)]
