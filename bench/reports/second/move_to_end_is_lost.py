"""Recommends articles to readers, and keeps the profiles of the latest readers in memory."""

import sys
from collections import OrderedDict

import torch
import torch.nn.functional as F

WIDTH, ARTICLES, CAPACITY = 8, 12, 3
VISITS = ("ada", "bo", "cy", "ada", "di", "ada", "bo")


def load_profile(name):
    return torch.randn(WIDTH, generator=torch.Generator().manual_seed(sum(name.encode())))


def recommend(profiles, name, articles, age):
    profiles.move_to_end(name)
    taste = F.normalize(profiles[name], dim=0)
    appeal = articles @ taste - 0.1 * age.log1p()
    return appeal.softmax(0)


def serve(recommend):
    torch.manual_seed(22)
    articles, age = torch.randn(ARTICLES, WIDTH), 30.0 * torch.rand(ARTICLES)
    profiles, loaded, picks = OrderedDict(), [], []
    for name in VISITS:
        if name not in profiles:
            if len(profiles) == CAPACITY:
                profiles.popitem(last=False)
            profiles[name] = load_profile(name)
            loaded.append(name)
        picks.append(int(recommend(profiles, name, articles, age).argmax()))
    return picks, loaded


def main():
    expected = serve(recommend) if "--check" in sys.argv else None
    picks, loaded = serve(torch.compile(recommend))
    print("picks:", picks)
    print("loaded:", loaded)
    if expected is not None:
        print("ok" if (picks, loaded) == expected else "wrong-result")


if __name__ == "__main__":
    main()
