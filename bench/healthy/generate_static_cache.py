"""Generates twice from a compiled Llama whose cache is updated in place."""

import torch
from _common import BACKEND, DECODER, seed, show, tokens
from transformers import LlamaConfig, LlamaForCausalLM

seed()
model = LlamaForCausalLM(LlamaConfig(**DECODER)).eval()
model.forward = torch.compile(model.forward, backend=BACKEND)
for _ in range(2):
    output = model.generate(
        tokens(),
        max_new_tokens=5,
        do_sample=False,
        cache_implementation="static",
        output_logits=True,
        return_dict_in_generate=True,
    )
    show("text", output.sequences)
    show("logits", torch.stack(output.logits))
