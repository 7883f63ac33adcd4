"""A table's columns as the vectors that formulas compute with."""
