"""An ordinary torch.compile program: a model of a library with one case's ops in the middle of it.

    python program.py cases/NAME.py [--model gpt2|resnet] [--layers 4] [--width 64] [--check]

It runs the compiled model once, as a user's script would. With --check it also runs the model
eagerly and prints `ok` or `wrong-result`; every other kind of failure shows itself.
"""

import argparse
import copy
import importlib
import sys
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2Model


class Planted(torch.nn.Module):
    """Runs the case's ops beside a part of a block and mixes their result into the hidden state."""

    def __init__(self, mlp, case, width):
        super().__init__()
        self.mlp, self.trigger, self.wired = mlp, case.trigger, getattr(case, "WIRED", True)
        self.mix = torch.nn.Parameter(torch.randn(width))
        self.operands = ()

    def forward(self, hidden):
        operands = self.operands
        if self.wired:  # always true, but it makes the operands depend on the layers before
            live = hidden.detach().abs().sum() >= 0
            operands = [torch.where(live, x, torch.zeros_like(x)) for x in operands]
        result = self.trigger(*operands)
        signal = result.real if result.is_complex() else result
        signal = signal.float().nan_to_num(3.0, 2.0, -2.0).flatten()
        phase = torch.arange(signal.numel(), dtype=torch.float32).mul(0.7).cos()
        return self.mlp(hidden) + self.mix * (signal * phase).sum().sin()


class Model(torch.nn.Module):
    def __init__(self, case, layers, width):
        super().__init__()
        config = GPT2Config(
            n_layer=layers,
            n_embd=width,
            n_head=4,
            vocab_size=512,
            n_positions=64,
            use_cache=False,
            bos_token_id=0,
            eos_token_id=0,
        )
        self.gpt2 = GPT2Model(config)
        self.at = layers // 2
        self.early = getattr(case, "early", lambda *operands: operands)  # ops that run before the first layer
        self.gpt2.h[self.at].mlp = Planted(self.gpt2.h[self.at].mlp, case, width)

    def forward(self, tokens, *operands):
        planted = self.gpt2.h[self.at].mlp
        planted.operands = self.early(*operands)
        hidden = self.gpt2(input_ids=tokens).last_hidden_state
        planted.operands = ()
        return hidden


class ResNet(torch.nn.Module):
    def __init__(self, case, layers, width):
        from transformers import ResNetConfig, ResNetModel

        super().__init__()
        depths = [layers // 2, layers - layers // 2]
        config = ResNetConfig(
            embedding_size=width, hidden_sizes=[width, 2 * width], depths=depths, layer_type="basic"
        )
        self.resnet = ResNetModel(config)
        self.early = getattr(case, "early", lambda *operands: operands)
        block = self.resnet.encoder.stages[1].layers[0]
        block.layer = Planted(block.layer, case, 1)

    def forward(self, images, *operands):
        planted = self.resnet.encoder.stages[1].layers[0].layer
        planted.operands = self.early(*operands)
        hidden = self.resnet(images).last_hidden_state
        planted.operands = ()
        return hidden


def step(model, case, tokens):
    """One call of the model. Returns all that a caller can see: output, operands, gradients."""
    operands = case.inputs()
    if not case.BACKWARD:
        with torch.no_grad():
            return [model(tokens, *operands), *operands]
    operands = [x.requires_grad_(x.is_floating_point()) for x in operands]
    hidden = model(tokens, *operands)
    hidden[..., ::2].sum().backward()
    return [hidden.detach(), *(x.grad for x in operands if x.grad is not None)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case")
    parser.add_argument("--model", choices=["gpt2", "resnet"], default="gpt2")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()

    sys.path.insert(0, str(Path(args.case).parent))
    case = importlib.import_module(Path(args.case).stem)
    torch.manual_seed(0)
    model = (Model if args.model == "gpt2" else ResNet)(case, args.layers, args.width).eval()
    tokens = torch.randint(0, 512, (2, 32)) if args.model == "gpt2" else torch.randn(2, 3, 32, 32)
    expected = step(copy.deepcopy(model), case, tokens) if args.check else None
    actual = step(torch.compile(model, dynamic=case.DYNAMIC), case, tokens)
    if args.check:
        same = all(
            torch.allclose(a, e, 1e-3, 1e-3, equal_nan=True) for a, e in zip(actual, expected, strict=True)
        )
        print("ok" if same else "wrong-result")


if __name__ == "__main__":
    main()
