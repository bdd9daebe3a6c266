"""Writes a folder of sound files for each fuzz target to start from: python seeds.py FOLDER."""

import base64
import io
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.utils.serialization
from gnaw.case.from_fx import Converter
from torch.nn.attention.flex_attention import flex_attention
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint


def saved(thing, **options):
    file = io.BytesIO()
    # With checksums, no mutation would get past the zip.
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        torch.save(thing, file, **options)
    return file.getvalue()


def pt_seeds():
    base = torch.arange(12.0).reshape(3, 4)
    nested = {"view": base.t()[1:], "more": [base, (torch.ones(2, dtype=torch.cfloat).conj(), 1.5, 2**70)]}
    for thing in (
        base,
        nested,
        torch.nn.Linear(2, 2),
        torch.ones(2, dtype=torch.uint16),
        torch.eye(2).to_sparse(),
        torch.eye(2).to_sparse_csr(),
        torch.quantize_per_tensor(base, 0.5, 1, torch.quint4x2),
        torch.quantize_per_channel(base, torch.ones(3), torch.zeros(3, dtype=torch.long), 0, torch.qint8),
        [np.eye(2, order="F"), np.ones((2, 3, 2), ">i2").transpose(1, 0, 2), np.float32(1), np.array(["a"])],
        {(1, 2): {"a", "b"}, "meta": torch.ones(2, device="meta"), "two": TwoTensor(base, base)},
    ):
        yield saved(thing)
        yield saved(thing, pickle_protocol=5)
    yield saved(nested, _use_new_zipfile_serialization=False)
    yield saved(torch.nn.Linear(2, 2), _use_new_zipfile_serialization=False, pickle_protocol=4)


def npy_seeds():
    for array in (np.eye(3), np.ones((2, 3), ">i2", order="F"), np.array(True), np.zeros((0, 2), "c8")):
        for version in ((1, 0), (3, 0)):
            file = io.BytesIO()
            np.lib.format.write_array(file, array, version)
            yield file.getvalue()


def npz_seeds():
    for save in (np.savez, np.savez_compressed):
        file = io.BytesIO()
        save(file, np.eye(2), words=np.array(["a"]), big=np.ones((2, 3), ">i2", order="F"))
        yield file.getvalue()
        # Without checksums, a mutation of a stored array gets past the zip.
        data = file.getvalue()
        for entry in zipfile.ZipFile(file).infolist():
            data = data.replace(entry.CRC.to_bytes(4, "little"), bytes(4))
        yield data


def safetensors_seeds():
    yield safetensors.torch.save({"a": torch.eye(2), "b": torch.tensor(True)}, {"format": "pt"})
    pairs = torch.ones(2, 2, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    yield safetensors.torch.save({"pairs": pairs, "none": torch.ones(0, 2, dtype=torch.bfloat16)})


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient * ctx.saved_tensors[0]


def plain(x, y):
    with torch.autocast("cpu"), torch.no_grad():
        y[..., 1:] = -(x.T @ y)[:, :1].to(torch.float32, memory_format=torch.contiguous_format)
    y += float("inf")
    return y.view(x.size(0), -1).split(2), x * 1j


def nested(x, y):
    return (
        Square.apply(x),
        checkpoint(torch.sin, x, use_reentrant=False),
        torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,)),
    )


def attention(x, y):
    query = y[None, None]
    return flex_attention(query, query, query, lambda score, b, h, q, k: score + y[q, k])


def case_seeds():
    settings = {
        "backend": "a.b:c",
        "autocast": {"cpu": "bfloat16"},
        "options": {"a.b": [1]},
        "imports": ["math"],
        "threads": 2,
    }
    cases = []

    def keep(module, inputs):
        with tempfile.TemporaryDirectory() as store:
            cases.append(
                Converter(module).case(
                    [int(x) if isinstance(x, torch.SymInt) else x for x in inputs], store, settings
                )
            )
        return module

    for function in (plain, nested, attention):
        torch.compile(function, backend=keep, dynamic=function is plain)(
            torch.ones(3, 3, requires_grad=True), torch.ones(3, 3)
        )
    for case in cases:
        del case["origins"][3:]
        yield json.dumps(case).encode()


class Updating(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(3))
        self.register_buffer("count", torch.ones(3)[1:2], persistent=False)

    def forward(self, x, scale):
        self.count.add_(scale)
        return x.mul_(self.weight).max(0)[1]


class Modes(torch.nn.Module):
    def forward(self, x, scale):
        with torch.no_grad(), torch.autocast("cpu"):
            y = x @ x.T
        return torch.cond(x.size(0) * 2 + 1 > 9, torch.sin, torch.cos, (y,))


class Arguments(torch.nn.Module):
    def forward(self, x, scale):
        index = torch.zeros_like(x, dtype=torch.long, device="cpu", memory_format=torch.contiguous_format)
        return torch.cat(x.split(2, 1), 1)[:, index].clamp(-torch.inf) * 1j


def without_unread_parts(entry):
    return {key: part for key, part in entry.items() if key not in ("from_node", "torch_fn", "out_spec")}


def pt2_seeds():
    for model in (Updating, Modes, Arguments):
        program = torch.export.export(
            model(),
            (),
            {"x": torch.ones(3, 3), "scale": 2},
            dynamic_shapes={"x": {0: torch.export.Dim.AUTO}, "scale": None},
        )
        if model is Arguments:
            program.example_inputs = None
        file = io.BytesIO()
        torch.export.save(program.run_decompositions({}) if model is Updating else program, file)
        with zipfile.ZipFile(file) as archive:
            entries = {
                name.partition("/")[2]: json.loads(archive.read(name), object_hook=without_unread_parts)
                if name.endswith(".json")
                else base64.b64encode(archive.read(name)).decode()
                for name in archive.namelist()
                if "/data/" in name or "/models/" in name
            }
        yield json.dumps(entries).encode()


def trace_seeds():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "p.py").write_text("import torch\ntorch.compile(lambda x: (x @ x).log())(-torch.eye(2))")
        for option in ("--save", "--blame"):
            subprocess.run(
                [Path(sys.executable).with_name("gnaw"), "trace", "-q", "-o", option[2:], option, "p.py"],
                cwd=folder,
                check=True,
            )
            index = Path(folder, option[2:], "index.jsonl").read_bytes()
            yield index
            yield b"[" + b",".join(index.splitlines()) + b"]"


SEEDS = {
    "case": case_seeds,
    "npy": npy_seeds,
    "npz": npz_seeds,
    "pt": pt_seeds,
    "pt2": pt2_seeds,
    "safetensors": safetensors_seeds,
    "trace": trace_seeds,
}

if __name__ == "__main__":
    for target, seeds in SEEDS.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / f"seed{number}").write_bytes(seed)
