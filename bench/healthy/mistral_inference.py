"""Scores texts longer than the sliding window of a one-layer Mistral."""

import torch
from _common import BACKEND, DECODER, seed, show, tokens
from transformers import MistralConfig, MistralForCausalLM

seed()
model = MistralForCausalLM(MistralConfig(**DECODER, sliding_window=4)).eval()
compiled = torch.compile(model, backend=BACKEND)
with torch.no_grad():
    for _ in range(2):
        show("logits", compiled(tokens(length=10), use_cache=False).logits)
