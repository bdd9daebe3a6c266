"""Workarounds as edits of the user's files. Nothing here imports torch."""
