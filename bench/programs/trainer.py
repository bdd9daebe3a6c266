"""Trains a small Llama with Hugging Face's Trainer, on each rank of torchrun. Its relu is planted wrong."""

import torch
import transformers

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
torch.manual_seed(0)
config = transformers.LlamaConfig(
    vocab_size=256,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
    hidden_act="relu",
)
tokens = torch.randint(256, (64, 16))
arguments = transformers.TrainingArguments(
    "trainer-out",
    max_steps=4,
    per_device_train_batch_size=4,
    torch_compile=True,
    use_cpu=True,
    ddp_backend="gloo",
    save_strategy="no",
    report_to=[],
    disable_tqdm=True,
)
rows = [{"input_ids": row, "labels": row} for row in tokens]
transformers.Trainer(transformers.LlamaForCausalLM(config), arguments, train_dataset=rows).train()
