"""Keeps a board of the latest river levels, and prints a copy of it in feet after each update."""

import sys

import torch

DAYS, GAUGES, UPDATES = 4, 5, 3
FEET_PER_METRE = 3.281


def calibrate(volts):
    return (0.8 * volts + 0.05 * volts.square()).clamp(0.0, 6.0)


def post(board, volts):
    today = calibrate(volts).mean(0, keepdim=True)
    sheet = torch.slice_scatter(board, today, dim=0, start=0, end=1)
    board.copy_(sheet)
    return sheet, today.amax() > 4.0


def watch(post):
    torch.manual_seed(37)
    board = 1.0 + torch.rand(DAYS, GAUGES)
    means = []
    for _ in range(UPDATES):
        sheet, _ = post(board, 5.0 * torch.rand(6, GAUGES))
        sheet *= FEET_PER_METRE
        means.append(sheet.mean())
    return torch.stack(means)


def main():
    expected = watch(post) if "--check" in sys.argv else None
    means = watch(torch.compile(post))
    print("mean levels in feet:", [round(mean, 2) for mean in means.tolist()])
    if expected is not None:
        print("ok" if torch.allclose(means, expected, atol=1e-3) else "wrong-result")


if __name__ == "__main__":
    main()
