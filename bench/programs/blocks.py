"""Transformer blocks on a GPU. One of them has a relu, which Inductor's Triton code gets wrong."""

import sys

import torch
import torch._inductor.config
from torch import nn

torch._inductor.config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"
layers, width = map(int, sys.argv[1:])
torch.manual_seed(0)
activations = ["relu" if layer == layers // 2 else "gelu" for layer in range(layers)]
blocks = [
    nn.TransformerEncoderLayer(width, 2, 2 * width, 0.0, name, batch_first=True) for name in activations
]
model = nn.Sequential(*blocks).cuda()
with torch.no_grad():
    print(torch.compile(model)(torch.randn(2, 8, width, device="cuda")).sum().item())
