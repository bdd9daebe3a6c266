"""Runs three models under torch.compile and AOTInductor, and saves what they give in the working folder."""

import glob

import torch
from torch import nn
from transformers import GPT2Config, GPT2Model


class Gpt2(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"n_layer": 1, "n_embd": 16, "n_head": 2, "vocab_size": 32, "n_positions": 8}
        self.gpt2 = GPT2Model(GPT2Config(**sizes, use_cache=False, bos_token_id=0, eos_token_id=0))

    def forward(self, tokens):
        return self.gpt2(input_ids=tokens).last_hidden_state


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(8, 16), nn.Linear(16, 4)

    def forward(self, x):
        hidden = self.up(x).relu()
        return self.down(hidden).sin()


def note(name, tensors):
    results[name] = {"tensors": tensors, "launches": len(glob.glob("trace/0*"))}


torch.manual_seed(0)
convnet = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 2, 3))
models = {
    "mlp": (Mlp(), torch.arange(24.0).reshape(3, 8)),
    "convnet": (convnet, torch.randn(2, 3, 12, 12)),
    "gpt2": (Gpt2(), torch.randint(32, (2, 8))),
}
results = {}
with torch.no_grad():
    for name, (model, given) in models.items():
        note(f"compile {name}", [torch.compile(model.eval())(given)])
        program = torch.export.export(model, (given,))
        package = torch._inductor.aoti_compile_and_package(program, package_path=f"{name}.pt2")
        note(f"aoti {name}", [torch._inductor.aoti_load_package(package)(given)])
model, given = models["mlp"]
torch.compile(model)(given).sum().backward()
note("backward", [parameter.grad for parameter in model.parameters()])
torch.export.save(torch.export.export(model, (given,)), "exported.pt2")
torch.save(results, "results.pt")
