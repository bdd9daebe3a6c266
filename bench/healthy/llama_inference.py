"""Scores left-padded texts with a one-layer Llama, and reads the cache that it returns."""

import torch
from _common import BACKEND, DECODER, seed, show, tokens
from transformers import LlamaConfig, LlamaForCausalLM

seed()
model = torch.compile(LlamaForCausalLM(LlamaConfig(**DECODER)).eval(), backend=BACKEND)
mask = torch.tensor([[1, 1, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1]])
with torch.no_grad():
    for _ in range(2):
        output = model(tokens(), attention_mask=mask)
        show("logits", output.logits[:, -1])
        print("cached", int(output.past_key_values.get_seq_length()))
