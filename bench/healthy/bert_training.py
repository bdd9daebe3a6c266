"""Trains a one-layer BERT to classify texts, by SGD."""

import torch
from _common import BACKEND, seed, tokens, train
from transformers import BertConfig, BertForSequenceClassification

seed()
config = BertConfig(
    vocab_size=64,
    hidden_size=16,
    num_hidden_layers=1,
    num_attention_heads=2,
    intermediate_size=32,
    max_position_embeddings=16,
)
model = BertForSequenceClassification(config).train()
compiled = torch.compile(model, backend=BACKEND)
labels = torch.tensor([0, 1])
train(model, torch.optim.SGD(model.parameters(), lr=0.1), lambda: compiled(tokens(), labels=labels).loss)
