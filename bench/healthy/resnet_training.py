"""Trains a one-block ResNet by SGD with momentum."""

import torch
from _common import BACKEND, seed, train
from transformers import ResNetConfig, ResNetForImageClassification

seed()
config = ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic", num_labels=3)
model = ResNetForImageClassification(config).train()
compiled = torch.compile(model, backend=BACKEND)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
labels = torch.tensor([0, 1, 2, 1])
train(model, optimizer, lambda: compiled(torch.randn(4, 3, 16, 16), labels=labels).loss)
