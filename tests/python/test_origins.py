"""Dynamo's names for modules, as the paths that their users know."""

import pytest
import torch
from gnaw.case import origins
from torch import nn


def path_of(source):
    return origins.origin_of({"nn_module_stack": {"key": (source, nn.Linear)}})["modules"][0]["path"]


@pytest.mark.parametrize(
    ("source", "path"),
    [
        ("L['self']", ""),
        ("L['self']._modules['stem'][0]", "stem.0"),
        ("L['fn'].h.0.mlp", "h.0.mlp"),
        ("G['m'].__dict__['_modules']['base_model'].lora_A.my-adapter", "m.base_model.lora_A.my-adapter"),
        ("getattr(getattr(L['self'].layers, '0'), 'a(b)').fc", "layers.0.a(b).fc"),
        ("L['self']._orig_mod.layers[-1]", "layers.-1"),
        ("L['self'].if.in", "if.in"),
        ("list(L['self'].heads)[1].fc", "heads.1.fc"),
        ("dict.__getitem__(L['self'].heads, list(dict.keys(L['self'].heads))[2])", "heads.2"),
        ("L['self'].forward.__closure__[0].cell_contents.fc", "forward.fc"),
        ("L['ref']().fc", "ref.fc"),
        ("encoder.layers.0", "encoder.layers.0"),
    ],
)
def test_a_source_becomes_a_path(source, path):
    assert path_of(source) == path


class Wrapper(nn.Module):
    """Passes attributes on to the model, as PEFT's wrappers do."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def __getattr__(self, name):
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(self.model, name)

    def forward(self, x):
        return self.model(x)


def test_paths_in_a_wrapped_model_are_those_of_named_modules():
    model, paths = Wrapper(Wrapper(nn.Sequential(nn.Linear(2, 2), nn.ReLU()))), set()

    def backend(module, _):
        for node in module.graph.nodes:
            paths.update(entry["path"] for entry in origins.origin_of(node.meta).get("modules", []))
        return module

    torch.compile(model, backend=backend)(torch.ones(2))
    assert {"model.model.0", "model.model.1"} <= paths <= set(dict(model.named_modules()))
