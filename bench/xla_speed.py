"""XLA's time for gnaw's export of a function, over that for the same function written in JAX."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy
import torch
import torch.nn.functional as F
import transformers
from gnaw import mlir
from gnaw.export import lower
from measure import print_head, print_row

WIDTH, HEADS, LAYERS = 256, 4, 4
CONFIG = transformers.GPT2Config(n_embd=WIDTH, n_head=HEADS, n_layer=LAYERS, vocab_size=2000, use_cache=False)
GPT2 = transformers.GPT2Model(CONFIG).eval()
NAMES = [name for name, _ in GPT2.named_parameters()]


def norm(x: Any, weight: Any, bias: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * weight + bias


def attend(query: Any, key: Any, value: Any) -> Any:
    scores = query @ key.mT * query.shape[-1] ** -0.5
    return jax.nn.softmax(jnp.where(jnp.tri(query.shape[-2], dtype=bool), scores, -jnp.inf)) @ value


def gpt2_in_jax(tokens: Any, *weights: Any) -> Any:
    named = dict(zip(NAMES, weights, strict=True))

    def pair(name: str) -> tuple[Any, Any]:
        return named[f"{name}.weight"], named[f"{name}.bias"]

    def linear(x: Any, name: str) -> Any:
        return x @ pair(name)[0] + pair(name)[1]

    x = named["wte.weight"][tokens] + named["wpe.weight"][: tokens.shape[1]]
    for layer in (f"h.{number}" for number in range(LAYERS)):
        parts = jnp.split(linear(norm(x, *pair(f"{layer}.ln_1")), f"{layer}.attn.c_attn"), 3, -1)
        heads = attend(*(part.reshape(*tokens.shape, HEADS, -1).swapaxes(1, 2) for part in parts))
        x += linear(heads.swapaxes(1, 2).reshape(x.shape), f"{layer}.attn.c_proj")
        x += linear(
            jax.nn.gelu(linear(norm(x, *pair(f"{layer}.ln_2")), f"{layer}.mlp.c_fc")), f"{layer}.mlp.c_proj"
        )
    return norm(x, *pair("ln_f"))


def gpt2_in_torch(tokens: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
    return torch.func.functional_call(GPT2, dict(zip(NAMES, weights, strict=True)), (tokens,))[0]


def floats(*shapes: tuple[int, ...]) -> list[torch.Tensor]:
    return [torch.randn(shape) for shape in shapes]


# In torch, in JAX, and the inputs.
FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any], list[torch.Tensor]]] = {
    "linear": (F.linear, lambda x, w, b: x @ w.T + b, floats((8, 128, 512), (256, 512), (256,))),
    "linear on a transposed input": (
        lambda x, w, b: F.linear(x.mT, w, b),
        lambda x, w, b: x.mT @ w.T + b,
        floats((8, 512, 128), (256, 512), (256,)),
    ),
    "topk": (lambda x: x.topk(8)[0], lambda x: jax.lax.top_k(x, 8)[0], floats((64, 32000))),
    "cumsum": (lambda x: x.cumsum(1), lambda x: x.cumsum(1), floats((256, 4096))),
    "gelu": (F.gelu, lambda x: jax.nn.gelu(x, approximate=False), floats((1024, 1024))),
    "softmax": (lambda x: x.softmax(-1), jax.nn.softmax, floats((1024, 1024))),
    "layer norm": (
        lambda x, w, b: F.layer_norm(x, [1024], w, b),
        norm,
        floats((1024, 1024), (1024,), (1024,)),
    ),
    "attention": (
        lambda *given: F.scaled_dot_product_attention(*given, is_causal=True),
        attend,
        floats(*[(4, 4, 256, 64)] * 3),
    ),
    "convolution": (
        lambda x, w: F.conv2d(x, w, padding=1),
        lambda x, w: jax.lax.conv(x, w, (1, 1), "SAME"),
        floats((8, 32, 32, 32), (32, 32, 3, 3)),
    ),
    "max pool": (
        lambda x: F.max_pool2d(x, 2),
        lambda x: jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID"),
        floats((8, 32, 64, 64)),
    ),
    "GPT-2": (
        gpt2_in_torch,
        gpt2_in_jax,
        [torch.randint(2000, (2, 128), dtype=torch.int32), *(w.detach() for w in GPT2.parameters())],
    ),
}


def export(
    function: Callable[..., Any], inputs: list[torch.Tensor], symbolic: bool
) -> tuple[bytes, list[torch.Tensor]]:
    """With `symbolic`, so are the first two axes of the first input."""
    symbols = [{0: "a", 1: "b"} if symbolic and not position else {} for position in range(len(inputs))]
    lowered = lower.lower(function, inputs, symbols, lower.Options(composites=True))
    given = [*inputs, *lowered.constants]
    return mlir.refine(lowered.text, tuple(tuple(x.shape) for x in given)), given


def runner(module: str | bytes, inputs: list[torch.Tensor]) -> Callable[[], Any]:
    device = jax.devices("cpu")[0]
    executable = device.client.compile_and_load(module, [device])
    with jax.enable_x64():
        buffers = [jax.device_put(x.numpy(), device) for x in inputs]
    return lambda: (
        executable.execute_sharded(buffers).disassemble_into_single_device_arrays()[0][0].block_until_ready()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FUNCTIONS))
    print_head("Function", "JAX (ms)", "Static sizes", "Symbolic sizes")
    ratios = []
    for name in parser.parse_args().names:
        in_torch, in_jax, inputs = FUNCTIONS[name]
        runners = [runner(jax.jit(in_jax).lower(*(x.numpy() for x in inputs)).as_text(), inputs)]
        runners += [runner(*export(in_torch, inputs, symbolic)) for symbolic in (False, True)]
        for run in runners[1:]:
            numpy.testing.assert_allclose(
                numpy.from_dlpack(run()), numpy.from_dlpack(runners[0]()), rtol=1e-3, atol=1e-3
            )
        times: list[list[float]] = [[], [], []]
        for _ in range(30):
            for run, own in zip(runners, times, strict=True):
                started = time.perf_counter()
                run()
                own.append(time.perf_counter() - started)
        peer, *ours = map(min, times)
        ratios.append([seconds / peer for seconds in ours])
        print_row([name, f"{1000 * peer:.2f}", *(f"{ratio:.2f}" for ratio in ratios[-1])])
    print_row(
        [
            "Geometric mean",
            "",
            *(f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)),
        ]
    )


if __name__ == "__main__":
    main()
