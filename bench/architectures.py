"""Exports architectures of transformers, in tiny configs, with batch and length symbolic. Each is then run at
three other sizes, on XLA or on IREE, and compared with eager mode."""

import argparse
import concurrent.futures
import functools
import multiprocessing
import os
import warnings
from collections.abc import Callable
from typing import Any

import gnaw
import torch
import transformers
from measure import print_head, print_row

TEXT = """
albert bert biogpt bloom codegen cohere convbert deberta-v2 distilbert electra ernie esm falcon gemma
gemma2 gemma3_text glm gpt2 gpt_bigcode gpt_neox gptj granite granitemoe helium llama mistral mixtral
mobilebert modernbert mpnet mpt nemotron olmo olmo2 olmoe opt persimmon phi phi3 qwen2 qwen2_moe qwen3
qwen3_moe roberta roformer smollm3 stablelm starcoder2 xglm xlm-roberta
"""
TRANSLATING, SEEING, HEARING = (
    "bart marian mt5 pegasus t5",
    "beit convnext deit dinov2 resnet vit",
    "hubert wav2vec2",
)
ON_IREE = "bart bert distilbert gemma gpt2 llama mixtral resnet t5 vit wav2vec2"
EXAMPLE, SIZES = (2, 9), [(1, 7), (3, 12), (5, 17)]
# Each config takes those that it has.
TINY = {
    **dict.fromkeys(
        ["hidden_size", "d_model", "embedding_size", "word_embed_proj_dim", "pooler_hidden_size"], 32
    ),
    **dict.fromkeys(["intra_bottleneck_size", "true_hidden_size"], 32),
    **dict.fromkeys(
        ["intermediate_size", "hidden_dim", "ffn_dim", "d_ff", "encoder_ffn_dim", "decoder_ffn_dim"], 48
    ),
    **dict.fromkeys(["moe_intermediate_size", "shared_expert_intermediate_size"], 24),
    **dict.fromkeys(["num_hidden_layers", "encoder_layers", "decoder_layers", "num_decoder_layers"], 1),
    **dict.fromkeys(["num_attention_heads", "encoder_attention_heads", "decoder_attention_heads"], 4),
    **dict.fromkeys(["num_key_value_heads", "num_experts_per_tok", "num_conv_pos_embedding_groups"], 2),
    **dict.fromkeys(
        ["num_local_experts", "num_experts", "rotary_dim", "patch_size", "num_conv_pos_embeddings"], 4
    ),
    **dict.fromkeys(["head_dim", "d_kv"], 8),
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 1),
    **{"vocab_size": 60, "decoder_vocab_size": 60, "image_size": 32, "use_cache": False},
    **{"hidden_sizes": [16] * 4, "depths": [1, 1, 1, 1]},
    **{"conv_dim": [8, 8], "conv_stride": [5, 2], "conv_kernel": [10, 3]},
}


def build(name: str) -> torch.nn.Module:
    usual = transformers.AutoConfig.for_model(name)
    given = {
        key: size
        for key, size in TINY.items()
        if hasattr(usual, key) and not isinstance(getattr(type(usual), key, None), property)
    }
    torch.manual_seed(0)
    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **given)).eval()


def inputs_for(name: str, batch: int, length: int) -> dict[str, torch.Tensor]:
    if name in SEEING.split():
        return {"pixel_values": torch.randn(batch, 3, 32, 32)}
    if name in HEARING.split():
        return {"input_values": torch.randn(batch, 31 * length)}
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[0, -2:] = 0
    inputs = {"input_ids": torch.randint(3, 60, (batch, length)), "attention_mask": mask}
    return inputs | (
        {"decoder_input_ids": torch.randint(3, 60, (batch, length - 3))}
        if name in TRANSLATING.split()
        else {}
    )


def on_iree(program: Any) -> Callable[..., list[torch.Tensor]]:
    import iree.compiler
    import iree.runtime

    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-const-eval=false"]
    text = program.get_stablehlo_text()
    built = iree.compiler.compile_str(
        text, target_backends=["llvm-cpu"], input_type="stablehlo", extra_args=flags
    )
    module = iree.runtime.load_vm_flatbuffer(built, driver="local-sync")

    def run(**inputs: torch.Tensor) -> list[torch.Tensor]:
        results = module.main(*(x.numpy() for x in inputs.values()))
        return [torch.tensor(x.to_host()) for x in (results if isinstance(results, tuple) else [results])]

    return run


def outcome(name: str, iree: bool) -> str:
    step = "transformers cannot build it"
    try:
        model, example, other = build(name), inputs_for(name, *EXAMPLE), inputs_for(name, *SIZES[-1])
        model(**example)
        step = "torch.export fails"
        dynamic = {
            key: {
                axis: torch.export.Dim.DYNAMIC
                for axis, size in enumerate(x.shape)
                if size != other[key].size(axis)
            }
            for key, x in example.items()
        }
        exported = torch.export.export(model, (), example, dynamic_shapes=dynamic)
        step = "gnaw refuses it"
        program = gnaw.exported_program_to_stablehlo(exported, inline_weights=iree, for_iree=iree)
        step = "it is not compiled"
        run = on_iree(program) if iree else program
        for sizes in SIZES:
            step, inputs = f"it is not run at {sizes}", inputs_for(name, *sizes)
            actual, expected = (torch.utils._pytree.tree_leaves(each(**inputs)) for each in (run, model))
            step = f"it is WRONG at {sizes}"
            torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)
    except Exception as error:
        return f"{step}: {' '.join(str(error).split())[:400]}"
    return "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="types of model, as transformers calls them")
    parser.add_argument("--iree", action="store_true")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    names = (
        options.names or (ON_IREE if options.iree else " ".join([TEXT, TRANSLATING, SEEING, HEARING])).split()
    )
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    print_head("Architecture", "Outcome")
    n_right = 0
    with concurrent.futures.ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        for name, text in zip(
            names, pool.map(functools.partial(outcome, iree=options.iree), names), strict=True
        ):
            print_row([f"`{name}`", text])
            n_right += text == "right"
    print(f"\n{n_right} of {len(names)} are right.")


if __name__ == "__main__":
    main()
