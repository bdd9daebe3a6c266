"""The text that queries run, against the same case run op by op."""

import contextlib
import sys
import types

import pytest
import torch
from gnaw import GnawError
from gnaw.case import Case, tensors
from gnaw.run import observe
from gnaw.run.harness import Harness

pytestmark = pytest.mark.filterwarnings("ignore")
X, OUT = {"node": "x0"}, {"node": "out"}


@pytest.fixture
def harness(tmp_path):
    def make(inputs, target="torch.clone", args=(X,), outputs=(OUT,), rules=(), **settings):
        values = tensors.save_inputs(inputs, str(tmp_path))
        graph = {
            "inputs": [{"name": f"x{index}", "value": value} for index, value in enumerate(values)],
            "ops": [{"name": "out", "target": target, "args": list(args)}],
            "outputs": list(outputs),
        }
        job_dir = types.SimpleNamespace(folder=str(tmp_path), during=lambda _: contextlib.nullcontext())
        return Harness(
            Case({"format": 1, "settings": settings, "graph": graph}, str(tmp_path)), job_dir, rules
        )

    return make


def bits(tensor):
    return tensor.dtype, tensor.shape, tensor.resolve_conj().contiguous().flatten().view(torch.uint8).tolist()


def expect_the_same(harness):
    wanted = observe.eagerly(harness.case, observe.load(harness.case), harness.job_dir.folder).values
    seen = harness.observe_eagerly().values
    assert {place: bits(seen[place]) for place in seen} == {place: bits(wanted[place]) for place in wanted}
    return seen


DTYPES = {
    dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype) and tensors.find_dtype(dtype)
}


@pytest.mark.parametrize("dtype", sorted(DTYPES, key=str), ids=str)
def test_inputs_of_each_dtype_keep_their_bits(harness, dtype):
    torch.manual_seed(0)
    for count, nonzero in (8, 8), (20, 2), (2000, 2000):
        raw = torch.randint(2 if dtype == torch.bool else 120, (count, dtype.itemsize), dtype=torch.uint8)
        raw[nonzero:] = 0
        raw[0] |= 0 if dtype == torch.bool else 128
        expect_the_same(harness([raw.view(dtype)], "torch.detach"))


def test_views_of_one_storage_in_other_dtypes(harness):
    raw = torch.tensor([255] * 8 + [1, 2], dtype=torch.uint8)
    for views in (
        [raw, raw[:8].view(torch.float32)],
        [raw[:8].view(torch.float32), raw[4:8].view(torch.int32)],
    ):
        expect_the_same(harness(views))


@pytest.mark.parametrize(
    "view", [lambda x: x[1:, ::2], lambda x: x.t(), lambda x: x[0].expand(2, 4), lambda x: (x * 1j).conj()]
)
def test_an_input_that_is_no_leaf(harness, view):
    x = view(torch.arange(12.0).view(3, 4).requires_grad_() * 2)
    seen = expect_the_same(harness([x], "torch.mul", [X, 3], grad=True, backward=True))
    assert seen[observe.Place("input", (0,))].stride() == x.stride()


@pytest.mark.parametrize(("target", "outputs"), [("torch.sort", [OUT]), ("torch.sin", [{"tuple": [OUT, X]}])])
def test_gradients_flow_from_outputs_within_tuples(harness, target, outputs):
    x = torch.tensor([2.0, 1.0], requires_grad=True)
    seen = expect_the_same(harness([x], target, outputs=outputs, grad=True, backward=True))
    assert seen[observe.Place("gradient", (0,))].all()


def test_a_module_of_the_users_may_be_called_model(harness, monkeypatch):
    module = types.ModuleType("model")
    module.Passes = type("Passes", (), {"none": staticmethod(lambda graph: None)})
    monkeypatch.setitem(sys.modules, "model", module)
    options = {"post_grad_custom_post_pass": {"object": "model.Passes.none"}}
    made = harness([torch.ones(2)], imports=["model"], options=options)
    expect_the_same(made)
    assert callable(made._build({}))
    expect_the_same(harness([torch.ones(2)], imports=["model"], backend="aoti"))


def test_a_part_of_torch_that_is_not_loaded_is_imported(harness):
    made = harness([torch.ones(2)], "torch.ao.ns.fx.utils.compute_sqnr", [X, X])
    assert made.parts["imports"] == "import torch.ao.ns.fx.utils\n"


def test_an_unknown_op_names_the_remedy(harness):
    with pytest.raises(GnawError, match="--import the module that defines it"):
        harness([torch.ones(2)], "torch.ops.absent.op.default").observe_eagerly()


def test_a_command_needs_none_of_the_compilers_config(harness):
    expect_the_same(
        harness([torch.ones(2)], rules={"test": "true"}, config={"torch._inductor.config.absent": 1})
    )
