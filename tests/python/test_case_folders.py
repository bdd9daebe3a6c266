"""Case folders as they arrive from other people and other machines."""

import json

import pytest
import torch
from gnaw.case import tensors

COMMANDS = ["show"], ["check"], ["reduce"], ["export", "--to", "pt2", "-o", "out.pt2"]


def write_case(folder, **style):
    """Gives the file of its one tensor."""
    (folder / "tensors").mkdir(parents=True)
    data = tensors.put(torch.arange(4.0).untyped_storage(), str(folder / "tensors"))
    graph = {
        "inputs": [{"name": "weight", "value": {"dtype": "float32", "shape": [4], "data": data}}],
        "ops": [{"name": "y", "target": "torch.sin", "args": [{"node": "weight"}]}],
        "outputs": [{"node": "y"}],
    }
    text = json.dumps({"format": 1, "settings": {}, "graph": graph}, indent=1)
    (folder / "case.json").write_text(text, **style)
    return folder / "tensors" / data


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_missing_or_corrupt_tensor_is_named(gnaw, tmp_path, command):
    tensor = write_case(tmp_path / "case")
    for damaged in bytes(16), tensor.read_bytes()[:8], b"", None:
        tensor.unlink()
        if damaged is not None:
            tensor.write_bytes(damaged)
        message = gnaw(command[0], "case", *command[1:], status=2).stderr
        assert "input weight" in message and tensor.name in message
        assert ("No such file" if damaged is None else "is corrupt") in message
    assert [path.name for path in tmp_path.iterdir()] == ["case"]


def test_a_case_that_has_been_through_windows(gnaw, tmp_path):
    write_case(tmp_path / "case")
    write_case(tmp_path / "cas é (copy 2)", encoding="utf-8-sig", newline="\r\n")
    shown = gnaw("show", "case").stdout
    assert "torch.sin(weight)" in shown
    for path in "cas é (copy 2)/", "cas é (copy 2)/case.json":
        assert gnaw("show", path).stdout == shown
