"""Backends for torch.compile that go wrong, or only seem to, in the ways of a GPU."""

import os
import time

import torch


def _find(module, target):
    return [node for node in module.graph.nodes if node.target is target]


def _replace(module, target, function):
    for node in _find(module, target):
        node.target = function
    module.recompile()
    return module.forward


def _off(x):
    return torch.erf(x) + 1


def wrong(module, _):
    return _replace(module, torch.erf, _off)


def wrong_beside_triton(module, _):
    return wrong(module, _) if "triton_kernel_wrapper" in module.code else module.forward


def _steep(x):
    return torch.erf(x) + (x - x.detach())


def wrong_gradient(module, _):
    return _replace(module, torch.erf, _steep)


def _out_of_range_when_large(x):
    return torch.erf(x)[
        (x.abs().max() > 1000).long().expand(len(x)) * 10**6 + torch.arange(len(x), device=x.device)
    ]


def faults_when_large(module, _):
    return _replace(module, torch.erf, _out_of_range_when_large)


def _cut_to_tf32(x):
    cut = (x.detach().view(torch.int32) & -(1 << 13)).view(torch.float32)
    return x + (cut - x.detach())


def _mm_in_tf32(a, b):
    return torch.mm(_cut_to_tf32(a).double(), _cut_to_tf32(b).double()).float()


def uses_tf32(module, _):
    """As a kernel may where TF32 is allowed, though eager mode's does not."""
    return _replace(module, torch.mm, _mm_in_tf32)


def notes_its_gpu(module, inputs):
    with open("gpus", "a") as file:
        print(torch.cuda.get_device_properties(inputs[0].device).uuid, file=file)
    return wrong(module, inputs)


def needs_the_whole_gpu(module, inputs):
    """Two of these never fit together."""
    hoard = torch.empty(torch.cuda.mem_get_info()[1] * 6 // 10, dtype=torch.uint8, device="cuda")
    time.sleep(0.3)
    del hoard
    torch.cuda.empty_cache()
    return wrong(module, inputs)


def out_of_memory_on_lgamma(module, inputs):
    if _find(module, torch.lgamma) and not _find(module, torch.erf):
        torch.empty(2 * torch.cuda.mem_get_info()[1], dtype=torch.uint8, device="cuda")
    return wrong(module, inputs)


def leave_free(size):
    """Fills the GPU but for `size` bytes. Queries, which come after the program, find it empty."""
    torch.cuda.empty_cache()
    return torch.empty(torch.cuda.mem_get_info()[0] - size, dtype=torch.uint8, device="cuda")


def break_replays():
    """Whatever a CUDA graph returns from its first replay on is wrong."""
    from torch._inductor.cudagraph_trees import CUDAGraphNode

    run = CUDAGraphNode.run
    CUDAGraphNode.run = lambda node, inputs: [output + 1 for output in run(node, inputs)]


if os.environ.get("BREAK_REPLAYS"):
    break_replays()
