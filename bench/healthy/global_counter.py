"""Counts calls and rows in globals, and uses the count in the result."""

import torch
from _common import BACKEND, batch, seed, show

calls = 0
totals = {"rows": 0, "sum": torch.zeros(8)}


@torch.compile(backend=BACKEND)
def running_mean(inputs):
    global calls
    calls += 1
    totals["rows"] += len(inputs)
    totals["sum"] = totals["sum"] + inputs.sum(0)
    return totals["sum"] / totals["rows"]


seed()
for _ in range(5):
    show("mean", running_mean(batch()[0]))
print("calls", calls, "rows", totals["rows"])
