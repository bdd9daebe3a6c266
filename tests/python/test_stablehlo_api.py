"""gnaw.stablehlo, as code that was written for torch_xla uses it; composites and custom calls."""

import os
import re

import gnaw
import pytest
import torch
import torch.nn.functional as F
from gnaw import stablehlo
from torch import nn
from torch.export import Dim


def test_save_load_and_evaluate(tmp_path):
    model, x = nn.Sequential(nn.Linear(3, 2)).bfloat16(), torch.randn(4, 3).bfloat16()
    exported = torch.export.export(model, (x,))
    program = stablehlo.exported_program_to_stablehlo(exported, stablehlo.StableHLOExportOptions())
    assert "Sequential[model]/Linear[0]/aten__addmm" in program.get_stablehlo_text("forward")
    options = stablehlo.StableHLOExportOptions(include_human_readable_text=False)
    stablehlo.save_as_stablehlo(exported, tmp_path, options)
    assert "forward.mlir" not in os.listdir(tmp_path / "functions")
    loaded = stablehlo.StableHLOGraphModule.load(tmp_path)
    assert loaded.get_stablehlo_bytecode("forward") == program.get_stablehlo_bytecode()
    assert "dot_general" in loaded.get_stablehlo_text()
    torch.testing.assert_close(loaded.evaluate("forward", (x,)), model(x))

    stablehlo.save_torch_model_as_stablehlo(
        model, (x,), tmp_path, stablehlo.StableHLOExportOptions(save_weights=False)
    )
    bare = stablehlo.StableHLOGraphModule.load(tmp_path)
    with pytest.raises(gnaw.GnawError, match="the weight 0.weight was not saved"):
        bare(x)
    bare.state_dict().update(model.state_dict())
    torch.testing.assert_close(bare(x), model(x))
    (tmp_path / "functions/forward.meta").write_text("{}")
    with pytest.raises(gnaw.GnawError, match="is a damaged export"):
        stablehlo.StableHLOGraphModule.load(tmp_path)


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        builder = stablehlo.StableHLOCompositeBuilder("my.gate", {"sizes": [4, 2.5], "note": 'a "b"\n'})
        x = builder.mark_inputs(x)
        return builder.mark_outputs(F.gelu(self.linear(x)) * x, x.view(x.size(0), -1).sum(1))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.rms, self.gate = nn.LayerNorm(4, bias=False), nn.RMSNorm(4), Gate()

    def forward(self, x):
        x = self.norm(x)
        x, total = self.gate(F.scaled_dot_product_attention(x, x, x, is_causal=True))
        return self.gate(self.rms(x))[0].softmax(1), total


def composites_in_main(program):
    main = program.get_stablehlo_text().partition("@main")[2].partition("func.func")[0]
    return re.findall(r'composite "(.*?)"', main)


@pytest.mark.parametrize("strict", [False, True])
def test_composites(strict):
    model, x = Block(), torch.randn(3, 7, 4)
    sizes = ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},)
    exported = torch.export.export(model, (torch.randn(2, 5, 4),), dynamic_shapes=sizes, strict=strict)
    program = stablehlo.exported_program_to_stablehlo(exported)
    names = ["layer_norm", "scaled_dot_product_attention", "gate", "rms_norm", "gate", "softmax"]
    assert [name.partition(".")[2] for name in composites_in_main(program)] == names
    text = program.get_stablehlo_text()
    assert (
        '"aten.gelu"' in text
        and 'operand_names = ["input", "weight"]' in text
        and '"sizes" = [4 : i64, 2.5' in text
    )
    assert program.get_stablehlo_bytecode()
    plain = stablehlo.exported_program_to_stablehlo(exported, composites=False)
    assert "stablehlo.composite" not in plain.get_stablehlo_text()
    for each in program, plain:
        torch.testing.assert_close(each(x), model(x))


@torch.library.custom_op("stablehlo_test::spread", mutates_args=())
def spread(x: torch.Tensor, factor: float, mode: str) -> tuple[torch.Tensor, torch.Tensor]:
    return x * factor, x.sum(1)


spread.register_fake(lambda x, *_: (torch.empty_like(x), x.new_empty(x.size(0))))


class Custom(nn.Module):
    def forward(self, x):
        scaled, total = spread(x, 0.5, "fast")
        return scaled + total[:, None]


def test_a_custom_op_becomes_a_custom_call_if_asked_for():
    exported = torch.export.export(Custom(), (torch.ones(2, 3),), dynamic_shapes=({0: Dim.DYNAMIC},))
    with pytest.raises(gnaw.GnawError, match="stablehlo_test.spread"):
        stablehlo.exported_program_to_stablehlo(exported)
    options = stablehlo.StableHLOExportOptions(custom_ops_allowed_in_graph={"stablehlo_test"})
    program = stablehlo.exported_program_to_stablehlo(exported, options)
    refined = str(gnaw.mlir.parse(gnaw.mlir.refine(program.get_stablehlo_bytecode(), ((5, 3),))))
    (call,) = re.findall(r"custom_call @stablehlo_test.spread.default.*", refined)
    assert 'mode = "fast"' in call and call.endswith("(tensor<5x3xf32>) -> (tensor<5x3xf32>, tensor<5xf32>)")


def test_iree_runs_an_export_at_other_sizes():
    import iree.compiler
    import iree.runtime

    model = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 3), nn.Softmax(1)).requires_grad_(False)
    sizes = ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},)
    exported = torch.export.export(model, (torch.randint(5, (2, 3)),), dynamic_shapes=sizes)
    text = stablehlo.exported_program_to_stablehlo(
        exported, inline_weights=True, for_iree=True
    ).get_stablehlo_text()
    built = iree.compiler.compile_str(text, target_backends=["llvm-cpu"], input_type="stablehlo")
    tokens = torch.randint(5, (4, 7))
    result = iree.runtime.load_vm_flatbuffer(built, driver="local-sync").main(tokens.numpy())
    torch.testing.assert_close(torch.tensor(result.to_host()), model(tokens))
