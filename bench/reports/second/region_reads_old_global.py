"""Spreads heat over a ring of rooms for a few hours, with one compiled region for every hour."""

import sys
from dataclasses import dataclass

import torch

ROOMS, HOURS = 8, 3


@dataclass
class Building:
    warmth: torch.Tensor


current = Building(torch.zeros(ROOMS))


@torch.compiler.nested_compile_region
def next_hour():
    warmth = current.warmth
    return 0.5 * warmth + 0.2 * (warmth.roll(1) + warmth.roll(-1))


def forecast(warmth, outside):
    global current
    for _ in range(HOURS):
        current = Building(warmth)
        warmth = next_hour()
    return (warmth + outside).clamp(-10.0, 40.0)


def run(forecast):
    torch.manual_seed(26)
    readings, outside = 60.0 + 20.0 * torch.rand(ROOMS), torch.tensor(4.0)
    return forecast((readings - 32.0) / 1.8 - outside, outside)


def main():
    expected = run(forecast) if "--check" in sys.argv else None
    degrees = run(torch.compile(forecast))
    print("degrees:", [round(value, 1) for value in degrees.tolist()])
    if expected is not None:
        print("ok" if torch.allclose(degrees, expected, atol=1e-3) else "wrong-result")


if __name__ == "__main__":
    main()
