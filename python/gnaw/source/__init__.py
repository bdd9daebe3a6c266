"""Whole calls of compiled code: rehearsing them, comparing them, and writing them as Python source."""
