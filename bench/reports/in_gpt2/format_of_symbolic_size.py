"""Runs a GPT-2 on batches of several sizes, and keeps a caption for the latest one."""

import torch
from _gpt2 import build, report, text
from torch import nn


class Captioner(nn.Module):
    def __init__(self):
        super().__init__()
        self.caption = ""

    def forward(self, hidden):
        self.caption = f"{hidden.size(0):3d} texts"
        return hidden - hidden.mean(-1, keepdim=True)


@torch.no_grad()
def run(prepare):
    model = build(Captioner)
    encode = prepare(model)
    results = []
    for batch in (4, 4, 3):
        results.append(encode(text(batch=batch)))
        print(model.adapter.caption)
    return results


if __name__ == "__main__":
    report(run, torch.compile)
