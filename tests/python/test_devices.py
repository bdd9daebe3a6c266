"""What GPU users need that shows without a GPU. tests/gpu has the rest."""

import json
import os

import programs
import pytest
from conftest import write_case

NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}

DUMP = """
import os
os.environ['CUDA_VISIBLE_DEVICES'] = '3'
import torch
from torch import device

class Repro(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('_tensor_constant0', torch.ones([4], dtype=torch.float32).cuda())

    def forward(self, arg0_1):
        full = torch.ops.aten.full.default([4], 2.0, device = device(type='cuda', index=1))
        erf = torch.ops.aten.erf.default(arg0_1)
        return (erf * full + self._tensor_constant0,)

def load_args(reader):
    buf0 = reader.storage(None, 16, device=device(type='cuda', index=1))
    reader.tensor(buf0, (4,), is_leaf=True)  # arg0_1
load_args._version = 0
mod = Repro()
if __name__ == '__main__':
    from torch._dynamo.repro.after_aot import run_repro
    run_repro(mod, load_args, accuracy=False, command='run', save_dir=None, tracing_mode='real')
"""


def test_a_cuda_case_names_the_option_that_moves_it(gnaw, tmp_path):
    programs.write(tmp_path, "")
    inputs = [{"name": "x", "value": {"dtype": "float32", "shape": [4], "fill": 1, "device": "cuda:1"}}]
    ops = [
        {"name": "ones", "target": "torch.ones", "args": [4], "kwargs": {"device": {"device": "cuda:1"}}},
        {"name": "moved", "target": ".cuda", "args": [{"node": "ones"}]},
        {"name": "named", "target": ".to", "args": [{"node": "moved"}, "cuda"]},
        {"name": "add", "target": "operator.add", "args": [{"node": "x"}, {"node": "named"}]},
        {"name": "erf", "target": "torch.erf", "args": [{"node": "add"}]},
    ]
    case = write_case(tmp_path / "case", inputs, ops, device="cuda:1", autocast={"cuda": "bfloat16"})
    said = gnaw("reduce", case, status=2, env=NO_GPU).stderr
    assert "the case runs on cuda:1, but torch sees no GPU here: run it with --device cpu" in said
    assert "such as cpu, cuda or cuda:1" in gnaw("check", "--device", "gpu", case, status=2).stderr
    gnaw("reduce", "--device", "CPU", "--backend", "planted:wrong", case, env=NO_GPU)
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert programs.case(tmp_path, "original")["settings"]["autocast"] == {"cpu": "bfloat16"}
    assert "cuda" not in json.dumps(programs.case(tmp_path, "original")["graph"]["inputs"])


def test_a_cuda_dump_likewise(gnaw, tmp_path):
    (tmp_path / "dump.py").write_text(DUMP)
    assert "--device cpu" in gnaw("check", "dump.py", status=2, env=NO_GPU).stderr
    assert gnaw("check", "--device", "cpu", "--backend", "eager", "dump.py", env=NO_GPU).stdout == "ok\n"


def test_settings_that_change_results_reach_the_queries_and_the_repro(gnaw, tmp_path):
    source = """
    import torch.fx.experimental._config
    from torch.nn.attention import SDPBackend, sdpa_kernel

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.backends.mkldnn.enabled = False
    torch.backends.cudnn.deterministic = True  # which the bug does not need
    torch.set_flush_denormal(True)
    torch.fx.experimental._config.use_duck_shape = False
    torch.compiler.config.dynamic_sources = "L['nothing']"
    with sdpa_kernel([SDPBackend.MATH, SDPBackend.FLASH_ATTENTION], set_priority=True):
        torch.compile(layers, backend=planted.wrong_under_flags)(torch.randn(6, 40))
    """
    gnaw("run", programs.write(tmp_path, source))
    assert programs.targets(tmp_path) == ["torch.erf"]
    assert programs.case(tmp_path, "original")["settings"]["flags"]["cudnn.deterministic"]
    assert programs.case(tmp_path)["settings"]["flags"] == {
        "cudnn.benchmark": True,
        "cudnn.allow_tf32": False,
        "cuda.matmul.allow_bf16_reduced_precision_reduction": False,
        "mkldnn.enabled": False,
    }


@pytest.mark.parametrize("error", ["MemoryError()", "RuntimeError('CUDA error: CUBLAS_STATUS_ALLOC_FAILED')"])
def test_a_float64_run_that_cannot_be_made_is_no_wrong_result(gnaw, tmp_path, error):
    programs.write(tmp_path, "")
    (tmp_path / "narrow.py").write_text(
        f"import torch\ndef only(x):\n    if x.dtype == torch.float64: raise {error}\n    return x + 1\n"
    )
    inputs = [{"name": "x", "value": {"dtype": "float32", "shape": [4], "fill": 1}}]
    ops = [
        {"name": "only", "target": "narrow.only", "args": [{"node": "x"}]},
        {"name": "erf", "target": "torch.erf", "args": [{"node": "only"}]},
    ]
    said = gnaw("check", "--backend", "planted:wrong", write_case(tmp_path / "case", inputs, ops), status=3)
    assert "cannot make the run in float64" in said.stderr
