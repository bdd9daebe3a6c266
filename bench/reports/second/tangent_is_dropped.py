"""Prices a few bonds, and finds by forward differentiation how they respond to interest rates."""

import sys

import torch
from torch.autograd import forward_ad

BONDS, YEARS = 4, 10


def load_market():
    generator = torch.Generator().manual_seed(32)
    rates = 0.02 + 0.002 * torch.arange(YEARS)
    return rates, 5.0 * torch.rand(BONDS, 1, generator=generator)


def price(rates, coupons):
    discount = torch.exp(-rates.cumsum(0))
    return (coupons * discount).sum(1) + 100.0 * discount[-1]


def assess(price):
    rates, coupons = load_market()
    with forward_ad.dual_level():
        shifted = forward_ad.make_dual(rates, torch.full_like(rates, 0.01))
        value, change = forward_ad.unpack_dual(price(shifted, coupons))
    if change is None:  # the price does not depend on the rates
        change = torch.zeros_like(value)
    return torch.stack([value, change], dim=1)


def main():
    expected = assess(price) if "--check" in sys.argv else None
    table = assess(torch.compile(price))
    for value, change in table.tolist():
        print(f"price {value:.2f}, {change:+.2f} for one point")
    if expected is not None:
        print("ok" if torch.allclose(table, expected, atol=1e-3) else "wrong-result")


if __name__ == "__main__":
    main()
