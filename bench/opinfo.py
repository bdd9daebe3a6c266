"""Runs PyTorch's OpInfo samples through the StableHLO export and XLA, and compares with eager PyTorch.

Exits with 1 if a sample gives a wrong value, or if XLA rejects what gnaw wrote.
"""

import argparse
import collections
import concurrent.futures
import functools
import gc
import itertools
import json
import multiprocessing
import os
import random
import re
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import opinfo_calls
import torch
from gnaw import GnawError
from gnaw.export import lower, xla
from opinfo_calls import Call
from torch.utils import _pytree as pytree

DTYPES = ("float32", "float64", "float16", "bfloat16", "int64", "int32", "uint8", "bool")
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 3e-2}
EAGER_MARGIN = 8  # times eager mode's own error, as in docs/judging.md
VERDICTS = ("right", "refused", "rejected", "wrong")
# The words of the checks that gnaw puts into a module.
ASSUMED = re.compile(r"input\d+\.size\(|cannot have the shape|an axis is too")
PLAIN_CODE = (
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
    " --xla_cpu_parallel_codegen_split_count=1 --xla_cpu_use_fusion_emitters=false"
)
OVERLOADS = opinfo_calls.core_overloads()


class Outcome(NamedTuple):
    name: str
    dtype: str
    dynamic: bool
    verdict: str
    detail: str


def grown(tensors: list[torch.Tensor], size: int) -> list[torch.Tensor]:
    """The tensors with one more slice on each axis of this size."""
    result = []
    for tensor in tensors:
        for axis in range(tensor.dim()):
            if tensor.size(axis) == size:
                tensor = torch.cat([tensor, tensor.narrow(axis, 0, 1).flip(-1)], axis)
        result.append(tensor)
    return result


def shrunk(tensors: list[torch.Tensor], size: int, to: int) -> list[torch.Tensor]:
    return [x[tuple(slice(to if length == size else None) for length in x.shape)].clone() for x in tensors]


def difference(actual: Any, expected: Any, inputs: list[torch.Tensor]) -> str:
    coarsest = max([TOLERANCES.get(tensor.dtype, 0) for tensor in inputs], default=0)
    actual, expected = pytree.tree_leaves(actual), pytree.tree_leaves(expected)
    if len(actual) != len(expected):
        return f"{len(actual)} results instead of {len(expected)}"
    for got, wanted in zip(actual, expected, strict=True):
        tolerance = scale = 0
        if torch.is_tensor(wanted) and (wanted.is_floating_point() or wanted.is_complex()):
            tolerance = max(coarsest, TOLERANCES[wanted.dtype.to_real()])
            scale = max(0.1, wanted.abs().nan_to_num(0, 0, 0).double().mean().item())
        try:
            torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
        except (AssertionError, TypeError) as error:
            return str(error)
    return ""


def defined_part(name: str, call: Call, inputs: list[torch.Tensor], result: Any) -> Any:
    """PyTorch leaves open what a new tensor holds, random numbers, and the order of equal elements."""
    if name.startswith(("empty", "new_empty", "resize")):
        return torch.zeros_like(result)
    if name in ("rand.default", "randn.default"):
        return result.isfinite() & ((result >= 0) & (result < 1) | (name == "randn.default")), result * 0
    if name == "randperm.default":
        return result.sort().values
    if name == "native_dropout.default" and call.args[2] is not False:
        kept = (inputs[0] * result[1] / max(1 - call.args[1], 1e-30)).to(result[0].dtype).double()
        is_scaled = torch.isclose(result[0].double(), kept, rtol=2 * TOLERANCES.get(result[0].dtype, 0))
        return is_scaled, result[0] * 0, result[1] & False
    if name.startswith("_embedding_bag") and inputs[0].dtype == torch.bfloat16 and not any(call.args[4:5]):
        return result[0], *result[
            2:
        ]  # PyTorch's kernel and its tracing differ on whether it gives offset2bag
    if name.startswith("topk"):
        return result[0], inputs[0].gather(call.args[2] if call.args[2:] else -1, result[1])
    if name == "sort.default":
        axis = call.args[1] if call.args[1:] else call.kwargs.get("dim", -1)
        return result[0], inputs[0].gather(axis, result[1]), result[1].sort(axis).values
    return result


def only_rounds_less(name: str, actual: Any, call: Call, inputs: list[torch.Tensor]) -> bool:
    """Some of eager mode's kernels round each step to 8 or 16 bits. The export rounds once."""
    if name.startswith("upsample_bilinear") and inputs[0].dtype == torch.uint8:
        exact = call.eagerly([inputs[0].float()])
        return actual.shape == exact.shape and bool((actual - exact).abs().max() < 1)
    narrow = {x.dtype for x in inputs} & {torch.float16, torch.bfloat16}
    if len(narrow) != 1:
        return False
    exact = call.eagerly([x.float() if x.dtype in narrow else x for x in inputs])
    rounded = pytree.tree_map_only(
        torch.Tensor, lambda x: x.to(*narrow) if x.is_floating_point() else x, exact
    )
    return not difference(actual, rounded, inputs)


