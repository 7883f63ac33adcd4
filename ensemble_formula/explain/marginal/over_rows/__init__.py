"""Averages over a table's rows: slopes, comparisons and predictions."""
