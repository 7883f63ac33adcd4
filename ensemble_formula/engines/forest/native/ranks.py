"""Numbering the distinct rows of a matrix, with a hash table that lasts between calls."""

import numpy as np
from numpy.typing import NDArray

from .compiling import high_product, kernel


@kernel
def encode_rows(
    rows: NDArray[np.uint64],
    known: NDArray[np.uint64],
    n_known: int,
    table: NDArray[np.int32],
    codes: NDArray[np.uint16],
) -> int:
    """Fill `codes` with places in `known`, adding new rows. Gives their new count, or -1 if full.

    `table` holds places in `known`, or -1 where it is free, and must be the longer of the two.
    """
    width = rows.shape[1]
    for row in range(len(rows)):
        mixed = np.uint64(0)
        for column in range(width):
            mixed ^= rows[row, column]
            mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
        slot = high_product(mixed, np.uint64(len(table)))
        while table[slot] >= 0:
            same = True
            for column in range(width):
                same &= known[table[slot], column] == rows[row, column]
            if same:
                break
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            if n_known == len(known):
                return -1
            for column in range(width):
                known[n_known, column] = rows[row, column]
            table[slot] = n_known
            n_known += 1
        codes[row] = table[slot]
    return n_known
