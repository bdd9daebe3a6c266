"""Cases whose ops are StableHLO's. Nothing here imports torch."""
