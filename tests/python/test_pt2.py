"""Programs that torch.export.save wrote, read without Python and then run."""

import copy
import ctypes
import dataclasses
import io
import json
import operator
import zipfile

import gnaw as package
import internal
import pytest
import torch
from gnaw.case import Case, to_fx
from torch import nn
from torch._higher_order_ops import while_loop
from torch.export import Dim


@pytest.fixture
def read(gnaw, tmp_path):
    def read(program):
        path = tmp_path / "model.pt2"
        torch.export.save(program, path)
        # This fills the store, which `show` has no need of.
        assert internal.call(
            "gnaw_pt2_parse", internal.call("gnaw_file_map", path, ctypes.c_uint64(2**40)), tmp_path
        )
        return Case(json.loads(gnaw("show", "--json", path).stdout)["case"], str(tmp_path))

    return read


def export(forward, *args, **options):
    return torch.export.export(
        type("Model", (nn.Module,), {"forward": staticmethod(forward)})(), args, **options
    )


def run(case, inputs=None):
    with torch.no_grad():
        return to_fx.module(case.graph)(*(inputs or case.inputs()))


def inputs_of(case):
    return {node["name"]: node["value"] for node in case.graph["inputs"]}


def targets(case):
    return [op["target"].removeprefix("torch.ops.aten.") for op in case.graph["ops"]]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3))
        self.stem.to(memory_format=torch.channels_last)
        self.head, self.tied = nn.Linear(3, 3), nn.Linear(3, 3)
        self.tied.weight = self.head.weight
        self.register_buffer("shift", torch.arange(6.0)[2:5], persistent=False)
        self.plain = torch.tensor([1, 2, 3], dtype=torch.bfloat16)

    def forward(self, x, *, scale, extra):
        with package.op_name("pooled"):
            x = self.stem(x).mean((2, 3))
        extra["seen"].add_(x.sum())
        return self.tied(self.head(x)) * scale + self.shift + self.plain, None, x.max(1).indices


@pytest.mark.parametrize("functional", [False, True])
def test_weights_constants_and_updates(read, functional):
    torch.manual_seed(0)
    net, x, seen = Net(), torch.randn(4, 2, 3, 3), torch.ones(2)
    program = torch.export.export(copy.deepcopy(net), (x,), {"scale": 1.5, "extra": {"seen": seen.clone()}})
    case = read(program.run_decompositions({}) if functional else program)
    values, inputs = inputs_of(case), case.inputs()
    torch.testing.assert_close(run(case, inputs), net(x, scale=1.5, extra={"seen": seen}))
    after = dict(zip(values, inputs, strict=True))
    torch.testing.assert_close(after["extra_seen"], seen)
    torch.testing.assert_close(after["b_stem_1_running_mean"], net.stem[1].running_mean)
    assert after["p_stem_0_weight"].stride() == net.stem[0].weight.stride()
    assert values["p_head_weight"]["storage"] == values["p_tied_weight"]["storage"]
    assert values["p_head_weight"]["parameter"] and "parameter" not in values["b_shift"]
    assert "scale" not in values


def test_origins(read, gnaw):
    with torch.fx.traceback.preserve_node_meta():
        program = torch.export.export(
            Net(), (torch.ones(4, 2, 3, 3),), {"scale": 2, "extra": {"seen": torch.ones(2)}}
        )
    case = read(program)
    origin = case.json["origins"][case.graph["ops"][0]["origin"]]
    assert [tuple(module.values()) for module in origin["modules"]] == [
        ("", "Net"),
        ("stem", "Sequential"),
        ("stem.0", "Conv2d"),
    ]
    frame = origin["stack"][0]
    assert (frame["file"], frame["function"], frame["code"]) == (
        __file__,
        "forward",
        "x = self.stem(x).mean((2, 3))",
    )
    assert origin["name"] == "pooled"
    assert f"# test_pt2.py:{frame['line']}, in stem.0\n" in gnaw("show", "model.pt2").stdout


