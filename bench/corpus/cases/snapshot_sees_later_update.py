"""A snapshot of an input receives the values of a later in-place update; only that input is wrong."""

import torch

KIND = "wrong-result"
DYNAMIC = False
BACKWARD = False
WIRED = False


def trigger(snapshot, state):
    snapshot[0:, :] = state[0:, :]
    state.mul_(3)
    return state


def inputs():
    g = torch.Generator().manual_seed(7)
    return torch.randn(5, 6, generator=g), torch.randn(5, 6, generator=g)
