"""Programs that something else starts: pytest, torchrun and the shell."""

import json
import os
import socket
import sys

import programs
import pytest


@pytest.mark.parametrize(
    "command",
    [["./start"], ["start"], ["Train Now.SH"], ["crlf"], [sys.executable, "-u", "x.py"], ["sh", "start"]],
)
def test_any_command_starts_the_program(gnaw, tmp_path, command):
    (tmp_path / "x.py").write_text(
        "import sys\nprint('gnaw' in sys.modules or sys.meta_path[0], sys.argv[1:])"
    )
    line = f'{sys.executable} x.py "$@"\n'
    (tmp_path / "start").write_text(f"#!/usr/bin/env sh\n{line}")
    (tmp_path / "crlf").write_text(f"#!/bin/sh\r\n{line}")
    (tmp_path / "Train Now.SH").write_text(line)
    done = gnaw("run", "-j1", *command, "--lr", "a b", status=2)
    assert "Finder" in done.stdout and "['--lr', 'a b']" in done.stdout
    assert "never compiled anything" in done.stderr


def test_a_command_that_is_not_there(gnaw):
    assert "no such command is on PATH" in gnaw("run", "tochrun", "x.py", status=2).stderr


SUITE = """
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from torch.utils.checkpoint import checkpoint

def wrong(function):
    return torch.compile(function, backend=planted.wrong_in_aten_too)

def check(function, call=lambda compiled, x: compiled(x)):
    x = torch.randn(6, 40, requires_grad=True)
    torch.testing.assert_close(call(wrong(function), x), function(x))

def test_layers():
    check(layers)

def test_healthy():
    check(lambda x: x.cos())

@pytest.mark.parametrize("function", [lambda x: torch.erf(x.cos()), lambda x: torch.erf(x).exp()], ids="ab")
def test_error(function):
    torch.compile(function, backend=planted.compile_error)(torch.randn(3))

def test_checkpoint():
    check(lambda x: torch.erf(x.sin()) * x, lambda compiled, x: checkpoint(compiled, x, use_reentrant=False))

def test_thread():
    with ThreadPoolExecutor(2, "server") as pool:
        check(lambda x: torch.erf(x.exp()), lambda compiled, x: pool.submit(compiled, x).result())

def test_jagged():
    x = torch.nested.nested_tensor([torch.randn(n, 4) for n in (3, 5)], layout=torch.jagged)
    torch.testing.assert_close(wrong(lambda x: torch.erf(x * 2))(x).values(), torch.erf(x * 2).values())

def test_fork():
    compiled = wrong(lambda x: torch.where(x < 0, torch.erf(x), x))
    compiled(torch.ones(4))
    worker = multiprocessing.get_context("fork").Process(target=compiled, args=(-torch.ones(4),))
    worker.start()
    worker.join()
"""


def test_keep_going_gives_each_bug_of_a_suite_one_repro(gnaw, tmp_path):
    name = programs.write(tmp_path, f"import pytest\n{SUITE}", "test_model.py")
    done = gnaw("run", "--quiet", "--json", "--keep-going", "pytest", "-q", "--tb=no", name)
    result = programs.result(tmp_path)
    assert json.loads(done.stdout) == result
    assert "gnaw:" not in done.stderr and "6 failed, 2 passed" in done.stderr
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert result["call"] == {"number": 1, "test": f"{name}::test_layers"}
    duplicates = {call["test"].partition("::test_")[2]: call for call in result["duplicates"]}
    assert list(duplicates) == ["checkpoint", "thread", "jagged", "fork"]
    assert duplicates["thread"]["thread"] == "server_0" and duplicates["fork"]["number"] == 2
    issue, page = ((tmp_path / "gnaw-out" / report).read_text() for report in ("issue.md", "report.html"))
    assert "] Wrong result in erf\n" in issue and "<td>worst" in page
    assert all(f"call 1, test {name}::test_layers" in report for report in (issue, page))

    (entry,) = result["other_failures"]
    other = json.loads((tmp_path / "gnaw-out/other/1/result.json").read_text())
    assert (entry["repro"], entry["case"], entry["ops"]) == ("other/1/repro.py", "other/1/case", 1)
    assert other["confirmed"] and other["failure"]["kind"] == "compile-error"
    assert [call["test"] for call in (other["call"], *other["duplicates"])] == [
        f"{name}::test_error[{n}]" for n in "ab"
    ]


def torchrun(gnaw, script, **options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", script]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return gnaw("run", "torchrun", *words, env=environment, **options)


def test_healthy_parallel_training_and_then_one_rank_that_fails_behind_a_collective(gnaw, tmp_path):
    source = """
    import torch.distributed as dist
    from torch import nn
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import parallel

    dist.init_process_group("gloo")
    rank, mesh = dist.get_rank(), dist.device_mesh.init_device_mesh("cpu", (2,))

    class Layers(nn.Sequential):
        # Dynamo starts no graph in a `forward` of PyTorch's own.
        def forward(self, x):
            for layer in self:
                x = layer(x)
            return x

    def mlp(width):
        first, *rest = (nn.Linear(width, width) for _ in range(3))
        return Layers(first, nn.Tanh(), *rest)

    buckets = nn.parallel.DistributedDataParallel(mlp(512), bucket_cap_mb=1)
    plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
    split = parallel.parallelize_module(mlp(8), mesh, plan)
    sharded = nn.Sequential(mlp(8))
    sharded[0].compile(backend="aot_eager")
    fully_shard(sharded, mesh=mesh)
    buckets, split = (torch.compile(model, backend="aot_eager") for model in (buckets, split))
    for model, width in (buckets, 512), (split, 8), (sharded, 8):
        for _ in range(2):
            model(torch.randn(4, width)).sum().backward()

    @torch.compile(backend=planted.wrong_when_large, fullgraph=True)
    def step(x, shift):
        x = x * 2
        dist.all_reduce(x)
        return torch.erf(x + shift).sin()

    # Only the sum over both ranks is large enough, and only on rank 1.
    step(torch.full((4,), 200.0 + rank), torch.tensor(300.0 * rank))
    dist.barrier()
    """
    done = torchrun(gnaw, programs.write(tmp_path, source))
    assert "The program first failed in call 1, rank 1\n" in done.stdout
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert "c10d" not in json.dumps(programs.case(tmp_path, "original")["graph"]["ops"])
    repro = (tmp_path / "gnaw-out/repro.py").read_text()
    # The sum that the op got, 1102, to two digits.
    assert "1100" in repro and "dist" not in repro
    result = programs.result(tmp_path)
    assert result["call"] == {"number": 1, "rank": 1}
    coverage = result["coverage"]
    assert {entry["what"] for entry in coverage["skipped"]} == {"call"}
    # Rank 0 may have been interrupted before it had checked its last graph.
    assert coverage["graphs_checked"] >= coverage["graphs_seen"] - 1 >= 11
