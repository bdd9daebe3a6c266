"""The time that libgnaw takes to lower a large graph to StableHLO, beside the steps before and after it."""

import time
from collections.abc import Callable
from typing import Any

import torch
import transformers
from gnaw import native
from gnaw.case import retrace
from gnaw.export import decompose, lower, xla

LAYERS = 44
ROUNDS = 15


def timed(function: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = function(*args)
    return time.process_time() - start, result


def measure(program: torch.export.ExportedProgram, tokens: torch.Tensor, dynamic: bool) -> str:
    held = program.state_dict | program.constants
    weights = [held[spec.target] for spec in program.graph_signature.input_specs[:-1]]
    symbols = [{}] * len(weights) + [{0: "batch", 1: "length"} if dynamic else {}]
    run = retrace.Interpreter(program.graph_module).run
    tracing, traced = timed(decompose.trace, run, [*weights, tokens], symbols)
    case, _ = lower.describe(traced)
    with case.pointer() as pointer:
        lowering, text = sorted(
            timed(native.gnaw_hlo_lower, pointer, native.GnawHloOptions(True, True)) for _ in range(ROUNDS)
        )[ROUNDS // 2]
    serialising, _ = timed(xla.serialize, text)
    sizes = f"{'symbolic' if dynamic else 'static'} | {len(case.graph['ops']):,} | {len(text) / 1e6:.1f}"
    return f"| {sizes} | {lowering * 1e3:.0f} | {tracing / lowering:.0f}x | {serialising / lowering:.0f}x |"


def main() -> None:
    config = transformers.GPT2Config(n_layer=LAYERS, n_embd=16, n_head=2, vocab_size=50, use_cache=False)
    model, tokens = transformers.GPT2Model(config).eval(), torch.randint(50, (2, 8))
    axes = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, (tokens,), dynamic_shapes=(axes,))
    xla.serialize(lower.lower(torch.sin, [tokens]).text)  # loads both libraries
    print("| Sizes | Nodes | Text (MB) | Lowering in C (ms) | PyTorch decomposes | jaxlib serialises |")
    print("|---" * 6 + "|")
    for dynamic in (False, True):
        print(measure(program, tokens, dynamic))


if __name__ == "__main__":
    main()
