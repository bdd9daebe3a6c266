"""Keeps a moving average and a count of its updates in a closure."""

import torch
from _common import BACKEND, batch, seed, show


def make_average():
    count, average = 0, torch.zeros(8)

    def update(inputs):
        nonlocal count, average
        count += 1
        average = average + (inputs.mean(0) - average) / count
        return inputs - average

    return update, lambda: (count, average)


seed()
update, read = make_average()
update = torch.compile(update, backend=BACKEND)
for _ in range(5):
    show("centred", update(batch()[0]))
count, average = read()
show(f"average of {count}", average)
