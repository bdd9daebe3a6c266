"""StableHLO: PyTorch decomposes a graph, libgnaw lowers it, and jaxlib serialises and runs it."""
