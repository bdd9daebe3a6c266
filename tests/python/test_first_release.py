"""What the first release stored: a case, a trace and a stopped run. data/first-release/README.md has how."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
import torch
from gnaw.worker.versions import versions


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(Path(__file__).with_name("data") / "first-release", tmp_path, dirs_exist_ok=True)


def test_a_case_opens_whole_and_runs(gnaw, tmp_path):
    written = json.loads((tmp_path / "case/case.json").read_text())
    assert json.loads(gnaw("show", "--json", "case").stdout)["case"] == written
    assert gnaw("check", "case", "--backend", "aot_eager").stdout == "ok\n"


def test_a_trace_opens_and_compares(gnaw, tmp_path):
    assert "[1] cpp_fused" in gnaw("show", "trace").stdout
    shutil.copytree(tmp_path / "trace", tmp_path / "same")
    gnaw("diff", "trace", "same")
    assert "extern_kernels.mm" in gnaw("diff", "trace", "other-trace", status=1).stdout


def test_a_stopped_run_resumes(gnaw, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "stopped/journal.sqlite")) as journal, journal:
        (asked,) = journal.execute("SELECT count(*) FROM verdicts").fetchone()
        (text,) = journal.execute("SELECT json FROM facts WHERE key = 'fingerprint'").fetchone()
        # A run resumes only under the Python and the torch that began it.
        *same, theirs = json.loads(text)
        journal.execute(
            "UPDATE facts SET json = ? WHERE key = 'fingerprint'", [json.dumps([*same, versions(None)])]
        )
    done = gnaw("reduce", "case", "--test", "sh fails.sh", "-j", "1", "-o", "stopped")
    assert f"resuming after {asked} queries" in done.stderr
    result = json.loads((tmp_path / "stopped/result.json").read_text())
    assert (result["status"], [op["target"] for op in result["ops"]]) == ("reduced", ["torch.erf"])
    if theirs["torch"] == torch.__version__:  # which is part of each query's key
        ops_in_each_query = (tmp_path / "calls").read_text().split()
        assert ops_in_each_query[0] == "12", "that is the query in which it was stopped"
