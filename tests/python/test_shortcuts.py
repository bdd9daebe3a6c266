"""What gnaw does to save time changes no result."""

import functools
import gc
import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import programs
import pytest
import torch
from conftest import write_case
from gnaw.case import Case
from gnaw.internals import cuda
from gnaw.run import compare, observe, reference
from torch._inductor.runtime.cache_dir_utils import cache_dir

ISA = """
from gnaw.internals import inductor
from torch._inductor import config, cpu_vec_isa

def picks():
    for simdlen in None, 256:
        with config.patch({"cpp.simdlen": simdlen}):
            picked = cpu_vec_isa.pick_vec_isa()
            yield str(picked), picked.build_arch_flags()

list_all = cpu_vec_isa.valid_vec_isa_list
inductor.prepare()
ours = list(picks())
assert len(cpu_vec_isa.valid_vec_isa_list()) <= 1
cpu_vec_isa.valid_vec_isa_list = list_all
assert ours == list(picks())
"""


def test_the_instruction_set_is_the_one_that_inductor_picks():
    subprocess.run([sys.executable, "-c", ISA], check=True)


def test_what_a_warm_up_has_cached_about_gpus_is_forgotten_though_it_is_frozen():
    guard = cuda.Guard()
    guard.lift()
    guard.count = 1

    @functools.cache
    def has_gpu():
        return guard._answer_count() > 0

    gc.freeze()
    with guard.hiding_gpus(forget=True):
        assert not has_gpu()
    assert has_gpu()


FAULT = """
from torch._inductor.codegen import cpp

# In a batch, a kernel has a longer name than "kernel".
wrong = staticmethod(lambda x: f"(sizeof(__func__) == 7 ? {x} : decltype({x})(0) - {x})")
cpp.CppOverrides.neg = cpp.CppVecOverrides.neg = wrong
"""

MANY_OPS = """
import fault

def model(x):
    for _ in range(50):
        x = x.t()
    return -(((x + {fresh}).sin() @ x + {fresh}).cos() @ x + {fresh})

torch.compile(model)(torch.randn(4, 4))
"""


def test_a_bug_that_a_batch_of_kernels_hides_is_found(gnaw, tmp_path):
    (tmp_path / "fault.py").write_text(FAULT)
    fresh = time.time() % 1  # so that no kernel is in the cache
    program = programs.write(tmp_path, MANY_OPS.format(fresh=fresh))
    gnaw("run", "--import", "fault", program, env=os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "1"})
    assert programs.targets(tmp_path) == ["operator.neg"]
    newest = max(Path(cache_dir()).glob("*/*.gnaw-batch"), key=os.path.getmtime)
    assert newest.stat().st_mtime > (tmp_path / program).stat().st_mtime


DEEP = """
import os, sys, time
import torch._inductor.compile_fx, torch._inductor.config

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
compile_fx = torch._inductor.compile_fx.compile_fx

def compile_after_the_search(*args, **kwargs):
    for wanted in (True, False) if sys.argv[1:] else ():
        while os.path.exists("gnaw-out/.gnaw-work/ahead") != wanted:
            time.sleep(0.01)
    return compile_fx(*args, **kwargs)

def model(x):
    for _ in range(400):
        x = x.t()
    return x.relu()

torch._inductor.compile_fx.compile_fx = compile_after_the_search
torch.compile(model)(torch.randn(4, 4))
"""


def test_a_search_while_the_program_compiles_gives_the_same_repro(gnaw, tmp_path):
    program, repros = programs.write(tmp_path, DEEP), []
    for options, arguments in (["-j", 2, "--memory-limit", "8G"], ["wait"]), (["-j", 1], []):
        gnaw("run", "--timeout", 120, *options, program, *arguments)
        assert programs.targets(tmp_path) == [".relu"]
        repros.append((tmp_path / "gnaw-out/repro.py").read_text())
        shutil.rmtree(tmp_path / "gnaw-out")
    assert repros[0] == repros[1]


LOG_CONFIRMATIONS = """
import os, sys

if sys.orig_argv[-1].endswith("repro.py"):
    kind = "waiting" if "-c" in sys.orig_argv else "new"
    with open({log!r}, "a") as log:
        print(kind, file=log)
    if kind == {dying!r}:
        os._exit(1)
"""


@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="the bug is this version's")
@pytest.mark.parametrize(("dying", "started"), [(None, ["waiting"]), ("waiting", ["waiting", "new", "new"])])
def test_a_waiting_python_confirms_the_repro_and_new_ones_do_if_it_dies(gnaw, tmp_path, dying, started):
    log = tmp_path / "started"
    (tmp_path / "sitecustomize.py").write_text(LOG_CONFIRMATIONS.format(log=str(log), dying=dying))
    program = programs.write(tmp_path, "torch.compile(lambda x: x * 0)(torch.full((1,), torch.inf))")
    gnaw("run", "-j", 2, "--memory-limit", "8G", program, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert programs.targets(tmp_path) == ["operator.mul"]
    assert log.read_text().split() == started


@pytest.mark.parametrize(
    ("target", "size", "error", "runs"),
    [
        ("torch.sin", 64, 1.0, 2),
        ("torch.sin", 63, 1.0, 5),
        ("torch.sin", 64, 0.002, 5),
        ("torch.frac", 64, 1.0, 5),
        ("torch.argsort", 64, 1, 5),
    ],
)
def test_only_a_gross_error_of_continuous_ops_spares_runs_in_float64(tmp_path, target, size, error, runs):
    inputs = [{"name": "x", "value": {"dtype": "float32", "shape": [size], "stride": [1], "fill": "randn"}}]
    case = Case.load(write_case(tmp_path, inputs, [{"name": "y", "target": target, "args": [{"node": "x"}]}]))
    expected = observe.eagerly(case, observe.load(case), str(tmp_path))
    place, count = observe.Place("output", (0,)), itertools.count()
    actual = observe.Observation({place: expected.values[place] + error})
    witnesses = (
        witness for witness, _ in zip(reference.witnesses(case, (), str(tmp_path)), count, strict=False)
    )
    assert compare.first_difference(actual, expected, witnesses, {"rtol": -1, "atol": -1})["wrong"] == size
    assert next(count) == runs