def only_cancels(actual: Any, expected: Any, call: Call, inputs: list[torch.Tensor]) -> bool:
    """Where terms cancel in float32, eager mode is itself far from its result in float64."""
    if {x.dtype for x in inputs if x.is_floating_point()} != {torch.float32}:
        return False
    exact = call.eagerly([x.double() if x.is_floating_point() else x for x in inputs])
    return all(
        not difference(got, wanted, inputs)
        or (
            (got.dtype, got.shape) == (torch.float32, wanted.shape)
            and (got - true).abs().max() <= EAGER_MARGIN * (wanted - true).abs().max() < torch.inf
        )
        for got, wanted, true in zip(*map(pytree.tree_leaves, (actual, expected, exact)), strict=True)
    )


@functools.lru_cache(maxsize=2)
def export(call: Call, dynamic: bool) -> tuple[lower.Function, xla.Executable]:
    tensors = call.tensors
    symbols = [{axis: f"n{size}" for axis, size in enumerate(tensor.shape) if size > 1} for tensor in tensors]
    lowered = lower.lower(
        call, tensors, symbols if dynamic else None, lower.Options(composites=True, may_draw=True)
    )
    return lowered, xla.Executable(lowered.text)


def check(name: str, call: Call, dynamic: bool, seed: int) -> tuple[str, str]:
    tensors = call.tensors
    sizes = sorted({size for tensor in tensors for size in tensor.shape if size > 1})
    if name.startswith("_embedding_bag"):
        # Offsets have to rise, and with include_last_offset to end at the number of indices.
        tied = tensors[1 if call.args[7:8] == (True,) else 2 : 3]
        sizes = [size for size in sizes if size not in map(len, tied)]
    rng = random.Random(f"{seed} {call}")
    try:
        lowered, executable = export(call, dynamic)
    except GnawError as error:
        return "refused", str(error)
    size = rng.choice(sizes) if dynamic and sizes else None
    others = [grown(tensors, size), shrunk(tensors, size, 1), shrunk(tensors, size, 0)] if size else []
    # Eager mode does not check these indices, and would write outside a smaller tensor.
    for inputs in tensors, *others[: 1 if "indices_backward" in name else None]:
        try:
            given = [*inputs, *lowered.constants, *[torch.tensor(seed)] * lowered.draws]
            actual = lowered.unflatten(executable(given))
        except Exception as error:
            if inputs is not tensors and isinstance(error, GnawError) and ASSUMED.search(str(error)):
                continue  # Tracing assumed other sizes, and the export says so.
            actual = error
        try:
            expected = call.eagerly(inputs)
        except Exception:
            continue  # The other arguments do not fit the new sizes.
        if isinstance(actual, Exception):
            return "rejected", f"{actual} at {[list(x.shape) for x in inputs]}"
        actual, expected = (defined_part(name, call, inputs, result) for result in (actual, expected))
        detail = difference(actual, expected, inputs)
        if detail and not (
            only_rounds_less(name, actual, call, inputs) or only_cancels(actual, expected, call, inputs)
        ):
            return "wrong", f"{detail} at {[list(x.shape) for x in inputs]}"
    return "right", ""


def sweep(options: argparse.Namespace, name: str) -> list[Outcome]:
    outcomes = []
    rng = random.Random(f"{options.seed} {name}")
    dtypes = rng.sample(options.dtypes, len(options.dtypes))
    for dtype in dtypes:
        if len({outcome.dtype for outcome in outcomes}) == options.most_dtypes:
            break
        random.seed(options.seed)
        numpy.random.seed(options.seed)
        torch.manual_seed(options.seed)
        if options.entries:
            samples = opinfo_calls.of_entry(opinfo_calls.ENTRIES[name], getattr(torch, dtype))
            calls = filter(Call.runs, rng.sample(samples, len(samples)))
        else:
            samples = opinfo_calls.samples_for(OVERLOADS[name], getattr(torch, dtype))
            shuffled = rng.sample(samples, len(samples))
            calls = filter(None, (opinfo_calls.as_call_of(OVERLOADS[name], each) for each in shuffled))
        chosen = sorted(itertools.islice(calls, options.samples), key=lambda call: call.signature)
        for call, dynamic in itertools.product(chosen, (False, True)):
            verdict, detail = check(name, call, dynamic, options.seed)
            outcomes.append(Outcome(name, dtype, dynamic, verdict, " ".join(detail.split())))
            if verdict in VERDICTS[1 if options.verbose else 2 :]:
                print(*outcomes[-1][:4], outcomes[-1].detail[:300], "<-", str(call)[:300], file=sys.stderr)
    return outcomes


