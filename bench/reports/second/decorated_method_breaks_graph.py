"""Scores moves in a board game and picks one among the legal ones, all in a single graph."""

import sys

import torch
from torch import nn

SQUARES, HIDDEN, GAMES = 9, 16, 4


class Choice:
    def __init__(self, scores, legal):
        self.chances = scores.masked_fill(~legal, -1e4).softmax(-1)

    def doubt(self):
        return -(self.chances * (self.chances + 1e-9).log()).sum(-1)

    @torch.no_grad()
    def best(self):
        return self.chances.argmax(-1)


class Player(nn.Module):
    def __init__(self):
        super().__init__()
        self.look = nn.Linear(SQUARES, HIDDEN)
        self.judge = nn.Linear(HIDDEN, SQUARES)

    def forward(self, boards):
        choice = Choice(self.judge(self.look(boards).tanh()), boards == 0)
        return choice.best(), choice.doubt()


def main():
    torch.manual_seed(27)
    player = Player()
    boards = torch.randint(-1, 2, (GAMES, SQUARES)).float()
    expected = player(boards) if "--check" in sys.argv else None
    moves, doubt = torch.compile(player, fullgraph=True)(boards)
    print("moves:", moves.tolist(), f"doubt: {doubt.mean():.3f}")
    if expected is not None:
        same = torch.equal(moves, expected[0]) and torch.allclose(doubt, expected[1], atol=1e-4)
        print("ok" if same else "wrong-result")


if __name__ == "__main__":
    main()
