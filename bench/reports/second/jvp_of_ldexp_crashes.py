"""Decodes block floating point weights, and finds how an error in them moves a layer's output."""

import sys

import torch

ROWS, COLUMNS, BATCH = 4, 6, 3


def load_weights():
    mantissas = 2.0 * torch.rand(ROWS, COLUMNS) - 1.0
    exponents = torch.randint(-2, 3, (ROWS, COLUMNS)).float()
    return mantissas, exponents


def rounding_error(mantissas):
    return (mantissas * 16.0).round() / 16.0 - mantissas


def drift(mantissas, exponents, signals):
    def layer(mantissas):
        return torch.tanh(signals @ torch.ldexp(mantissas, exponents).t())

    output, change = torch.func.jvp(layer, (mantissas,), (rounding_error(mantissas),))
    return change.norm(dim=1) / output.norm(dim=1)


def study(drift):
    torch.manual_seed(31)
    return drift(*load_weights(), torch.randn(BATCH, COLUMNS))


def main():
    expected = study(drift) if "--check" in sys.argv else None
    errors = study(torch.compile(drift, backend="aot_eager"))
    print("relative errors:", [round(error, 4) for error in errors.tolist()])
    if expected is not None:
        print("ok" if torch.allclose(errors, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
