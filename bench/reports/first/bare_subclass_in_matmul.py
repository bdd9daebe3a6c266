"""Ranks catalogue items against a few search queries by the similarity of their embeddings."""

import sys

import torch
from torch import nn

WIDTH, ITEMS, QUERIES = 16, 30, 5


class Embeddings(torch.Tensor):
    """Rows that live in the shared search space."""


def load_embeddings(count, seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(count, WIDTH, generator=generator).as_subclass(Embeddings)


def lengths(rows):
    return rows.square().sum(-1, keepdim=True).sqrt().clamp_min(1e-6)


class Ranker(nn.Module):
    def __init__(self, temperature):
        super().__init__()
        self.temperature = temperature
        self.register_buffer("popularity", torch.linspace(1.0, 50.0, ITEMS))

    def forward(self, queries, catalogue):
        similarity = queries @ catalogue.t()
        similarity = similarity / lengths(queries) / lengths(catalogue).t()
        prior = 0.1 * self.popularity.log()
        return (similarity / self.temperature + prior).softmax(-1)


@torch.no_grad()
def search(ranker):
    queries = load_embeddings(QUERIES, seed=1)
    catalogue = load_embeddings(ITEMS, seed=2)
    return ranker(queries, catalogue)


def main():
    ranker = Ranker(temperature=0.2)
    expected = search(ranker) if "--check" in sys.argv else None
    chances = search(torch.compile(ranker))
    print("best items:", chances.argmax(-1).tolist())
    if expected is not None:
        print("ok" if torch.allclose(chances, expected, atol=1e-5) else "wrong-result")


if __name__ == "__main__":
    main()
