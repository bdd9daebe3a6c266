"""Generates a night's programs: real bugs of Inductor in varied surroundings, and healthy ones.

The bugs are those of the corpus. The surroundings share some ops with them, as real models do.
"""

import random
from pathlib import Path

# The lines that make `y` from `a` and `b`, and those that make `a` and `b`, with {n} and {m} for sizes.
BUGS = {
    "attention_softmax_axis": (
        "y = ((a @ b.transpose(-2, -1)) / {scale}).softmax(1) @ b.cos()",
        "a, b = torch.randn(2, 3, {n}, 8), torch.randn(2, 3, {m}, 8)",
    ),
    "avg_pool_ceil_gradient": (
        "y = F.avg_pool2d(a, 3, 2, ceil_mode=True)",
        "a, b = torch.randn(2, {n}, 2 * {m}, 2 * {m}, requires_grad=True), None",
    ),
    "row_update_then_mirror": (
        "a[b] = a[b].sin()\ny = a.sub_(a.flip(0))",
        "a, b = torch.randn({n} + 3, {m} + 6), torch.tensor([1, 4])",
    ),
    "snapshot_sees_later_update": (
        "a[0:, :] = b[0:, :]\ny = b.mul_({scale})",
        "a, b = torch.randn({n}, {m}), torch.randn({n}, {m})",
    ),
    "times_zero_hides_inf": (
        "y = a * 0 + b",
        "a, b = torch.randn({n}, {m}), torch.randn({m})\na[1, 2] = float('inf')",
    ),
    "constant_inf_int_sum": (
        "y = torch.zeros_like(a).log().sum(dtype=torch.int32) + a",
        "a, b = torch.randn({n}), None",
    ),
    "scattered_bias_softmax": (
        "bias, steps = torch.full(a.shape, -{scale}), torch.arange(len(a))\n"
        "bias[steps[None], steps[:, None]] = 1.0\ny = (a + bias).softmax(-1)",
        "a, b = torch.randn({n} + 9, {n} + 9), None",
    ),
    "empty_index_negative_stride": (
        "y = torch.gather(a.pow(0.3), 0, torch.empty_strided((0, 0), (-1, 0), dtype=torch.long))",
        "a, b = torch.randn({n}, {m}, dtype=torch.complex64), None",
    ),
}
HEALTHY = [
    ("y = (a @ b.transpose(-2, -1) / {scale}).softmax(-1) @ b", BUGS["attention_softmax_axis"][1]),
    ("y = F.avg_pool2d(a, 2)", BUGS["avg_pool_ceil_gradient"][1]),
    ("y = a * {scale} + b", BUGS["times_zero_hides_inf"][1]),
    ("y = (a.flip(0) + b).abs().log().sum(0)", BUGS["snapshot_sees_later_update"][1]),
]
STEPS = [
    "torch.tanh(x)",
    "F.gelu(x)",
    "x.relu() + 0.5",
    "x * {scale}",
    "x.softmax(-1)",
    "F.layer_norm(x, x.shape[-1:])",
    "x - x.mean(-1, keepdim=True)",
    "x @ weight",
    "x.sin()",
    "x / (x.abs().sum(-1, keepdim=True) + 1)",
    "x.flip(0)",
]
PROGRAM = """import torch
import torch.nn.functional as F


def model(x, weight, a, b):
{body}
    return x, y


torch.manual_seed({seed})
{inputs}
x, y = torch.compile(model)(torch.randn({rows}, {width}), torch.randn({width}, {width}), a, b)
if y.requires_grad:
    y.square().sum().backward()
"""


def write_program(path: Path, lines: str, inputs: str, rng: random.Random) -> None:
    sizes = {"n": rng.randint(3, 6), "m": rng.randint(4, 7), "scale": rng.choice([2.0, 3.0, 5.0])}
    steps = [f"x = {step}" for step in rng.choices(STEPS, k=rng.randint(3, 8))]
    steps.insert(rng.randint(0, len(steps)), lines)
    body = "\n".join(f"    {line}" for line in "\n".join(steps).format(**sizes).splitlines())
    shape = {"rows": rng.randint(2, 9), "width": rng.choice([8, 16, 24])}
    path.write_text(
        PROGRAM.format(body=body, inputs=inputs.format(**sizes), seed=rng.randrange(1000), **shape)
    )


def write_night(folder: Path, count: int, seed: int) -> dict[str, str | None]:
    """A fifth are healthy. Gives the bug of each file, whose name does not tell it."""
    rng, names = random.Random(seed), list(BUGS)
    bugs = [None if index < count // 5 else names[index % len(names)] for index in range(count)]
    rng.shuffle(bugs)
    folder.mkdir()
    for index, bug in enumerate(bugs):
        write_program(folder / f"{index:03}.py", *(BUGS[bug] if bug else rng.choice(HEALTHY)), rng)
    return {f"{index:03}.py": bug for index, bug in enumerate(bugs)}
