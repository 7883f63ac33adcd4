"""Folds, metrics and comparisons, for any model."""
