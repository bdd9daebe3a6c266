"""One export serves every size: each function is exported once, and run on XLA at other sizes."""

import math
import re

import gnaw
import pytest
import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from gnaw.export import lower, xla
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


def export(function, *specs, dims=None, **options):
    dims = dims or dict.fromkeys(EXAMPLE, Dim.DYNAMIC)
    dynamic = tuple(
        {axis: dims[word] for axis, word in enumerate(spec.removeprefix("i:").split()) if word in dims}
        if isinstance(spec, str)
        else None
        for spec in specs
    )
    examples = tuple(make(spec, EXAMPLE) for spec in specs)
    program = torch.export.export(Wrapped(function), examples, dynamic_shapes=(dynamic,))
    return gnaw.exported_program_to_stablehlo(program, **options)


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


def masked_attention(query, key):
    mask = torch.ones(query.size(2), key.size(2), dtype=torch.bool).tril(-1)  # its first row sees nothing
    return F.scaled_dot_product_attention(query, key, key.cos(), mask, scale=0.3, enable_gqa=True)


def antialiased(x):
    return [F.interpolate(x, (4, 17), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")]


def narrow_by_item(x, indices):
    start = indices[0, 0].item()
    torch._check(start >= 0)
    torch._check(start + 2 <= x.size(1))
    return x.narrow(1, start, 2), x.select(1, start)


def running(x):
    return torch._higher_order_ops.scan(lambda total, row: (total / 2 + row, total * row), torch.ones(3), x)


def systems(x, y):
    square = x @ x.mT / 8 + torch.eye(x.size(1))
    lower, turned = torch.linalg.cholesky(square), square.flip(1)
    solved = torch.linalg.solve_triangular(lower, y, upper=False), torch.cholesky_solve(y, lower)
    return *solved, torch.linalg.solve(turned, y), turned.inverse(), turned.det(), *turned.slogdet()


def through_int8(x):
    ops, rest = torch.ops.quantized_decomposed, (-128, 127, torch.int8)
    scales, zeros = torch.tensor([0.5, 0.01, 0.1]), torch.tensor([0, 3, -2])
    whole, each = (
        ops.quantize_per_tensor(x, 0.01, 5, *rest),
        ops.quantize_per_channel(x, scales, zeros, 1, *rest),
    )
    restored = (
        ops.dequantize_per_tensor(whole, 0.01, 5, *rest),
        ops.dequantize_per_channel(each, scales, zeros, 1, *rest),
    )
    return whole, each, *restored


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
    "max pool of padding alone": (lambda x: F.max_pool2d(x, 2, 1, 1, (1, 2), return_indices=True), "b n 1"),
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
    "topk of the least": (lambda x: x.topk(2, 1, largest=False), "b n 3"),
    "rms norm": (lambda x, w: (F.rms_norm(x, [6], w), F.rms_norm(x, x.shape[1:], eps=0.1)), "b n 6", "6"),
    "masked attention": (masked_attention, "b 4 n 3", "b 2 n 3"),
    "searchsorted": (lambda x, y: torch.searchsorted(x.sort().values, y, right=True), "b n", "b 5"),
    "histc": (lambda x: (x.histc(5, -1, 2), x.histc(3)), "b n"),
    "angle": (lambda x: (x.angle(), torch.complex(x, x.flip(1)).angle()), "b n"),
    "antialiasing": (antialiased, "b 2 n 12"),
    "upsampling by a decimal": (lambda x: F.interpolate(x, scale_factor=1.7), "b 2 n"),
    "fft of a symbolic length": (lambda x: torch.fft.irfft(torch.fft.rfft(x) * 2, x.size(1)), "b n"),
    "narrow by an item": (narrow_by_item, "b n", "i:b 2"),
    "scan": (running, "n 3"),
    "map": (lambda x, w: torch._higher_order_ops.map(lambda row, w: row.sin() @ w, x, w), "n 3", "3 2"),
    "linear systems": (systems, "b n n", "b n 2"),
    "factors": (lambda x: (*torch.linalg.qr(x), *torch.linalg.lu_factor(x)), "b 5 3"),
    "int8": (through_int8, "b 3"),
    "float8": (lambda x: [x.to(kind).float() for kind in (torch.float8_e4m3fn, torch.float8_e5m2)], "b n"),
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


@pytest.mark.parametrize(
    "name", ["view with -1", "index", "pad", "cumsum", "transposed conv", "average pool"]
)
def test_the_forms_for_iree_give_the_same(name):
    function, *specs = CASES[name]
    program, inputs = (
        export(function, *specs, for_iree=True),
        [make(spec, {"b": 3, "n": 13}) for spec in specs],
    )
    assert not re.search("dynamic_(reshape|gather|pad)|reduce_window", program.get_stablehlo_text())
    torch.testing.assert_close(program(*inputs), function(*inputs), rtol=1e-4, atol=1e-5)


def test_a_running_sum_over_many_blocks():
    x = torch.randint(9, (2, 100))
    assert torch.equal(export(lambda x: x.cumsum(1), "i:b n")(x), x.cumsum(1))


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


AT_SIZE_ONE = {
    "squeeze": lambda x: x.squeeze(0).sum(0),
    "squeeze all": lambda x: x.squeeze().sum(0),
    "a slice that is longer": lambda x: torch.ones(x[:2].size(0)).sum() + x[:2].mean(),
    "corners": lambda x: F.interpolate(x.T[None], x.size(0), mode="linear", align_corners=True),
    "the rest": lambda x: x[1:].sum(0) + x[1:].size(0),
    "a size that is left open": lambda x: x.view(x.size(0), -1) * (x.numel() // x.size(0)),
    "variance": lambda x: x.var(0, correction=0),
}


@pytest.mark.parametrize("name", AT_SIZE_ONE)
def test_sizes_0_and_1_are_right_or_refused(name):
    function = AT_SIZE_ONE[name]
    program = export(function, "b 3")
    torch.testing.assert_close(program(x := torch.randn(5, 3)), function(x))
    with pytest.raises(gnaw.GnawError, match=r"input0.size\(0\) is 0"):
        program(torch.zeros(0, 3))
    try:
        torch.testing.assert_close(program(x[:1]), function(x[:1]))
    except gnaw.GnawError as error:
        assert re.search(r"input0.size\(0\)|an axis is too short", str(error)) and name != "variance"


def test_a_declared_least_size_of_2_is_kept_to():
    program = export(lambda x: x + 1 if x.size(0) > 1 else x, "n", dims={"n": Dim("n", min=2)})
    with pytest.raises(gnaw.GnawError, match=r"input0.size\(0\) >= 2"):
        program(torch.zeros(1))
    assert export(lambda x: x + 1, "n", dims={"n": Dim("n")})(torch.zeros(1)).tolist() == [1]
