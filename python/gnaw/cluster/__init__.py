"""Running the reductions of a triage as Ray tasks. Nothing here imports torch."""
