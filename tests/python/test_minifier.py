"""gnaw.minifier in the place of PyTorch's, which most tests run beside it."""

import gc
import inspect
import operator
import subprocess
import sys
import weakref
from pathlib import Path

import gnaw
import pytest
import torch
from torch import fx, nn
from torch._functorch.fx_minifier import minifier as peer
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten


def vectors(count):
    return [torch.rand(5) + 1 for _ in range(count)]


def targets(module):
    return [node.target for node in module.graph.nodes if node.op not in ("placeholder", "output")]


def having(*wanted):
    return lambda module, _: set(wanted) <= set(targets(module))


def makes_nan(module, inputs):
    return not any(given.isnan().any() for given in inputs) and module(*inputs)[0].isnan().any()


def minify(module, inputs, fails):
    """The result still fails, runs, and is no larger than the peer's."""
    small, given = gnaw.minifier(module, inputs, fails)
    assert fails(small, given)
    small(*given)
    assert len(small.graph.nodes) <= len(peer(module, inputs, fails)[0].graph.nodes)
    return small, given


def chain(length=30):
    def function(x):
        for step in range(length):
            x = x.erf() if step == length // 3 else x.sin()
        return (x,)

    inputs = vectors(1)
    return make_fx(function)(*inputs), inputs


def test_arguments_and_defaults_are_the_peers():
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, callable(each.default) or each.default) for each in parameters]

    assert described(gnaw.minifier) == described(peer)


def test_one_op_gets_the_values_that_it_had():
    a, b = inputs = vectors(2)
    traced = make_fx(lambda a, b: (a.exp() ** b.neg()).tanh() - a)(*inputs)
    small, given = minify(traced, inputs, having(aten.pow.Tensor_Tensor))
    assert targets(small) == [aten.pow.Tensor_Tensor]
    torch.testing.assert_close(given, [a.exp(), -b])


def test_op_that_makes_the_first_nan():
    inputs = vectors(1)
    traced = make_fx(lambda x: ((-x.exp() - 2).sqrt().sin() * 4,))(*inputs)
    small, given = minify(traced, inputs, makes_nan)
    assert (targets(small), len(given)) == ([aten.sqrt.default], 1)


def test_input_that_is_returned():
    def returns_an_input(module, _):
        return any(node.op == "placeholder" for node in module.graph.output_node().all_input_nodes)

    inputs = vectors(3)
    traced = make_fx(lambda p, q, r: (q.exp() - r, p, r.tanh()))(*inputs)
    small, given = minify(traced, inputs, returns_an_input)
    assert targets(small) == []
    torch.testing.assert_close(given, inputs[:1])


def test_op_behind_a_tuple():
    def function(x, y):
        low, high = torch.aminmax(x)
        return (y / high - low,)

    inputs = vectors(2)
    traced = make_fx(function)(*inputs)
    small, given = minify(traced, inputs, having(aten.sub.Tensor))
    assert (targets(small), len(given)) == ([aten.sub.Tensor], 2)
    assert targets(minify(traced, inputs, having(operator.getitem))[0]) == [
        aten.aminmax.default,
        operator.getitem,
    ]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.gate, self.scale = nn.Linear(5, 5), nn.Sigmoid(), nn.Parameter(torch.ones(5))

    def forward(self, x):
        return (-self.gate(self.linear(x)) * self.scale).log().view(x.size(0), 1) + 1


def test_module_with_submodules_methods_and_attributes():
    traced = fx.symbolic_trace(Net())
    small, given = minify(traced, vectors(1), makes_nan)
    assert (targets(small), len(given)) == (["log"], 1)
    assert given[0].requires_grad
    assert minify(traced, vectors(1), having("linear"))[0].linear is traced.linear
    assert targets(minify(traced, vectors(1), having("scale", "view"))[0]) == ["scale", "view"]


def test_updates_in_place_and_a_careless_predicate_change_no_values():
    def function(x):
        y = x * 2
        y[:2].add_(10)
        return (y.erf(), y.zero_())

    def fails(module, inputs):
        for given in inputs:
            given.fill_(-1)
        return aten.erf.default in targets(module)

    inputs = [torch.ones(3)]
    _, given = gnaw.minifier(make_fx(function)(*inputs), inputs, fails)
    assert (given[0].tolist(), inputs[0].tolist()) == ([12, 12, 2], [1, 1, 1])


