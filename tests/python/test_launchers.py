"""Programs that something else starts: pytest and torchrun."""

import json
import os
import socket

import programs


def test_a_test_of_pytest(gnaw, tmp_path):
    source = """
    def test_other():
        torch.compile(layers, backend=planted.compile_error)(torch.randn(6, 40))

    def test_layers():
        x = torch.randn(6, 40)
        torch.testing.assert_close(torch.compile(layers, backend=planted.wrong)(x), layers(x))
    """
    name = programs.write(tmp_path, source, "test_model.py")
    done = gnaw("run", "--quiet", "--json", "-j1", "-m", "pytest", "-q", f"{name}::test_layers")
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert json.loads(done.stdout) == programs.result(tmp_path)
    assert "gnaw:" not in done.stderr
    assert "] Wrong result in erf\n" in (tmp_path / "gnaw-out/issue.md").read_text()
    assert "<td>worst" in (tmp_path / "gnaw-out/report.html").read_text()


def torchrun(gnaw, script, **options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", script]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return gnaw("run", "-m", "torch.distributed.run", *words, env=environment, **options)


def test_one_rank_of_two_fails_behind_a_collective(gnaw, tmp_path):
    source = """
    import torch.distributed as dist

    dist.init_process_group("gloo")
    rank = dist.get_rank()

    @torch.compile(backend=planted.wrong_when_large, fullgraph=True)
    def step(x, shift):
        x = x * 2
        dist.all_reduce(x)
        return torch.erf(x + shift).sin()

    # Only the sum over both ranks is large enough, and only on rank 1.
    step(torch.full((4,), 200.0 + rank), torch.tensor(300.0 * rank))
    dist.barrier()
    """
    torchrun(gnaw, programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert "c10d" not in json.dumps(programs.case(tmp_path, "original")["graph"]["ops"])
    repro = (tmp_path / "gnaw-out/repro.py").read_text()
    # The sum that the op got, 1102, to two digits.
    assert "1100" in repro and "dist" not in repro
