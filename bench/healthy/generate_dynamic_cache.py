"""Generates greedily from a compiled Llama whose cache grows at every step."""

import torch
from _common import BACKEND, DECODER, seed, show, tokens
from transformers import LlamaConfig, LlamaForCausalLM

seed()
model = LlamaForCausalLM(LlamaConfig(**DECODER)).eval()
model.forward = torch.compile(model.forward, backend=BACKEND)
output = model.generate(
    tokens(), max_new_tokens=6, do_sample=False, output_logits=True, return_dict_in_generate=True
)
show("text", output.sequences)
show("logits", torch.stack(output.logits))
