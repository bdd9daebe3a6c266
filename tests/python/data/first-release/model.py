import sys

import torch


def layers(x):
    x = torch.tanh(x @ x.t()) + 2
    y = torch.lgamma(x).cos().exp()
    x = torch.erf((x * 0.5).sin().softmax(-1))
    return (x + y).relu().sum(-1)


torch.manual_seed(int(sys.argv[1]))
torch.compile(layers, dynamic=len(sys.argv) > 2)(torch.randn(3, 5))
