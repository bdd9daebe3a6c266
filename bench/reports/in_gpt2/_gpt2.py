"""A tiny GPT-2 with room for other code in the middle, and the `--check` that the programs share."""

import sys

import torch
from torch import nn
from transformers import GPT2Config, GPT2Model

WIDTH, VOCABULARY = 32, 64


class Beside(nn.Module):
    """Runs a block's MLP and passes the result through an adapter."""

    def __init__(self, mlp, adapter):
        super().__init__()
        self.mlp, self.adapter = mlp, adapter
        self.extras = ()

    def forward(self, hidden):
        return self.adapter(self.mlp(hidden), *self.extras)


class Model(nn.Module):
    """Two layers. Arguments after the tokens go to the adapter, which sits in the first layer."""

    def __init__(self, adapter_class):
        super().__init__()
        config = GPT2Config(
            n_layer=2,
            n_embd=WIDTH,
            n_head=4,
            vocab_size=VOCABULARY,
            n_positions=64,
            use_cache=False,
            bos_token_id=0,
            eos_token_id=0,
        )
        self.gpt2 = GPT2Model(config)
        self.gpt2.h[0].mlp = Beside(self.gpt2.h[0].mlp, adapter_class())

    @property
    def adapter(self):
        return self.gpt2.h[0].mlp.adapter

    def forward(self, tokens, *extras):
        beside = self.gpt2.h[0].mlp
        beside.extras = extras
        hidden = self.gpt2(input_ids=tokens).last_hidden_state
        beside.extras = ()
        return hidden


def build(adapter_class):
    torch.manual_seed(0)
    return Model(adapter_class).eval()


def text(length=8, batch=2):
    return torch.randint(VOCABULARY, (batch, length), generator=torch.Generator().manual_seed(length))


def report(run, prepare):
    """Prints a summary of the tensors of `run(prepare)`, and with `--check` compares them with eager's."""
    expected = run(lambda model, *example: model) if "--check" in sys.argv else None
    results = run(prepare)
    for result in results:
        print([round(value, 3) for value in result.flatten()[-4:].tolist()])
    if expected is not None:
        same = len(results) == len(expected) and all(
            torch.allclose(a, e, rtol=1e-3, atol=1e-3) for a, e in zip(results, expected, strict=True)
        )
        print("ok" if same else "wrong-result")
