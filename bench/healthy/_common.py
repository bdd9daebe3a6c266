"""What the healthy programs share: the backend, seeds, small inputs and exact printing."""

import os
import random

import numpy as np
import torch
from torch import nn

BACKEND = os.environ.get("BACKEND", "inductor")

# Arguments for the config of a one-layer decoder of the Llama kind.
DECODER = {
    "vocab_size": 64,
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 32,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": None,
}


def seed():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)


def mlp():
    return nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 4))


def batch(size=6):
    """Inputs and targets for `mlp`."""
    return torch.randn(size, 8), torch.randn(size, 4)


def tokens(rows=2, length=6):
    return torch.randint(3, 64, (rows, length))


def show(name, tensor):
    """Prints a tensor in full if it is small, or else its ends and two sums that depend on every element."""
    flat = tensor.detach().flatten()
    title = f"{name} {tensor.dtype} {list(tensor.shape)}"
    if flat.numel() <= 32:
        print(title, flat.tolist())
        return
    flat = flat.double()
    weighted = (flat * torch.arange(1, flat.numel() + 1)).sum()
    print(title, flat[:2].tolist(), flat[-2:].tolist(), flat.abs().sum().item(), weighted.item())


def show_state(model):
    for name, tensor in model.state_dict().items():
        show(name, tensor)


def train(model, optimizer, compute_loss, steps=3):
    for step in range(steps):
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        optimizer.step()
        show(f"loss {step}", loss)
    show_state(model)
