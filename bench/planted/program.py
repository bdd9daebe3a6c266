"""An ordinary AOTInductor program, with a dynamic batch size. It only builds its package."""

import faults  # noqa: F401
import torch


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = torch.nn.Linear(4, 8), torch.nn.Linear(8, 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.up(x).relu()
        return self.down(hidden).tanh()


torch.manual_seed(0)
batch = torch.export.Dim("batch", max=64)
program = torch.export.export(Model().eval(), (torch.randn(3, 4),), dynamic_shapes=[{0: batch}])
torch._inductor.aoti_compile_and_package(program)
