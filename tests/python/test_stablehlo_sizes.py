"""One export serves every size: each function is exported once, and run on XLA at other sizes."""

import math

import gnaw
import pytest
import torch
import torch.nn.functional as F
from gnaw.export import lower, xla
from gnaw.export.bundle import ExportWarning
from torch.export import Dim

aten = torch.ops.aten
EXAMPLE, OTHERS = {"b": 4, "n": 9}, [{"b": 3, "n": 14}, {"b": 1, "n": 7}]


class Wrapped(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def make(spec, sizes):
    """ "b 3" is a float tensor, "i:b 3" one of integers below 3, and anything else stands for itself."""
    if not isinstance(spec, str):
        return spec
    shape = [sizes.get(word) or int(word) for word in spec.removeprefix("i:").split()]
    return torch.randint(3, shape) if spec.startswith("i:") else torch.randn(shape)


def export(function, *specs, dims=None):
    dims = dims or dict.fromkeys(EXAMPLE, Dim.DYNAMIC)
    dynamic = tuple(
        {axis: dims[word] for axis, word in enumerate(spec.removeprefix("i:").split()) if word in dims}
        if isinstance(spec, str)
        else None
        for spec in specs
    )
    examples = tuple(make(spec, EXAMPLE) for spec in specs)
    program = torch.export.export(Wrapped(function), examples, dynamic_shapes=(dynamic,))
    return gnaw.exported_program_to_stablehlo(program)


def assigned(x, y):
    x = x.clone()
    x[:, 1:3] = y[:, :2]
    x[:, -1] += 1
    x[:, ::2] *= 2
    x[x < 0] = 7
    return x


def padded_to_stride(x):
    length = math.ceil(x.size(1) / 4) * 4
    return F.pad(x, (0, length - x.size(1))).view(x.size(0), -1, 4)


def bags(indices, weight):
    offsets = torch.tensor([0, 2, 2, 5])
    modes = [F.embedding_bag(indices, weight, offsets, mode=mode, padding_idx=1) for mode in ("mean", "max")]
    weights = {"mode": "sum", "per_sample_weights": indices + 0.5}
    return *modes, F.embedding_bag(indices, weight, offsets, **weights)


CASES = {
    "add": (torch.add, "b 5 n", "b 5 n"),
    "add a number": (torch.add, "b 5", 0.345),
    "add with broadcasting": (torch.add, "b 1 3", "n 1"),
    "sub": (torch.sub, "b 1 1 n", "b 1 1 n"),
    "sub from a number": (aten.sub.Tensor, 1.0, "b 1 n"),
    "rsub": (lambda x: 1 - x, "b n"),
    "mul": (torch.mul, "b 2", "b 2"),
    "mul by a number": (torch.mul, "b 2", 0.125),
    "div": (torch.div, "b 3", "b 3"),
    "div by a number": (torch.div, "b 3", 8.0),
    "div by a size": (lambda x: x / x.size(1) + x.size(0) ** -0.5, "b n"),
    "comparisons": (lambda x, y: ((x != 1).to(torch.int32), x < y, y >= 0.5), "i:b n", "b n"),
    "gelu": (F.gelu, "b 5"),
    "addmm": (torch.addmm, "5", "b 3", "3 5"),
    "bmm over a batch": (torch.bmm, "b 2 3", "b 3 5"),
    "bmm to a symbolic axis": (torch.bmm, "2 5 3", "2 3 n"),
    "bmm over a symbolic axis": (torch.bmm, "2 5 n", "2 n 3"),
    "cat along a static axis": (lambda x, y: torch.cat([x, y], 1), "b 1 3", "b 5 3"),
    "cat along symbolic axes": (lambda x, y: torch.cat([x, y, x]), "b 3", "n 3"),
    "conv1d": (lambda x, w: F.conv1d(x, w, stride=2), "b 1 n", "5 1 3"),
    "conv2d": (lambda x, w, bias: F.conv2d(x, w, bias, 2, 1, groups=2), "b 4 n n", "6 2 3 3", "6"),
    "transposed conv": (lambda x, w: F.conv_transpose1d(x, w, None, 3, 2, 1), "b 2 n", "2 3 2"),
    "view after conv": (lambda x, w: F.conv2d(x, w).view(x.size(0), 5, -1), "b 3 6 6", "5 3 2 2"),
    "max pool": (lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True), "b 2 n n"),
    "average pool": (lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), "b 2 n n"),
    "adaptive pool": (lambda x: F.adaptive_avg_pool2d(x, (3, 2)), "b 2 n n"),
    "upsampling": (lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"), "b 2 n 4"),
    "cumsum": (lambda x: (x.cumsum(1), x.cumsum(2)), "b 5 n"),
    "embedding": (F.embedding, "i:b n", "3 8"),
    "embedding bags": (bags, "i:n", "3 4"),
    "index": (lambda x, i: (x[:, i], x[i - 3]), "3 5", "i:n"),
    "gather and scatter": (lambda x, i: x.scatter_add(1, i, x.gather(1, i)), "b n", "i:b n"),
    "arange": (lambda x: x + torch.arange(2, 2 * x.size(1) + 2, 2), "b n"),
    "mean": (lambda x: (x.mean(-1, keepdim=True), x.mean(1), x.mean()), "b n 6"),
    "var": (lambda x: (x.var(-1, correction=0, keepdim=True), x.var(1)), "b n 6"),
    "softmax": (lambda x: (x.softmax(-1), x.softmax(1), x.log_softmax(1)), "b n 6"),
    "argmax and topk": (lambda x: (x.argmax(1), *x.topk(3)), "b n"),
    "layer norm": (lambda x, w, bias: F.layer_norm(x, [6], w, bias), "b n 6", "6", "6"),
    "layer norm over a symbolic axis": (lambda x: F.layer_norm(x, x.shape[1:]), "b n"),
    "group norm": (lambda x, w, bias: F.group_norm(x, 2, w, bias), "b 6 n", "6", "6"),
    "permute": (lambda x: (x.permute(0, 2, 1, 3), x.transpose(-2, -1)), "b 2 n 3"),
    "select": (lambda x: (x[:, 0], x[:, -1], x[..., x.size(1) // 8]), "b n 3"),
    "slice": (lambda x: (aten.slice(x, 0, 0, 2**63 - 1), x[..., :2], x[:, 1:-1:2], x[:, -3:]), "b n 3"),
    "slice by a size": (lambda x, table: x + table[: x.size(1)], "b n", "20"),
    "assignment": (assigned, "b n", "b n"),
    "split": (lambda x: x.split([1, 2, 3], -1), "b n 6"),
    "unsqueeze": (lambda x: (x.unsqueeze(1), x.unsqueeze(-1).squeeze(-1)), "b n"),
    "view by numel": (lambda x, y: x.view(8, y.numel(), 2), "1 8 n 2", "n"),
    "view of a product": (lambda x: x.view(x.size(0), x.size(1) * x.size(2), 3), "1 n 2 3"),
    "view with -1": (lambda x: (x.view(x.size(0) * x.size(1), -1), x.reshape(-1, 2)), "b n 6"),
    "expand": (lambda x, y: x.expand(y.size(0), -1, -1), "1 1 5", "b 3"),
    "expand beside a symbolic axis": (lambda x, y: x.expand(1, 8, y.size(0), 2), "1 1 n 2", "n"),
    "repeat, flip and roll": (lambda x: x.repeat(2, x.size(0)).flip(1).roll(2, 1), "b n"),
    "pad": (lambda x: (F.pad(x, (2, 1), "reflect"), padded_to_stride(x)), "b n"),
    "attention": (lambda q, k: F.scaled_dot_product_attention(q, k, k, is_causal=True), "b 2 n 4", "b 2 n 4"),
    "cond": (lambda x: torch.cond(x.sum() > 0, lambda x: x.cumsum(1), lambda x: x * x.size(1), (x,)), "b n"),
    "a size as a result": (lambda x: (x.size(1) * 2, None, {"x": x}), "b n"),
}


@pytest.mark.parametrize("name", CASES)
def test_one_export_serves_other_sizes(name):
    torch.manual_seed(0)
    function, *specs = CASES[name]
    program = export(function, *specs)
    assert "?" in program.get_stablehlo_text().partition("@main")[2].partition("->")[0]
    assert program.get_stablehlo_bytecode().startswith(b"ML\xefR")
    # The shape rule of an older torch makes an export of these hold only for an n as odd as the example's.
    only_odd = name in ("max pool", "average pool") and torch.__version__ < "2.13"
    for sizes in OTHERS[1:] if only_odd else OTHERS:
        inputs = [make(spec, sizes) for spec in specs]
        torch.testing.assert_close(program(*inputs), function(*inputs), rtol=1e-4, atol=1e-5)


def test_sizes_that_take_another_branch_are_refused():
    program = export(lambda x: x + 1 if x.size(0) % 3 == 0 else x - 1, "n")
    assert program(torch.zeros(6)).tolist() == [1] * 6
    with pytest.raises(gnaw.GnawError, match=r"does not hold for these sizes: .*input0.size\(0\), 3"):
        program(torch.zeros(7))


def test_sizes_out_of_range_are_refused():
    program = export(lambda x: x + 1, "n", dims={"n": Dim("n", min=5, max=10)})
    for size in (4, 11):
        with pytest.raises(gnaw.GnawError, match="does not hold for these sizes"):
            program(torch.zeros(size))


def test_sizes_that_a_chunk_does_not_fit_are_refused():
    function = lower.lower(lambda x: x.chunk(5), [torch.zeros(10)], [{0: "n"}])
    with pytest.raises(gnaw.GnawError, match=r"for these sizes: Eq\(.*input0.size\(0\).*, 5\)"):
        xla.Executable(function.text)([torch.zeros(6)])


def test_axes_of_one_symbol_must_agree():
    program = export(lambda x, y: (x + 1, y.sum() / y.size(0)), "n", "n", dims={"n": Dim("n")})
    with pytest.raises(gnaw.GnawError, match="must be as long as"):
        program(torch.zeros(3), torch.zeros(4))


def test_a_call_must_be_like_the_example():
    program = export(torch.add, "b 2", 0.5)
    for inputs, message in [
        ((torch.zeros(3, 3), 0.5), r"is a tensor<\?x2xf32>, so it cannot have the shape \[3, 3\]"),
        ((torch.zeros(3, 2), 1.5), "input 1 must be 0.5"),
        ((torch.zeros(3, 2).double(), 0.5), "input 0 must be a tensor of torch.float32"),
        ((torch.zeros(3, 2),), "not arranged as the example's"),
    ]:
        with pytest.raises(gnaw.GnawError, match=message):
            program(*inputs)


def test_updates_that_an_export_drops_are_reported():
    with pytest.warns(ExportWarning, match="updates buffers or inputs in place"):
        program = export(lambda x: x.add_(1) * 2, "n")
    assert program(torch.zeros(2)).tolist() == [2, 2]
