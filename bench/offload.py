"""How far the peak of memory rises while gnaw.minifier reduces a chain of large tensors."""

import re
import tempfile
from pathlib import Path

import gnaw
import torch
from measure import print_head, print_row
from torch import fx

COUNT, MIB = 120, 16


def chain(x: torch.Tensor) -> torch.Tensor:
    for step in range(COUNT):
        x = x.relu() if step == COUNT // 2 else x.sin()
    return x


def fails(module: fx.GraphModule, inputs: list[torch.Tensor]) -> bool:
    module(*inputs)
    return any(node.target == "relu" for node in module.graph.nodes)


def read_mib(name: str) -> int:
    return int(re.findall(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) >> 10


def main() -> None:
    gnaw.minifier(fx.symbolic_trace(lambda x: x.sin().relu()), [torch.ones(1)], fails, lambda *_: None)
    module, inputs = fx.symbolic_trace(chain), [torch.randn(MIB << 18)]
    Path("/proc/self/clear_refs").write_text("5")
    before = read_mib("VmHWM")
    with tempfile.TemporaryDirectory() as folder:
        reduced, _ = gnaw.minifier(
            module, inputs, fails, lambda *_: None, save_dir=folder, offload_to_disk=True
        )
    rise = read_mib("VmHWM") - before
    print_head("Tensors", "Nodes left", "Rise of the peak", "In tensors")
    print_row([f"{COUNT} × {MIB} MiB", len(reduced.graph.nodes), f"{rise} MiB", f"{rise / MIB:.1f}"])


if __name__ == "__main__":
    main()