def sweep_once(options: argparse.Namespace, name: str) -> list[Outcome]:
    path = options.keep / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(sweep(options, name)))
    return list(itertools.starmap(Outcome, json.loads(path.read_text())))


def table(outcomes: list[Outcome]) -> str:
    lines = ["| Shapes | Samples | Right | Refused | Rejected by XLA | Wrong | Pass rate |", "|---" * 7 + "|"]
    for dynamic in (False, True):
        counts = collections.Counter(each.verdict for each in outcomes if each.dynamic == dynamic)
        cells = [f"{count:,}" for count in (counts.total(), *(counts[verdict] for verdict in VERDICTS))]
        rate = counts["right"] / max(counts.total(), 1)
        lines.append(f"| {'dynamic' if dynamic else 'static'} | {' | '.join(cells)} | {rate:.1%} |")
    return "\n".join(lines)


def summary(results: dict[str, list[Outcome]], what: str) -> str:
    verdicts = [{each.verdict for each in outcomes} for outcomes in results.values()]
    whole, some = verdicts.count({"right"}), sum("right" in each for each in verdicts)
    head = f"Of {len(results)} {what}, {whole} are right on every sample, and {some - whole} more on some."
    return f"{head}\n\n{table(list(itertools.chain(*results.values())))}"


def page_row(name: str, outcomes: list[Outcome]) -> str:
    right = [each for each in outcomes if each.verdict == "right"]
    dtypes = [dtype for dtype in DTYPES if any(each.dtype == dtype for each in right)]
    cells = [f"`{name}`", "all" if len(dtypes) == len(DTYPES) else " ".join(dtypes)]
    for dynamic in (False, True):
        passed, tried = (sum(each.dynamic == dynamic for each in some) for some in (right, outcomes))
        cells.append(f"{passed}/{tried}")
    reasons = collections.Counter(each.detail for each in outcomes if each.verdict != "right")
    reason = reasons.most_common(1)[0][0] if reasons else ""
    reason = reason.replace("gnaw has no StableHLO lowering for:", "no lowering:").replace("|", "\\|")
    return f"| {' | '.join(cells)} | {reason[:110]} |"


def page(results: dict[str, list[Outcome]], options: argparse.Namespace) -> str:
    some = f"a seeded choice of samples (at most {options.samples})" if options.samples else "every sample"
    lines = [
        "# Ops that lower to StableHLO\n",
        f"`bench/opinfo.py --page` wrote this, with torch {torch.__version__.partition('+')[0]}",
        f"and {some} for each overload and dtype.",
        "[benchmarks.md](benchmarks.md#stablehlo-ops) has the method.",
        "A dtype is listed if PyTorch has samples in it, and they give the right values on XLA;",
        f'"all" stands for {", ".join(DTYPES)}.\n',
        summary(results, "core ATen overloads") + "\n",
        "| Overload | Dtypes | Right, static | Right, dynamic | Why not the others |",
        "|---" * 5 + "|",
        *itertools.starmap(page_row, results.items()),
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these overloads or entries")
    parser.add_argument("--entries", action="store_true", help="the database's entries, as users call them")
    parser.add_argument("--samples", type=int, help="at most so many for each op and dtype")
    parser.add_argument("--dtypes", type=lambda text: text.split(","), default=DTYPES)
    parser.add_argument("--most-dtypes", type=int, help="at most so many of those for each op")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--verbose", action="store_true", help="also print each refusal")
    parser.add_argument("--page", type=Path, help="write the page of supported ops there")
    parser.add_argument("--keep", type=Path, help="keep each op's outcomes there, and skip the ops it has")
    parser.add_argument("--plain-code", action="store_true", help="XLA does not optimise its machine code")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(exist_ok=True)
    if options.plain_code:
        os.environ["XLA_FLAGS"] = PLAIN_CODE
    gc.freeze()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    names = options.names or list(opinfo_calls.ENTRIES if options.entries else OVERLOADS)
    with concurrent.futures.ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        outcomes = pool.map(functools.partial(sweep_once if options.keep else sweep, options), names)
        results = dict(zip(names, outcomes, strict=True))
    print(summary(results, "OpInfo entries" if options.entries else "core ATen overloads"))
    if options.page:
        options.page.write_text(page(results, options))
    sys.exit(any(each.verdict in VERDICTS[2:] for each in itertools.chain(*results.values())))


if __name__ == "__main__":
    main()