def arguments(x, index):
    return (
        x.masked_fill(x > 0, -torch.inf).nan_to_num(torch.nan, 1e300 * 0) * (1 + 2j),
        torch.zeros_like(
            x, dtype=torch.int16, layout=torch.strided, device="cpu", memory_format=torch.contiguous_format
        ),
        x[:, index].clamp(None, 0.5),
        torch.cat(x.split(1)[::2]),
        nn.functional.gelu(x, approximate="tanh"),
        nn.functional.interpolate(x[None], scale_factor=2.0),
        torch.einsum("ij,kj->ik", x, x),
        7,
    )


def branches(x, index):
    inner = lambda y: torch.cond(y.mean() > 9, torch.sin, torch.cos, (y + x,))  # noqa: E731
    return torch.cond(x.sum() > -99, inner, torch.neg, (x,)), while_loop(
        lambda i, y: i < 3, lambda i, y: (i + 1, y * x), (index[1], x.exp())
    )[1]


def modes(x, index):
    with torch.no_grad():
        with torch.autocast("cpu"):
            low, same = x @ x.T, x
        high = x @ x.T
    return low, high, same + 1


def data_dependent(x, index):
    count = index[0].item()
    torch._check(count >= 0)
    return x[x > 0].sum(), x.new_ones(count)


@pytest.mark.parametrize("forward", [arguments, branches, modes, data_dependent])
def test_gives_what_the_model_gives(read, gnaw, forward):
    torch.manual_seed(0)
    inputs = torch.randn(4, 3).T, torch.tensor([2, 0])
    case = read(export(forward, *inputs))
    torch.testing.assert_close(run(case), forward(*inputs), equal_nan=True)
    source = {}
    exec(gnaw("show", "model.pt2").stdout, source)
    compiled = torch.compile(source["model"], backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(*inputs), forward(*inputs), equal_nan=True)


def test_only_the_outputs_that_are_used_get_an_op(read):
    case = read(export(lambda x: x.to(torch.float64).split(1)[2], torch.ones(4)))
    assert targets(case) == ["to.dtype", "split.Tensor", "operator.getitem"]


def test_symbolic_sizes(read):
    def forward(x, y, count):
        return torch.cat([x, x]).view(x.size(0) * 2, -1).sum() + y.sum() * count

    rows = Dim("rows")
    case = read(
        export(
            forward,
            torch.ones(3, 2),
            torch.ones(7),
            5,
            dynamic_shapes=({0: rows}, {0: 2 * rows + 1}, Dim.DYNAMIC),
        )
    )
    x, y, count = inputs_of(case).values()
    assert (x["shape"], x["sym"][1], y["shape"], y["sym"]) == ([3, 2], None, [7], [f"2*{x['sym'][0]} + 1"])
    assert count["scalar"] == 5 and count["sym"]
    larger = [torch.ones(4, 2), torch.ones(9), 6]
    assert run(case, larger) == (forward(*larger),)


def test_inputs_keep_their_layout_and_their_sharing(read):
    base = torch.arange(12.0)
    case = read(
        export(lambda a, b, c: a.sum() + b.sum() + c, base[2:8].view(2, 3).T, base[1::4], torch.ones(0))
    )
    a, b, c = case.inputs()
    assert (a.stride(), a.storage_offset(), b.tolist(), c.shape) == ((1, 3), 2, [1, 5, 9], (0,))
    assert a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


@pytest.fixture
def saved(tmp_path):
    torch.export.save(torch.export.export(nn.Linear(2, 2), (torch.ones(2),)), tmp_path / "model.pt2")
    return tmp_path / "model.pt2"


def rewrite(path, name, change):
    """Replaces an entry, or removes it if `change` gives None."""
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    entries[f"model/{name}"] = change(entries.get(f"model/{name}"))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry, content in entries.items():
            if content is not None:
                archive.writestr(entry, content)


def replacing(old, new):
    return operator.methodcaller("replace", old.encode(), new.encode())


MODEL = "models/model.json"
WEIGHTS = "data/weights/model_weights_config.json"


def pickled(*args):
    torch.save((args, {}), file := io.BytesIO())
    return file.getvalue()


