"""Reducing StableHLO and HLO, as users of JAX, XLA and IREE have them."""

import json
import re
import subprocess
import sys

import pytest

jax = pytest.importorskip("jax")
jnp = jax.numpy


def layer(x):
    x = jax.jit(lambda x: jax.nn.softmax(x @ x.T) @ x)(x)
    return jax.lax.cond(x.sum() > 0, lambda x: jnp.cos(x) * 2 + x, lambda x: jnp.sort(x, axis=1) - 1, x)


def model(x):
    x = jax.lax.fori_loop(0, 3, lambda i, x: jnp.tanh(layer(x) + i) / 2, jnp.log1p(x * x))
    return layer(x).max(), jnp.sqrt(jnp.abs(x))


@pytest.fixture
def lowered():
    return jax.jit(model).lower(jnp.ones((4, 3)))


@pytest.fixture
def text(lowered, tmp_path):
    (tmp_path / "model é.mlir").write_bytes(
        b"\xef\xbb\xbf" + lowered.as_text(debug_info=True).replace("\n", "\r\n").encode()
    )
    return "model é.mlir"


def outcome(tmp_path):
    result = json.loads((tmp_path / "gnaw-out/result.json").read_text())
    assert result["confirmed"] and result["language"] == "stablehlo"
    module = (tmp_path / "gnaw-out/repro.mlir").read_text()
    return result, module, sorted(set(re.findall(r"(?<!#)stablehlo\.(\w+)", module)) - {"return"})


def test_an_op_within_calls_and_regions_is_found_without_torch(gnaw, tmp_path, text, monkeypatch):
    (tmp_path / "path").mkdir()
    (tmp_path / "path/torch.py").write_text("raise ImportError('no torch')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "path"))
    done = gnaw("reduce", text, "--test", "grep -q stablehlo.tanh")
    result, module, ops = outcome(tmp_path)
    assert (
        ops == ["tanh"]
        and result["ops_after"] == 1
        and "stablehlo.tanh %arg0 : tensor<4x3xf32>\n" in done.stdout
    )
    assert result["ops"][0]["file"] == __file__ and "test_modules.py" in module
    assert "stablehlo.tanh" in (tmp_path / "gnaw-out/issue.md").read_text()
    assert '"stablehlo.tanh"' in gnaw("show", "gnaw-out").stdout
    gnaw("check", "gnaw-out/case", "--test", "grep -q tanh", status=1)


def test_a_loop_and_a_branch_that_have_to_stay_are_reduced_inside(gnaw, tmp_path, text):
    gnaw("reduce", text, "--test", "grep -Pzq '(?s)stablehlo.while.*stablehlo.case.*cosine.*\\}\\)'")
    result, _, ops = outcome(tmp_path)
    assert (
        {"while", "case", "cosine"} <= set(ops) <= {"while", "case", "cosine", "constant", "compare", "add"}
    )
    assert result["ops_after"] <= 9


def test_hlo_and_bytecode_are_read_and_a_healthy_module_passes(gnaw, tmp_path, lowered):
    (tmp_path / "model.hlo").write_text(lowered.as_text("hlo"))
    exported = jax.export.export(jax.jit(model))(jnp.ones((4, 3), jnp.bfloat16))
    (tmp_path / "model.mlirbc").write_bytes(exported.mlir_module_serialized)
    for name in "model.hlo", "model.mlirbc":
        assert gnaw("check", name, "--backend", "xla").stdout == "ok\n"


def test_a_compile_error_of_xla(gnaw, tmp_path):
    def calls_out(x):
        return jax.ffi.ffi_call("nowhere", x)(jnp.sin(x) + 1).sum()

    (tmp_path / "m.mlir").write_text(jax.jit(calls_out).lower(jnp.ones(5)).as_text())
    gnaw("reduce", "m.mlir")
    result, _, ops = outcome(tmp_path)
    assert ops == ["custom_call"] and result["failure"]["kind"] == "compile-error"


def test_a_wrong_result_is_judged_against_an_unoptimised_run(gnaw, tmp_path):
    """XLA simplifies log(exp(x)) to x, although the exponential overflows."""
    overflows = jax.jit(lambda x: jnp.tanh(x).sum() + jnp.log(jnp.exp(x * 1000))[1:] * 2)
    (tmp_path / "m.mlir").write_text(overflows.lower(jnp.ones(20, jnp.float32)).as_text())
    gnaw("reduce", "m.mlir")
    result, _, ops = outcome(tmp_path)
    assert ops == ["exponential", "log"] and "an unoptimised run has" in result["failure"]["message"]
    script = tmp_path / "gnaw-out/repro.py"
    assert not re.search(r"import (torch|jax|gnaw)\b", script.read_text())
    assert "AssertionError" in subprocess.run([sys.executable, script], capture_output=True, text=True).stderr


def test_an_exported_folder_keeps_its_data_and_symbolic_sizes(gnaw, tmp_path):
    import torch
    from gnaw import stablehlo

    net = torch.nn.Sequential(torch.nn.Linear(3, 5), torch.nn.GELU("tanh"), torch.nn.Softmax(0))
    sizes = ({0: torch.export.Dim("batch")},)
    stablehlo.save_torch_model_as_stablehlo(net, (torch.ones(7, 3),), tmp_path / "net", dynamic_shapes=sizes)
    assert gnaw("check", "net").stdout == "ok\n"
    (tmp_path / "test.sh").write_text(
        'grep -q "stablehlo.tanh.*?x5" "$1/functions/forward.mlir" && test -f "$1/expected/0.npy"'
    )
    gnaw("reduce", "net", "--test", "sh test.sh", "--test-format", "stablehlo")
    assert outcome(tmp_path)[2] == ["tanh"]
    assert "[7, 5]" in (tmp_path / "gnaw-out/case.stablehlo/functions/forward.meta").read_text()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            "func.func @main(%x: tensor<2xf32>) -> tensor<3xf32> { return %x : tensor<2xf32> }",
            "",
            "not valid StableHLO",
        ),
        ("HloModule m\nENTRY e { ROOT x = f32[] nonsense() }", "", "not HLO that jaxlib can read"),
        ("func.func @main() { call @main() : () -> ()\n return }", "", "deeper than the limit of 32"),
        ("func.func @main(%x: !stablehlo.token) { return }", "", "argument 0 is a !stablehlo.token"),
        ("func.func @main() { return }", "--backend inductor", "takes --backend xla"),
    ],
)
def test_bad_modules_are_refused(gnaw, tmp_path, content, options, message):
    (tmp_path / "m.mlir").write_text(content)
    assert message in gnaw("check", "m.mlir", *options.split(), status=2).stderr
