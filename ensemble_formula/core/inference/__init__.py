"""The bases of every model with a coefficient table."""
