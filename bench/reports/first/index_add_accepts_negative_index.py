"""Books batches of deliveries into warehouse stock, and sets aside the batches that cannot be booked."""

import sys

import torch

WAREHOUSES, GOODS = 5, 4
CODES = {"north": 0, "east": 1, "south": 2, "west": 3, "central": 4}
BATCHES = (
    ("north", "south", "south", "east"),
    ("west", "airport", "north", "east"),
    ("central", "west", "east", "north"),
)


def usable(crates, damage):
    share = (1.0 - damage).clamp(0.5, 1.0)
    return (crates * share.unsqueeze(1)).floor()


def book(stock, places, crates, damage):
    stock = stock * 0.98
    stock = stock.index_add(0, places, usable(crates, damage))
    fullest = (stock.sum(1) / 400.0).max()
    return stock, fullest


def run_day(book):
    generator = torch.Generator().manual_seed(10)
    stock = torch.full((WAREHOUSES, GOODS), 25.0)
    set_aside = []
    for number, names in enumerate(BATCHES):
        places = torch.tensor([CODES.get(name, -1) for name in names])
        crates = torch.randint(5, 30, (len(names), GOODS), generator=generator).float()
        damage = 0.3 * torch.rand(len(names), generator=generator)
        try:
            stock, _ = book(stock, places, crates, damage)
        except (IndexError, RuntimeError):
            set_aside.append(number)
    return stock, set_aside


def main():
    expected = run_day(book) if "--check" in sys.argv else None
    stock, set_aside = run_day(torch.compile(book))
    print("stock:", [round(total) for total in stock.sum(1).tolist()])
    print("set aside:", set_aside)
    if expected is not None:
        same = set_aside == expected[1] and torch.allclose(stock, expected[0], atol=1e-3)
        print("ok" if same else "wrong-result")


if __name__ == "__main__":
    main()
