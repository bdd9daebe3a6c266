"""Fits a linear model whose weights are rounded to quarters, with functional gradients."""

import sys

import torch

FEATURES, SAMPLES, STEPS = 5, 32, 4


class RoundThrough(torch.autograd.Function):
    @staticmethod
    def forward(values):
        return (values * 4.0).round() / 4.0

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def backward(ctx, slope):
        return slope.clamp(-1.0, 1.0)


def cost(weights, features, targets):
    guesses = features @ RoundThrough.apply(weights)
    return (guesses - targets).square().mean() + 0.01 * weights.square().sum()


def improve(weights, features, targets):
    features = features - features.mean(0)
    return weights - 0.2 * torch.func.grad(cost)(weights, features, targets)


def fit(improve):
    torch.manual_seed(25)
    features, weights = torch.randn(SAMPLES, FEATURES), 0.1 * torch.randn(FEATURES)
    targets = features @ torch.linspace(-1.0, 1.0, FEATURES)
    for _ in range(STEPS):
        weights = improve(weights, features, targets)
    return weights


def main():
    expected = fit(improve) if "--check" in sys.argv else None
    weights = fit(torch.compile(improve))
    print("weights:", [round(weight, 3) for weight in weights.tolist()])
    if expected is not None:
        print("ok" if torch.allclose(weights, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
