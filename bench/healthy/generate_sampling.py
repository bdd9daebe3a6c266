"""Samples text from a compiled GPT-2."""

import torch
from _common import BACKEND, seed, show, tokens
from transformers import GPT2Config, GPT2LMHeadModel

seed()
config = GPT2Config(
    n_layer=1,
    n_embd=16,
    n_head=2,
    vocab_size=64,
    n_positions=16,
    bos_token_id=1,
    eos_token_id=None,
    pad_token_id=0,
)
model = GPT2LMHeadModel(config).eval()
model.forward = torch.compile(model.forward, backend=BACKEND)
show("text", model.generate(tokens(), max_new_tokens=6, do_sample=True, top_k=10, temperature=0.8))
show("next draw", torch.rand(2))
