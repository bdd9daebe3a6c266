"""Trains a one-layer GPT-2, with its dropout on, by AdamW."""

import torch
from _common import BACKEND, seed, tokens, train
from transformers import GPT2Config, GPT2LMHeadModel

seed()
config = GPT2Config(
    n_layer=1, n_embd=16, n_head=2, vocab_size=64, n_positions=16, bos_token_id=0, eos_token_id=0
)
model = GPT2LMHeadModel(config).train()
compiled = torch.compile(model, backend=BACKEND)
text = tokens()
train(model, torch.optim.AdamW(model.parameters(), lr=0.01), lambda: compiled(text, labels=text).loss)
