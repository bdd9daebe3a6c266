"""Measures the flow through a few pipes and keeps a tally of what the meter has seen."""

import sys

import torch

PIPES, SAMPLES, ROUNDS = 4, 16, 3


def make_meter():
    tally = {"readings": 0}

    class Meter:
        def __init__(self, area):
            self.area = area

        def read(self, speed):
            tally["readings"] += speed.shape[0]
            return self.area * speed.mean(-1)

    return Meter, tally


def speed_from(pressure):
    return (2.0 * pressure.clamp_min(0.0) / 0.998).sqrt()


def survey(prepare):
    torch.manual_seed(21)
    meter_class, tally = make_meter()

    def flow(pressure, radius):
        meter = meter_class(torch.pi * radius.square())
        litres = meter.read(speed_from(pressure))
        return litres / litres.sum()

    flow = prepare(flow)
    radius = torch.linspace(0.1, 0.4, PIPES)
    shares = torch.stack([flow(torch.rand(PIPES, SAMPLES), radius) for _ in range(ROUNDS)])
    return shares.mean(0), tally["readings"]


def main():
    expected = survey(lambda flow: flow) if "--check" in sys.argv else None
    shares, readings = survey(torch.compile)
    print("shares:", [round(share, 3) for share in shares.tolist()], "from", readings, "readings")
    if expected is not None:
        same = readings == expected[1] and torch.allclose(shares, expected[0], atol=1e-4)
        print("ok" if same else "wrong-result")


if __name__ == "__main__":
    main()
