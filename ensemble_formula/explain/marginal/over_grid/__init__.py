"""Means over a grid of levels, their contrasts, and adjustments for many tests."""
