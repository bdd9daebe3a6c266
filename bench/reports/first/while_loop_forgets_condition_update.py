"""Drives a rover through three legs of a trip and keeps track of its battery."""

import sys

import torch
from torch import nn

LEGS, MOVES = 3, 4


class Rover(nn.Module):
    def __init__(self):
        super().__init__()
        self.planner = nn.Linear(2, 2)
        self.register_buffer("battery", torch.tensor([100.0, 80.0]))

    def heading(self, position, goal):
        offset = goal - position
        return torch.tanh(offset + 0.1 * self.planner(offset))

    def forward(self, position, goal):
        heading = self.heading(position, goal)
        self.battery.mul_(0.95)

        def keep_going(moves, position):
            self.battery.sub_(0.5)
            return moves < MOVES

        def move(moves, position):
            return moves + 1, position + 0.25 * heading

        _, position = torch.while_loop(keep_going, move, (torch.tensor(0), position))
        return position, (goal - position).norm(), self.battery.clone()


@torch.no_grad()
def travel(prepare):
    torch.manual_seed(17)
    rover = Rover()
    drive = prepare(rover)
    position, goal = torch.zeros(2), torch.tensor([4.0, -3.0])
    diary = []
    for _ in range(LEGS):
        position, left, charge = drive(position, goal)
        diary.append(torch.stack([left, charge.sum()]))
    return torch.stack(diary)


def main():
    expected = travel(lambda rover: rover) if "--check" in sys.argv else None
    diary = travel(torch.compile)
    for leg, (left, charge) in enumerate(diary.tolist()):
        print(f"leg {leg}: {left:.2f} m to go, charge {charge:.2f}")
    if expected is not None:
        print("ok" if torch.allclose(diary, expected, atol=1e-3) else "wrong-result")


if __name__ == "__main__":
    main()
