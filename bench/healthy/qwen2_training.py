"""Trains a one-layer Qwen2 that is compiled in place."""

import torch
from _common import BACKEND, DECODER, seed, tokens, train
from transformers import Qwen2Config, Qwen2ForCausalLM

seed()
model = Qwen2ForCausalLM(Qwen2Config(**DECODER, use_cache=False)).train()
model.compile(backend=BACKEND)
text = tokens()
train(model, torch.optim.AdamW(model.parameters(), lr=0.01), lambda: model(text, labels=text).loss)