def test_subgraphs_sparse_inputs_and_meta_stay():
    def function(x, sparse):
        x = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x.exp(),))
        return (x + sparse,)

    traced = make_fx(function)(*vectors(2))
    inputs = [*vectors(1), torch.ones(5).to_sparse()]
    small, given = gnaw.minifier(traced, inputs, having(torch.ops.higher_order.cond, aten.add.Tensor))
    assert aten.exp.default not in targets(small)
    assert all("val" in node.meta for node in small.graph.nodes if node.op == "call_function")
    torch.testing.assert_close(small(*given)[0], traced(*inputs)[0])


def test_every_candidate_runs():
    def fails(module, inputs):
        module(*inputs)
        return {aten.exp.default, aten.sum.default, aten.mm.default} <= set(targets(module))

    inputs = vectors(1)
    traced = make_fx(lambda x: (x.exp().view(5, 1).mm(x[None]).t().sum(),))(*inputs)
    assert len(targets(minify(traced, inputs, fails)[0])) == 3


def test_each_step_is_dumped_and_no_question_is_repeated(tmp_path):
    sizes, asked = [], []

    def fails(module, inputs):
        asked.append(module.code)
        assert list((tmp_path / "values").iterdir())
        return aten.erf.default in targets(module)

    def dump(module, inputs):
        sizes.append(len(targets(module)))

    options = {"save_dir": str(tmp_path / "values"), "offload_to_disk": True, "max_granularity": 4}
    gnaw.minifier(*chain(200), fails, dump, **options)
    assert (sizes[0], sizes[-1], sizes) == (200, 1, sorted(sizes, reverse=True))
    assert len(set(asked)) == len(asked) <= 12
    assert not list((tmp_path / "values").iterdir())


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_exception_of_the_predicate_comes_through(error):
    def fails(module, _):
        if len(targets(module)) < 30:
            raise error
        return True

    with pytest.raises(error):
        gnaw.minifier(*chain(), fails)


def test_refusals():
    for options in {}, {"skip_sanity": True}:
        with pytest.raises(RuntimeError, match="did not fail the tester"):
            gnaw.minifier(*chain(), having(aten.cos.default), **options)
    with pytest.raises(RuntimeError, match="not power of two"):
        gnaw.minifier(*chain(), having(), max_granularity=3)
    with pytest.raises(AssertionError, match="save_dir"):
        gnaw.minifier(*chain(), having(), offload_to_disk=True)
    with pytest.raises(gnaw.GnawError, match="takes 1 inputs, but 2"):
        gnaw.minifier(chain()[0], vectors(2), having())


def test_nothing_of_the_module_is_kept():
    traced = fx.symbolic_trace(Net())
    linear = weakref.ref(traced.linear)
    gnaw.minifier(traced, vectors(1), makes_nan)
    del traced
    gc.collect()
    assert linear() is None


def test_xla_hlo_debug_saves_stablehlo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XLA_HLO_DEBUG", "1")
    gnaw.minifier(*chain(), having(aten.sin.default))
    assert (tmp_path / "hlo_files/functions/forward.mlir").read_text().count("stablehlo.sine") == 1


def test_xla_hlo_debug_keeps_a_result_that_has_no_lowering(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XLA_HLO_DEBUG", "1")
    module = make_fx(lambda x: (torch.linalg.eigvalsh(x.sin()),))(torch.eye(2))
    small, _ = gnaw.minifier(module, [torch.eye(2)], having(aten._linalg_eigh.default))
    assert "eigh" in small.code and "aten.sin" not in small.code
    assert "not saved in hlo_files: gnaw has no StableHLO lowering" in capsys.readouterr().err


def test_memory_does_not_grow_with_a_chain_of_large_tensors():
    bench = Path(__file__).parents[2] / "bench/offload.py"
    done = subprocess.run([sys.executable, bench], capture_output=True, text=True, check=True)
    assert float(done.stdout.split("|")[-2]) <= 20
