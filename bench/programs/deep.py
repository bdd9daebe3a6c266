"""deep.py ACTIVATIONS MIB: a chain of large activations, with a wrong relu in its middle."""

import sys

import torch
import torch._inductor.config

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
activations, mib = map(int, sys.argv[1:])
torch.manual_seed(0)
weights = [torch.linalg.qr(torch.randn(16, 16)).Q.contiguous() for _ in range(activations // 2)]


def model(x: torch.Tensor) -> torch.Tensor:
    for layer, weight in enumerate(weights):
        x = x @ weight
        x = torch.relu(x) if layer == len(weights) // 2 else torch.sin(x)
    return x


with torch.no_grad():
    print(torch.compile(model)(torch.randn(mib << 14, 16)).sum())
