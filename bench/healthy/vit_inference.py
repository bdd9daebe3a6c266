"""Classifies pictures with a one-layer ViT, in inference mode."""

import torch
from _common import BACKEND, seed, show
from transformers import ViTConfig, ViTForImageClassification

seed()
config = ViTConfig(
    hidden_size=16,
    num_hidden_layers=1,
    num_attention_heads=2,
    intermediate_size=32,
    image_size=16,
    patch_size=8,
    num_labels=3,
)
model = torch.compile(ViTForImageClassification(config).eval(), backend=BACKEND)
with torch.inference_mode():
    for _ in range(2):
        show("logits", model(torch.randn(2, 3, 16, 16)).logits)
