"""gnaw diff on tensor files: it never calls different things the same, and names what it leaves out."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.testing._internal.two_tensor import TwoTensor

pytestmark = pytest.mark.filterwarnings("ignore")
ONES = torch.ones(2, 2)


def quantised(scale, zero=0, dtype=torch.qint8):
    """Its integers are all 3."""
    return torch.quantize_per_tensor(ONES * (3 - zero) * scale, scale, zero, dtype)


def by_channel(scale, axis=0):
    return torch.quantize_per_channel(ONES * scale, ONES[0] * scale, torch.zeros(2).long(), axis, torch.qint8)


def sparse(size):
    return torch.sparse_coo_tensor([[0], [1]], [1.0], size)


def with_attribute(value):
    tensor = torch.nn.Parameter(ONES)
    tensor.scale = value
    return tensor


def sharing(index):
    layers = [torch.nn.ReLU(), torch.nn.Tanh()]
    return [*layers, layers[index]]


DIFFERENT = {
    "qint8, scale 0.5, zero point 0 against qint8, scale 0.25": (quantised(0.5), quantised(0.25)),
    "zero point 0 against qint8, scale 0.5, zero point 1": (quantised(0.5), quantised(0.5, 1)),
    "against quint4x2": (quantised(1, 0, torch.quint8), quantised(1, 0, torch.quint4x2)),
    "against plain": (quantised(1), quantised(1).int_repr()),
    "In x.scales, 2 of 2 numbers differ": (by_channel(0.5), by_channel(0.25)),
    "on axis 1": (by_channel(0.5), by_channel(0.5, 1)),
    "sparse_coo[2, 2] against part of torch.sparse_coo[2, 3]": (sparse((2, 2)), sparse((2, 3))),
    "sparse_csr[2, 3]": (sparse((2, 2)).to_sparse_csr(), sparse((2, 3)).to_sparse_csr()),
    "sparse_csc[2, 2]": (ONES.to_sparse_csr(), ONES.to_sparse_csc()),
    "In x, 1 of 2 numbers differ": (np.array([1, 2]), np.array([1, 3])),
    "In x.b, 4 of 4": (TwoTensor(ONES, ONES), TwoTensor(ONES, 2 * ONES)),
    "In x.scale, the values differ: 0.5 against 0.25": (with_attribute(0.5), with_attribute(0.25)),
    "In x.1, the values differ: 2 against 3": ([1, 2], [1, 3]),
    "'adam' against 'sgd'": ("adam", "sgd"),
    "(101 bytes, hash": ("a" * 101, "a" * 100 + "b"),
    "In x.4.0, the values differ": (np.array(["a"], object), np.array(["b"], object)),
    "In x.0.__key__.1": ({(1, 2): 0}, {(1, 3): 0}),
    "ReLU against Tanh": (torch.nn.ReLU(), torch.nn.Tanh()),
    "the same object as 'x.1'": (sharing(0), sharing(1)),
    "float32[2] against a meta tensor of float32[3]": tuple(torch.ones(n, device="meta") for n in (2, 3)),
}


@pytest.mark.parametrize("said", DIFFERENT)
def test_a_difference_is_found(gnaw, tmp_path, said):
    for name, thing in zip("ab", DIFFERENT[said], strict=True):
        torch.save({"w": ONES, "x": thing}, tmp_path / name)
    assert said in gnaw("diff", "a", "b", status=1).stdout
    torch.save({"x": DIFFERENT[said][0], "w": ONES}, tmp_path / "same")
    assert gnaw("diff", "a", "same").stdout.startswith("No difference")


def test_what_is_left_out_is_named(gnaw, tmp_path):
    both = {"w": ONES, "meta": ONES.to("meta"), "set": {"a", "b"}, "raw": ONES.untyped_storage().clone()}
    torch.save(both | {"epoch": 3}, tmp_path / "a")
    torch.save(both, tmp_path / "b")
    assert gnaw("diff", "a", "b").stdout.splitlines() == [
        "No difference in what was compared. Tensors compared: 1.",
        "Not compared: meta (a meta tensor of float32[2, 2]).",
        "Not compared: set (a set).",
        "Not compared: raw (a storage without a tensor).",
        "Not compared: epoch (only in a).",
    ]
    assert "meta: not read: a meta tensor" in gnaw("show", "a").stdout


def test_formats_are_compared_with_one_another(gnaw, tmp_path):
    state = torch.nn.Linear(2, 3).state_dict()
    torch.save(state, tmp_path / "a.pt")
    safetensors.torch.save_file(state, tmp_path / "a.safetensors")
    np.savez(tmp_path / "a.npz", **state, words=np.array(["text"]))
    assert gnaw("diff", "a.pt", "a.safetensors").stdout == "No difference. Tensors compared: 2.\n"
    found = json.loads(gnaw("diff", "--json", "a.safetensors", "a.npz").stdout)
    assert (found["compared"], found["not_compared"]) == (2, ["words (not an array of numbers)"])
    np.savez_compressed(tmp_path / "a.npz", **state | {"bias": state["bias"] + 1})
    assert "In bias, 3 of 3" in gnaw("diff", "a.safetensors", "a.npz", status=1).stdout
