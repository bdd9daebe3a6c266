"""The source that is written for a call gives what the call gave, with none of the program's modules."""

import collections
import dataclasses
import enum
import functools
import json
import logging
import math as maths
import types
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from gnaw.source import table
from gnaw.source.rehearsal import Call, Rehearsal
from gnaw.source.script import Script
from torch import nn

SCALE, TABLE, STEPS = 3, {"shift": torch.full((4,), 0.5)}, 0


class Mode(enum.Enum):
    SLOW, FAST = 1, 2


@dataclasses.dataclass(frozen=True)
class Config:
    mode: Mode
    sizes: list[int] = dataclasses.field(default_factory=list)


class Pair(NamedTuple):
    left: torch.Tensor
    right: int = 2


class Tagged(torch.Tensor):
    pass


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args):
        return 2 * function(*args)

    return wrapper


@doubled
@torch.no_grad()
def helper(x, scale=SCALE):
    return F.relu(x) * scale + maths.pi


class Base(nn.Module):
    gain = 2

    def forward(self, x):
        return x * self.gain


class Net(Base):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4, bias=False), nn.BatchNorm1d(4), nn.Linear(4, 4))
        self.layers[2].weight = self.layers[0].weight
        self.config, self.parents = Config(Mode.FAST, [1, 2]), [self]
        self.layers.register_forward_hook(lambda module, args, output: output + len(self.parents))
        self.register_buffer("it's", torch.ones(4))

    def forward(self, x):
        global STEPS
        STEPS += 1
        x = super().forward(self.layers(x)) + TABLE["shift"] + getattr(self, "it's")
        return helper(x) * self.config.mode.value + STEPS


def counter():
    count = 5

    def step(x):
        nonlocal count
        count += 1
        return x + count

    return step


def recursive():
    def power(x, n):
        return x * power(x, n - 1) if n else 1

    return power


def aliases(a, b):
    a.add_(1)
    return b * 1


HANDLER = logging.NullHandler()


def may_reset_handler(x):
    global HANDLER
    if x is None:
        HANDLER = None
    return x + 1


def write(tmp_path, calls, lifts_libraries=False):
    """Makes the calls, and gives the last one's result, the source, and what two runs of that return."""
    script = Script({}, False, lifts_libraries)
    for function, *args in calls:
        rehearsal = Rehearsal(Call(function, tuple(args), {}), str(tmp_path))
        assert rehearsal.eagerly().error is None
        script.add(rehearsal.call, rehearsal.watcher.codes, rehearsal.changed)
        output = function(*args)
    text = "\n".join(script.case(str(tmp_path), {})["source"]["lines"])

    def load(name, shape, dtype):
        return torch.frombuffer(bytearray((tmp_path / name).read_bytes()), dtype=dtype).view(shape).clone()

    names = {"torch": torch, "load": load, "__name__": "__main__"}
    exec(text, names)
    runs = [names["run"](lambda function: function) for _ in range(2)]
    return output, text, [run if text.endswith("return output") else run[0] for run in runs]


BASE = torch.arange(40.0).view(8, 5)
CALLS = {
    "module": (Net(), torch.randn(5, 4)),
    "closure": (counter(), torch.ones(2)),
    "recursion": (recursive(), torch.full((2,), 2.0), 3),
    "method": (Base().forward, torch.tensor([float("inf"), -0.0, 0.1])),
    "views": (aliases, BASE[1:], BASE[:, ::2]),
    "containers": (
        lambda d, p, q: d["a"][0] + d["b"] + p.left * p.right + q[0],
        collections.defaultdict(int, a=[torch.ones(2)]),
        Pair(torch.ones(2)),
        collections.deque([1]),
    ),
    "subclass": (
        lambda x: torch.tensor(isinstance(x, Tagged)) + x.sum().item(),
        torch.randn(20).as_subclass(Tagged),
    ),
    "numpy": (
        lambda a, n: torch.from_numpy(np.cumsum(a) * n.scale),
        np.arange(20.0),
        types.SimpleNamespace(scale=np.float32(2)),
    ),
    "a global without source": (may_reset_handler, torch.ones(2)),
    "partial": (functools.partial(helper), torch.ones(2, dtype=torch.bfloat16)),
    "jagged": (
        lambda x: x.sin().values(),
        torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(4, 3)], layout=torch.jagged),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_source_gives_the_same_result_each_time(tmp_path, name):
    output, text, runs = write(tmp_path, [CALLS[name]])
    assert "test_lifting" not in text
    for run in runs:
        torch.testing.assert_close(run, output, rtol=0, atol=0)


def test_what_changes_between_calls_is_changed_again(tmp_path, monkeypatch):
    def calls(model):
        yield model, torch.randn(3, 4)
        model.eval().config.sizes.append(3)
        model.layers[1] = nn.Tanh()
        monkeypatch.setattr(Base, "gain", 7)
        monkeypatch.setattr(Base.forward, "__code__", (lambda self, x: x - self.gain).__code__)
        monkeypatch.setitem(globals(), "helper", lambda x: x * 5)
        monkeypatch.setitem(TABLE, "shift", torch.zeros(4))
        yield model, torch.randn(2, 4)

    output, text, runs = write(tmp_path, calls(Net()))
    assert text.count("compile(model)") == 1
    for run in runs:
        torch.testing.assert_close(run, output, rtol=0, atol=0)


def test_code_is_lifted_out_of_a_library(tmp_path):
    config = transformers.GPT2Config(
        n_layer=1, n_embd=8, n_head=2, vocab_size=9, bos_token_id=0, eos_token_id=0
    )
    output, text, runs = write(
        tmp_path, [(transformers.GPT2Model(config).eval().h[0], torch.randn(1, 3, 8))], True
    )
    assert "import transformers" not in text and "class GPT2Attention(" in text
    torch.testing.assert_close(runs[0], output, rtol=0, atol=0)


def test_the_table_has_byte_positions_and_the_names_in_strings():
    described = table.describe("# a comment\r\ndef größe(x, y=2):\r\n  'Doc.'; return f'{x}é' + y\r\n")
    text = described["text"].encode()
    assert text.decode() == "def größe(x, y=2):\n    return f'{x}é' + y\n"
    named = [
        (name, text[start:end].decode()) for kind, _, _, start, end, name, _ in described["nodes"][2:] if name
    ]
    assert named == [("x", "x"), ("y", "y=2"), ("x", ""), ("y", "y")]


def test_the_table_that_the_c_tests_read_is_true():
    saved = json.loads((Path(__file__).parents[1] / "c/data/source.json").read_text("utf-8"))
    assert table.describe(saved["text"]) == saved
