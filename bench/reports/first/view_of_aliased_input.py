"""Cools a metal plate step by step and logs the temperatures just below its top edge."""

import sys

import torch

ROWS, COLUMNS, STEPS = 10, 12, 3


def make_plate():
    generator = torch.Generator().manual_seed(3)
    gradient = torch.linspace(90.0, 30.0, ROWS).unsqueeze(1)
    plate = gradient + torch.rand(ROWS, COLUMNS, generator=generator)
    airflow = torch.rand(COLUMNS, generator=generator)
    return plate, airflow


def retention(airflow):
    chill = torch.sigmoid(airflow * 3.0 - 1.0)
    return 1.0 - 0.05 * chill


def roughness(field):
    across = field[:, 1:] - field[:, :-1]
    return across.square().mean().sqrt()


def cool(plate, interior, airflow):
    keep = retention(airflow)
    plate.mul_(keep)
    probe = interior[0]
    return probe, roughness(interior), keep.min()


def simulate(step):
    plate, airflow = make_plate()
    interior = plate[2:-2]
    log = []
    for _ in range(STEPS):
        probe, rough, fastest = step(plate, interior, airflow)
        log.append(torch.stack([probe.mean(), rough, fastest]))
    return torch.stack(log)


def main():
    expected = simulate(cool) if "--check" in sys.argv else None
    log = simulate(torch.compile(cool))
    for number, (probe, rough, _) in enumerate(log.tolist()):
        print(f"step {number}: probe {probe:.2f}, roughness {rough:.3f}")
    if expected is not None:
        print("ok" if torch.allclose(log, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
