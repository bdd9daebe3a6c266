"""Trains a one-layer BART to turn one text into another."""

import torch
from _common import BACKEND, seed, tokens, train
from transformers import BartConfig, BartForConditionalGeneration

seed()
config = BartConfig(
    vocab_size=64,
    d_model=16,
    encoder_layers=1,
    decoder_layers=1,
    encoder_attention_heads=2,
    decoder_attention_heads=2,
    encoder_ffn_dim=32,
    decoder_ffn_dim=32,
    max_position_embeddings=16,
    use_cache=False,
)
model = BartForConditionalGeneration(config).train()
compiled = torch.compile(model, backend=BACKEND)
source, target = tokens(), tokens(length=4)
train(model, torch.optim.SGD(model.parameters(), lr=0.1), lambda: compiled(source, labels=target).loss, 2)
