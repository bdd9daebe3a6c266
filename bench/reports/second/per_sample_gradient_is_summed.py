"""Finds, for each player, how the rating responds to each of that player's statistics."""

import sys

import torch

PLAYERS, STATISTICS = 5, 4
COUNTED = torch.tensor([1, 3])
WORTH = torch.tensor([0.7, -0.4])


def rating(line):
    columns = torch.stack([line[..., number] for number in range(STATISTICS)], dim=-1)
    return (columns.index_select(-1, COUNTED) * WORTH).sum(-1)


def explain(table, minutes):
    table = table / minutes.unsqueeze(1) * 90.0
    slopes, ratings = torch.func.vmap(torch.func.grad_and_value(rating))(table)
    return slopes, ratings - ratings.mean()


def season(explain):
    torch.manual_seed(39)
    return explain(10.0 * torch.rand(PLAYERS, STATISTICS), 45.0 + 45.0 * torch.rand(PLAYERS))


def main():
    expected = season(explain) if "--check" in sys.argv else None
    slopes, ratings = season(torch.compile(explain, dynamic=True))
    best = int(ratings.argmax())
    print(f"best player {best}, slopes", [round(slope, 2) for slope in slopes[best].tolist()])
    if expected is not None:
        same = torch.allclose(slopes, expected[0], atol=1e-4)
        print("ok" if same and torch.allclose(ratings, expected[1], atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
