"""Trains a small transformer, and prints the mean processor time of steps 129 to 255, in seconds."""

import statistics
import sys
import time

import torch
from torch import nn

tokens = int(sys.argv[1])
torch.set_num_threads(1)
torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True)
model = nn.Sequential(nn.Embedding(256, 128), nn.TransformerEncoder(layer, 2), nn.Linear(128, 256))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


@torch.compile
def loss_of(batch: torch.Tensor) -> torch.Tensor:
    return nn.functional.cross_entropy(model(batch).flatten(0, 1), batch.flatten())


seconds = []
for _ in range(255):
    batch = torch.randint(256, (2, tokens // 2))
    start = time.process_time()
    optimizer.zero_grad()
    loss_of(batch).backward()
    optimizer.step()
    seconds.append(time.process_time() - start)
print(f"step {statistics.mean(seconds[128:])}")
