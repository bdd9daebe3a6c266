"""Reducing a planted fault in the pretrained GPT-2, beside one cold run of the program."""

import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from measure import fresh, print_head, print_row

GPT2 = Path(__file__).resolve().parent / "programs/gpt2.py"


def main() -> None:
    files = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*.json", "vocab.json"]
    snapshot_download("openai-community/gpt2", allow_patterns=[*files, "merges.txt"])
    with fresh() as place:
        alone = place.run(sys.executable, GPT2, weigh=True)
    with fresh() as place:
        run, result = place.gnaw(GPT2, weigh=True)
    if alone.status != 0 or run.status != 0:
        sys.exit(alone.output + run.output)
    print_head("Ops", "Inputs", "Queries", "Time", "Cold run", "Peak", "Peak of the program")
    row = [f"{result['ops_before']} → {result['ops_after']}"]
    row += [
        f"{result['input_bytes_before'] >> 20} MiB → {result['input_bytes_after']} bytes",
        result["queries"],
    ]
    row += [
        f"{run.seconds:.0f} s",
        f"{alone.seconds:.0f} s",
        f"{run.peak >> 20} MiB",
        f"{alone.peak >> 20} MiB",
    ]
    print_row(row)


if __name__ == "__main__":
    main()
