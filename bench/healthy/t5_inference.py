"""Scores pairs of texts with a one-layer T5."""

import torch
from _common import BACKEND, seed, show, tokens
from transformers import T5Config, T5ForConditionalGeneration

seed()
config = T5Config(
    vocab_size=64, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2, decoder_start_token_id=0
)
model = torch.compile(T5ForConditionalGeneration(config).eval(), backend=BACKEND)
with torch.no_grad():
    for _ in range(2):
        show("logits", model(input_ids=tokens(), decoder_input_ids=tokens(length=4)).logits)