DAMAGE = [
    (MODEL, lambda text: text[:99], "models/model.json: not valid JSON"),
    (MODEL, replacing('"major": 8', '"major": 9'), "its schema has version 9"),
    (MODEL, replacing('"nodes"', '"knots"'), "its program has no graph"),
    (MODEL, replacing("aten.linear.default", "aten.linear(); os"), "is not the name of a function"),
    (MODEL, replacing('"dtype": 7', '"dtype": 99'), "number 99 of the dtypes"),
    (
        MODEL,
        replacing('"arg": {"as_tensor": {"name": "p_bias', '"arg": {"as_tensor": {"name": "gone'),
        "gone is used before",
    ),
    (MODEL, lambda _: None, "not one from torch.export.save"),
    ("models/other.json", lambda _: b"{}", "it holds 2 programs"),
    ("data/weights/weight_0", lambda _: None, "weight weight: the zip lacks data/weights/weight_0"),
    ("data/weights/weight_0", lambda data: data[:4], "p_weight: its shape, strides and offset do not fit"),
    ("data/weights/weight_0", lambda _: b"", "weight weight: it has no data"),
    (WEIGHTS, replacing('"use_pickle": false', '"use_pickle": true'), "only plain strided tensors"),
    (WEIGHTS, lambda _: None, "older than torch 2.9"),
    (
        "data/sample_inputs/model.pt",
        lambda _: pickled(torch.ones(3)),
        "input: the file has no example of float32[2]",
    ),
]


def test_a_damaged_entry_is_named(gnaw, saved):
    whole = saved.read_bytes()
    for name, change, message in DAMAGE:
        saved.write_bytes(whole)
        rewrite(saved, name, change)
        assert message in gnaw("show", "model.pt2", status=2).stderr


def test_a_file_that_is_not_a_program(gnaw, saved, tmp_path):
    whole = saved.read_bytes()
    for content, message in [
        (whole[:-40], "truncated"),
        (b"", "it is empty"),
        (b"weights", "not a case folder, a .pt2"),
    ]:
        saved.write_bytes(content)
        assert message in gnaw("show", "model.pt2", status=2).stderr
    assert "cannot read gone.pt2: No such file" in gnaw("show", "gone.pt2", status=2).stderr
    assert "it has no case.json" in gnaw("show", ".", status=2).stderr
    saved.write_bytes(whole)
    rewrite(saved, MODEL, lambda _: None)
    rewrite(saved, "data/aotinductor/model/model.so", lambda _: b"")
    assert "AOTInductor compiled" in gnaw("show", "model.pt2", status=2).stderr


def test_a_pickle_in_it_is_not_run(gnaw, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    program = export(lambda x: x.sin(), torch.ones(2))
    program._example_inputs = ((torch.ones(2),), {"note": Touch()})
    torch.export.save(program, tmp_path / "model.pt2")
    assert "aten.sin" in gnaw("show", "model.pt2").stdout
    assert not (tmp_path / "ran").exists()


@dataclasses.dataclass
class Batch:
    first: torch.Tensor
    second: torch.Tensor


def test_keyword_inputs_are_matched_by_name(read):
    def forward(pair, *, a, b, table, left, right):
        return torch.cat(
            [pair[1], a, b, table["q"], table[7], left.first, left.second, right.first, right.second]
        )

    torch.export.register_dataclass(Batch, serialized_type_name="test.Batch")
    t = [torch.full((2,), float(i)) for i in range(9)]
    kwargs = {
        "a": t[1],
        "b": t[2],
        "table": {"q": t[3], 7: t[4]},
        "left": Batch(*t[5:7]),
        "right": Batch(*t[7:]),
    }
    program = export(forward, (None, t[0]), kwargs=kwargs)
    program._example_inputs = (
        ((None, t[0]),),
        dict(reversed((kwargs | {"table": {7: t[4], "q": t[3]}}).items())),
    )
    torch.testing.assert_close(run(read(program)), (torch.cat(t),))


def test_a_program_without_example_inputs_gets_seeded_ones(read, gnaw):
    program = export(lambda x, index: x[index] / index, torch.ones(3, 2).t(), torch.tensor([1, 0, 1]))
    program.example_inputs = None
    case = read(program)
    x, index = case.inputs()
    assert (x.stride(), x.unique().numel(), index.tolist()) == ((1, 2), 6, [1, 1, 1])
    assert torch.equal(x, case.inputs()[0])
    assert "saved without example inputs, so gnaw uses seeded" in gnaw("show", "model.pt2").stderr
