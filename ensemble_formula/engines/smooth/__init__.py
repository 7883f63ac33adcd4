"""Penalised, kernel and neural models, on arrays."""
