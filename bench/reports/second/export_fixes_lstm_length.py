"""Exports a gesture recognizer for recordings of any length, and labels a few recordings."""

import sys

import torch
from torch import nn

AXES, HIDDEN, GESTURES = 3, 8, 4
LENGTHS = (6, 9, 14)


class Recognizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.lift = nn.Linear(AXES, HIDDEN)
        self.memory = nn.LSTM(HIDDEN, HIDDEN, batch_first=True)
        self.head = nn.Linear(HIDDEN, GESTURES)

    def forward(self, motion):
        motion = motion - motion.mean(1, keepdim=True)
        states, _ = self.memory(self.lift(motion).relu())
        return self.head(states.mean(1)).log_softmax(-1)


@torch.no_grad()
def main():
    torch.manual_seed(33)
    model = Recognizer().eval()
    recordings = [torch.randn(2, length, AXES) for length in LENGTHS]
    expected = torch.cat([model(motion) for motion in recordings]) if "--check" in sys.argv else None
    shapes = {"motion": {1: torch.export.Dim("length", min=2, max=64)}}
    recognize = torch.export.export(model, (recordings[0],), dynamic_shapes=shapes).module()
    scores = torch.cat([recognize(motion) for motion in recordings])
    print("gestures:", scores.argmax(-1).tolist())
    if expected is not None:
        print("ok" if torch.allclose(scores, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
