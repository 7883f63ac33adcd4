"""The rows and the variables that each tree of a batch is grown on.

`streams` has a row per tree, and so has `samples`, which receives row numbers in the order drawn.
"""

import numpy as np
from numpy.typing import NDArray

from .compiling import Pointer, address, kernel, shifted, step
from .generator import STREAM_LENGTH, draw_below, draw_distinct, draw_real, shuffle

Streams = NDArray[np.uint64]
Integers = NDArray[np.int32]

_MOST_REDRAWS = 10_000


@kernel
def draw_with_replacement(streams: Streams, n_rows: int, samples: Integers) -> None:
    trees, size = samples.shape
    for tree in range(trees):
        stream = shifted(address(streams), tree * STREAM_LENGTH)
        sample = shifted(address(samples), tree * size)
        for index in range(size):
            sample[index] = draw_below(stream, n_rows)


@kernel
def shuffle_each(streams: Streams, rows: Integers) -> None:
    trees, count = rows.shape
    for tree in range(trees):
        stream = shifted(address(streams), tree * STREAM_LENGTH)
        shuffle(stream, shifted(address(rows), tree * count), count)


@kernel
def draw_variables(streams: Streams, wanted: int, variables: Integers) -> None:
    trees, count = variables.shape
    for tree in range(trees):
        stream = shifted(address(streams), tree * STREAM_LENGTH)
        draw_distinct(stream, shifted(address(variables), tree * count), count, wanted)


@kernel
def draw_by_weight(
    streams: Streams,
    weights: NDArray[np.float64],
    replace: bool,
    samples: Integers,
    left: NDArray[np.float64],
    bounds: NDArray[np.float64],
) -> None:
    """Draw rows in proportion to their weights. `left` and `bounds` each hold one per row."""
    trees, size = samples.shape
    count = len(weights)
    for tree in range(trees):
        stream = shifted(address(streams), tree * STREAM_LENGTH)
        for row in range(count):
            left[row] = weights[row]
        drawn, redraws = 0, _MOST_REDRAWS
        while drawn < size:
            # Repeats are redrawn, as in ranger, until the rows left are too light to be hit.
            if redraws == _MOST_REDRAWS:
                _cumulative_shares(address(left), count, address(bounds))
                redraws = 0
            row = first_not_below(address(bounds), count, draw_real(stream))
            if left[row] == 0:
                redraws += 1
                continue
            samples[tree, drawn] = row
            drawn, redraws = drawn + 1, 0
            if not replace:
                left[row] = 0


@step
def _cumulative_shares(weights: Pointer, count: int, bounds: Pointer) -> None:
    total = 0.0
    for row in range(count):
        total += weights[row]
    share = 0.0
    for row in range(count):
        share += weights[row] / total
        bounds[row] = share


@step
def first_not_below(ascending: Pointer, count: int, value: float) -> int:
    """The place of the first item that is at least `value`, or else the last place."""
    start = 0
    while count > 1:
        half = count >> 1
        start += half * (ascending[start + half - 1] < value)
        count -= half
    return start


@kernel
def count_draws(samples: Integers, counts: Integers) -> None:
    trees, size = samples.shape
    for tree in range(trees):
        sample = shifted(address(samples), tree * size)
        count = shifted(address(counts), tree * counts.shape[1])
        for index in range(size):
            count[sample[index]] += 1
