"""Scores texts with a one-layer Mixtral that sends each token to two of four experts."""

import torch
from _common import BACKEND, DECODER, seed, show, tokens
from transformers import MixtralConfig, MixtralForCausalLM

seed()
config = MixtralConfig(
    **DECODER, num_local_experts=4, num_experts_per_tok=2, experts_implementation="batched_mm"
)
model = torch.compile(MixtralForCausalLM(config).eval(), backend=BACKEND)
with torch.no_grad():
    for _ in range(2):
        show("logits", model(tokens(), use_cache=False).logits)
