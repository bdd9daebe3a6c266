"""Each kind of failure, from an unmodified program to its repro."""

import programs
import pytest


@pytest.mark.parametrize(
    ("backend", "kind"),
    [
        ("wrong", "wrong-result"),
        ("runtime_error", "runtime-error"),
        ("crash", "crash"),
        pytest.param("crash_in_compiler", "crash", marks=pytest.mark.slow),
    ],
)
def test_kind_reduces_to_its_culprit(gnaw, tmp_path, backend, kind):
    printed = gnaw("run", programs.simple(tmp_path, backend)).stdout
    result = programs.result(tmp_path)
    assert result["failure"]["kind"] == kind
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert (result["ops_before"], result["ops_after"], result["input_bytes_after"]) == (13, 1, 4)
    assert "train.py:8: x = torch.erf(" in printed


def test_hang_has_a_repro_with_its_own_limit(gnaw, tmp_path):
    gnaw("run", "--timeout", 1, programs.simple(tmp_path, "hang"))
    assert programs.result(tmp_path)["failure"]["kind"] == "hang"
    assert programs.targets(tmp_path) == ["torch.erf"]


def test_repro_passes_once_the_bug_is_fixed_and_another_bug_is_kept(gnaw, tmp_path):
    printed = gnaw("run", programs.simple(tmp_path, "two_bugs")).stdout
    result = programs.result(tmp_path)
    assert result["failure"]["kind"] == "compile-error"
    assert result["failure"]["signature"].startswith("KeyError in compile_error")
    assert programs.targets(tmp_path) == ["torch.erf"]
    fixed = programs.run_repro(tmp_path, lambda text: text.replace("backend=backend", "backend='eager'"))
    assert fixed.returncode == 0, fixed.stderr
    (other,) = result["other_failures"]
    assert f"Another bug is saved in gnaw-out/{other['case']}" in printed
    assert "ZeroDivisionError" in gnaw("check", f"gnaw-out/{other['case']}", status=1).stdout


def test_the_failure_that_is_reduced_is_not_another_bug_too(gnaw, tmp_path):
    gnaw("run", programs.simple(tmp_path, "other_error_in_the_program"))
    result = programs.result(tmp_path)
    assert result["failure"]["signature"].startswith("KeyError in compile_error")
    assert result["other_failures"] == []


@pytest.mark.slow
def test_flaky_failure_gets_its_rate(gnaw, tmp_path):
    source = """
    compiled = torch.compile(layers, backend=planted.flaky)
    for _ in range(60):
        compiled(torch.randn(6, 40))
    """
    gnaw("run", "--every-call", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert 0 < programs.result(tmp_path)["failure_rate"] < 0.8


@pytest.mark.slow
def test_command_as_the_oracle(gnaw, tmp_path):
    (tmp_path / "has erf.sh").write_text('grep -q torch.erf "$1/case.json"')
    program = programs.write(tmp_path, "torch.compile(layers, backend='eager')(torch.randn(6, 40))")
    gnaw("run", "--test", "sh 'has erf.sh'", program)
    assert programs.targets(tmp_path) == ["torch.erf"]


@pytest.mark.slow
def test_query_out_of_memory_is_not_the_bug(gnaw, tmp_path):
    gnaw("run", "-j", 1, "--memory-limit", "1G", programs.simple(tmp_path, "greedy"))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert programs.result(tmp_path)["other_failures"] == []


@pytest.mark.slow
def test_output_that_reaches_past_its_storage_is_not_read(gnaw, tmp_path):
    source = "torch.compile(lambda x: torch.erf(x), backend=planted.dangling)(torch.randn(1 << 22))"
    printed = gnaw("run", programs.write(tmp_path, source)).stdout
    assert "output 0 is a view that reaches past its storage" in printed
