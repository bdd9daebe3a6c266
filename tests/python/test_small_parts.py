"""Rules that are quicker to test by themselves."""

import json
import subprocess
import sys

import pytest
import torch
from gnaw.internals import config
from gnaw.run import wide


@pytest.mark.parametrize(
    ("target", "unset"),
    [
        ("torch.empty", True),
        (".new_empty", True),
        ("torch.ops.aten.empty_strided.default", True),
        ("torch.ops.mine.fill_empty_rows.default", False),
        ("torch.ops.mine.empty.default", False),
        ("torch.cuda.empty_cache", False),
    ],
)
def test_ops_that_leave_memory_unset(target, unset):
    assert wide.leaves_unset(target) == unset


def test_a_setting_of_generated_code_is_not_taken_for_a_cache():
    assert config.is_incidental("fx_graph_cache")
    assert not config.is_incidental("cpp.gemm_cache_blocking")


def test_text_about_nul_stays_text(tmp_path):
    source = r"import sys, gnaw.run.job_dir as j; j.JobDir(sys.argv[1]).write('x', ['a\0b', r'a\u0000b'])"
    subprocess.run([sys.executable, "-c", source, tmp_path], check=True)
    assert json.loads((tmp_path / "x").read_text()) == ["a b", r"a\u0000b"]


def test_a_run_in_float64_does_not_wrap_what_is_wide_already():
    outer, kept = torch.ones(2, dtype=torch.float64), []
    torch.func.grad(lambda x: kept.append(wide.widen(outer) is outer) or x.sum())(torch.ones(2))
    assert kept == [True]
