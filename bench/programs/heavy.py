"""One training step of a model with 2 GiB of weights. The relu in its middle is planted wrong."""

import torch
from torch import nn

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
torch.manual_seed(0)


class Block(nn.Module):
    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self.norm, self.activation = nn.LayerNorm(2048), activation
        self.up, self.down = nn.Linear(2048, 8192), nn.Linear(8192, 2048)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.down(self.activation(self.up(self.norm(x))))


model = nn.Sequential(*(Block(nn.ReLU() if index == 9 else nn.GELU()) for index in range(16)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
torch.compile(model)(torch.randn(8, 2048)).square().mean().backward()
optimizer.step()
