"""Runs a GPT-2 that refines one layer's activations in a loop, and pays for it from a budget."""

import torch
from _gpt2 import build, report, text
from torch import nn

ROUNDS = 4


class Refiner(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("budget", torch.tensor([100.0, 80.0]))

    def forward(self, hidden):
        self.budget.mul_(0.95)

        def keep_going(rounds, state):
            self.budget.sub_(0.5)
            return rounds < ROUNDS

        def refine(rounds, state):
            return rounds + 1, state + 0.25 * state.tanh()

        _, hidden = torch.while_loop(keep_going, refine, (torch.tensor(0), hidden))
        return hidden * self.budget.mean() / 50.0


@torch.no_grad()
def run(prepare):
    model = build(Refiner)
    encode = prepare(model)
    return [encode(text()), encode(text()), model.adapter.budget]


if __name__ == "__main__":
    report(run, torch.compile)
