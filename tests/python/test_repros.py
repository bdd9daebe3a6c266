"""A repro fails with the compiler and passes without it, or else there is none."""

import re

import programs
from conftest import write_case

ERF = {"name": "y", "target": "torch.erf", "args": [{"node": "x"}]}


def fixed(text):
    return re.sub(r"from planted import \w+ as backend", 'backend = "eager"', text)


def reduce(gnaw, folder, backend, ops=(ERF,), status=0, value=None, **settings):
    programs.write(folder, "")
    x = {"name": "x", "value": {"dtype": "float32", "shape": [6, 6], "fill": "arange"} | (value or {})}
    write_case(folder / "case", [x], list(ops), **settings)
    return gnaw("reduce", "case", "--backend", f"planted:{backend}", status=status)


def test_one_with_dropout_passes_once_the_bug_is_fixed(gnaw, tmp_path):
    dropout = ERF | {"target": "torch.nn.functional.dropout", "args": [{"node": "x"}, 0.3127, True, False]}
    reduce(gnaw, tmp_path, "wrong_dropout", [dropout])
    assert programs.targets(tmp_path) == ["torch.nn.functional.dropout"]
    assert "return F.dropout(x" in (tmp_path / "gnaw-out/repro.py").read_text()
    assert programs.run_repro(tmp_path, fixed).returncode == 0


def test_an_input_that_is_no_leaf_keeps_its_strides(gnaw, tmp_path):
    source = """
    x = (torch.randn(3, 8, requires_grad=True) * 2)[:, ::2]
    torch.compile(lambda x: torch.erf(x), backend=planted.wrong_on_a_strided_non_leaf)(x)
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert programs.case(tmp_path)["graph"]["inputs"][0]["value"]["stride"] == [8, 2]


def test_a_larger_case_stands_in_for_one_that_does_not_hold(gnaw, tmp_path):
    done = reduce(gnaw, tmp_path, "wrong_in_a_script_only_when_large")
    assert "goes back to a larger case" in done.stderr
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert programs.result(tmp_path)["input_bytes_after"] == 36 * 4


def expect_no_repro(folder, done):
    assert "no repro to offer" in done.stderr
    assert not {"repro.py", "issue.md", "report.html"} & {
        file.name for file in (folder / "gnaw-out").iterdir()
    }
    assert programs.result(folder)["confirmed"] is False
    assert programs.case(folder)["graph"]["ops"]


def test_a_script_that_passes_is_not_offered(gnaw, tmp_path):
    expect_no_repro(
        tmp_path, reduce(gnaw, tmp_path, "wrong_but_not_in_a_script", status=3, value={"shape": [1]})
    )


UNSTEADY = """
import os, sys, torch
calls = []

def erf(x, healthy=torch.erf):
    calls.append(x)
    return healthy(x) + len(calls)

if os.path.basename(sys.argv[0]) == "repro.py":
    torch.erf = erf
"""


def test_a_script_that_fails_without_the_compiler_is_not_offered(gnaw, tmp_path):
    (tmp_path / "unsteady.py").write_text(UNSTEADY)
    (tmp_path / "both.py").write_text("import unsteady\nfrom planted import wrong\n")
    programs.write(tmp_path, "")
    write_case(
        tmp_path / "case", [{"name": "x", "value": {"dtype": "float32", "shape": [1], "fill": 1}}], [ERF]
    )
    expect_no_repro(tmp_path, gnaw("reduce", "case", "--backend", "both:wrong", status=3))
