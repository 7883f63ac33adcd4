"""Least squares and generalised linear models, on arrays."""
