"""Whole models export once, and match eager PyTorch on XLA at sizes other than the example's."""

import gnaw
import pytest
import torch
import transformers as hf
from torch import nn
from torch.export import Dim

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
TEXT = SMALL | {"vocab_size": 50, "use_cache": False}
DECODER = TEXT | {"num_key_value_heads": 1, "head_dim": 8}


def tokens(batch, length):
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[0, max(length - 2, 1) :] = 0
    return {"input_ids": torch.randint(3, 50, (batch, length)), "attention_mask": mask}


def translation(batch, length):
    return tokens(batch, length) | {"decoder_input_ids": torch.randint(3, 50, (batch, length - 3))}


def wav2vec2():
    layers = {"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3)}
    positions = {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
    return hf.Wav2Vec2Model(hf.Wav2Vec2Config(**SMALL, **layers, **positions))


def whisper_encoder():
    sizes = {"d_model": 16, "num_mel_bins": 8, "max_source_positions": 10}
    layers = {"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 24}
    return hf.models.whisper.modeling_whisper.WhisperEncoder(hf.WhisperConfig(**sizes, **layers))


def convolutional():
    norm = nn.BatchNorm2d(4)
    norm.running_mean.normal_()
    head = nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 3)
    return nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), norm, nn.ReLU(inplace=True), nn.MaxPool2d(2), *head)


def images(batch, length):
    # The shape rule of an older torch makes an export of a pool hold only for sizes as even as the example's.
    height = length + 4 + (length % 2 if torch.__version__ < "2.13" else 0)
    return {"input": torch.randn(batch, 3, height, 2 * length)}


# A model, and its inputs for a batch size and a length.
MODELS = {
    "vit": (
        lambda: hf.ViTModel(hf.ViTConfig(**SMALL, image_size=16, patch_size=4)),
        lambda batch, _: {"pixel_values": torch.randn(batch, 3, 16, 16)},
    ),
    "gemma": (lambda: hf.GemmaForCausalLM(hf.GemmaConfig(**DECODER)), tokens),
    "wav2vec2": (wav2vec2, lambda batch, length: {"input_values": torch.randn(batch, 31 * length)}),
    "gpt2": (lambda: hf.GPT2LMHeadModel(hf.GPT2Config(**TEXT)), tokens),
    "bert": (lambda: hf.BertModel(hf.BertConfig(**TEXT)), tokens),
    "llama": (lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**DECODER)), tokens),
    "mixtral": (lambda: hf.MixtralForCausalLM(hf.MixtralConfig(**DECODER, num_local_experts=3)), tokens),
    "t5": (
        lambda: hf.T5Model(
            hf.T5Config(
                vocab_size=50, d_model=16, d_kv=8, d_ff=24, num_layers=1, num_heads=2, use_cache=False
            )
        ),
        translation,
    ),
    "whisper encoder": (whisper_encoder, lambda batch, _: {"input_features": torch.randn(batch, 8, 20)}),
    "convolutional": (convolutional, images),
}


def check(model, inputs_for):
    example, other = inputs_for(2, 8), inputs_for(3, 11)
    dynamic = {
        name: {axis: Dim.DYNAMIC for axis, size in enumerate(tensor.shape) if size != other[name].size(axis)}
        for name, tensor in example.items()
    }
    program = gnaw.exported_program_to_stablehlo(
        torch.export.export(model, (), example, dynamic_shapes=dynamic)
    )
    for inputs in (other, inputs_for(1, 6), *([tokens(1, 1)] if inputs_for is tokens else [])):
        with torch.no_grad():
            torch.testing.assert_close(program(**inputs), model(**inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_a_small_random_model(name):
    torch.manual_seed(0)
    build, inputs_for = MODELS[name]
    check(build().eval(), inputs_for)


def test_a_pretrained_model():
    try:
        model = hf.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    check(model.eval(), tokens)
