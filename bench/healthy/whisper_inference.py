"""Scores transcripts of spectrograms with a one-layer Whisper."""

import torch
from _common import BACKEND, seed, show, tokens
from transformers import WhisperConfig, WhisperForConditionalGeneration

seed()
config = WhisperConfig(
    vocab_size=64,
    num_mel_bins=8,
    d_model=16,
    encoder_layers=1,
    decoder_layers=1,
    encoder_attention_heads=2,
    decoder_attention_heads=2,
    encoder_ffn_dim=32,
    decoder_ffn_dim=32,
    max_source_positions=8,
    max_target_positions=8,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=2,
    decoder_start_token_id=1,
    begin_suppress_tokens=None,
)
model = torch.compile(WhisperForConditionalGeneration(config).eval(), backend=BACKEND)
with torch.no_grad():
    for _ in range(2):
        show("logits", model(torch.randn(2, 8, 16), decoder_input_ids=tokens(length=4)).logits)
