"""Windows that overhang the edge get the wrong divisor in the gradient; the forward result is right."""

import torch
import torch.nn.functional as F

KIND = "wrong-result"
DYNAMIC = False
BACKWARD = True


def trigger(image):
    return F.avg_pool2d(image, 3, 2, ceil_mode=True)


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(2, 3, 8, 8, generator=g),)
