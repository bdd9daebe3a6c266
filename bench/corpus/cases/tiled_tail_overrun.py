"""A tiled reduction stores a whole vector in its tail block and corrupts the heap."""

import torch
import torch.nn.functional as F

KIND = "crash"
DYNAMIC = False
BACKWARD = False


def trigger(image):
    act = F.gelu(image)
    rows = F.pad(act, (0, 0, 0, 0, 0, 26), value=0.25)
    cols = F.pad(act.permute(3, 2, 1, 0), (0, 0, 0, 26), value=0.25)
    return rows @ cols


def inputs():
    g = torch.Generator().manual_seed(7)
    return (torch.randn(1, 8, 34, 34, generator=g).contiguous(memory_format=torch.channels_last),)
