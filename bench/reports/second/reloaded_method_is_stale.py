"""Bills households for power, and patches the tariff in the running process between two months."""

import sys

import torch

HOMES, HOURS = 6, 24


def make_tariff():
    class Tariff:
        standing = 4.0

        def charge(self, usage):
            return self.standing + 0.3 * usage.sum(-1)

    return Tariff()


def revised_charge(self, usage):
    return self.standing + 0.2 * usage.sum(-1) + 1.5 * usage.amax(-1)


def hot_patch(owner, name, replacement):
    """Updates a function in place, as an autoreloader does, so that its holders see the change."""
    getattr(owner, name).__code__ = replacement.__code__


def bill(tariff, drawn, solar):
    usage = (drawn - 0.9 * solar).relu()
    credit = 0.05 * (solar - drawn).relu().sum(-1)
    return 1.2 * (tariff.charge(usage) - credit)


def two_months(bill):
    torch.manual_seed(24)
    tariff = make_tariff()
    march = bill(tariff, 2.0 * torch.rand(HOMES, HOURS), torch.rand(HOMES, HOURS))
    hot_patch(type(tariff), "charge", revised_charge)
    april = bill(tariff, 2.0 * torch.rand(HOMES, HOURS), torch.rand(HOMES, HOURS))
    return torch.stack([march, april])


def main():
    expected = two_months(bill) if "--check" in sys.argv else None
    bills = two_months(torch.compile(bill))
    print("takings:", [round(total, 2) for total in bills.sum(1).tolist()])
    if expected is not None:
        print("ok" if torch.allclose(bills, expected, atol=1e-3) else "wrong-result")


if __name__ == "__main__":
    main()
