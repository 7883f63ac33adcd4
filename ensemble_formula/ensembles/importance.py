"""How much a model's predictions depend on each column of the data."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats

# Rows for each column: more when there are few columns to vary.
_ROWS_IN_ALL = 10_000
_FEWEST_ROWS = 300
_MOST_ROWS = 2_000
# The work grows with the square of the columns, so past 500 of them the rows are cut further.
_CELLS_IN_ALL = 150_000_000
_FEWEST_ROWS_IF_WIDE = 10
_CELLS_PER_BATCH = 10_000_000


def sensitivity(
    estimates: Callable[[pd.DataFrame], Floats], table: pd.DataFrame, columns: Sequence[str]
) -> Floats:
    """Half the mean squared change in prediction between two random values of each column.

    This is Sobol's total effect. It uses no response, and neither value is the row's own, so a
    forest earns nothing for having memorised its training rows.
    """
    generator = np.random.default_rng(0)
    width = max(len(columns), 1)
    size = int(np.clip(_ROWS_IN_ALL // width, _FEWEST_ROWS, _MOST_ROWS))
    size = min(size, max(_CELLS_IN_ALL // (2 * width**2), _FEWEST_ROWS_IF_WIDE))
    repeats = -(-size // len(table))
    rows, *donors = (
        generator.permutation(repeats * len(table))[:size] % len(table) for _ in range(3)
    )
    per_batch = max(1, _CELLS_PER_BATCH // (2 * size * width))
    arrays = {name: table[name].array for name in columns}
    effects = []
    for start in range(0, len(columns), per_batch):
        varied = columns[start : start + per_batch]
        unchanged = np.tile(rows, 2 * len(varied))
        batch = {name: array.take(unchanged) for name, array in arrays.items()}
        for place, name in enumerate(varied):
            changed = unchanged.reshape(len(varied), 2, size).copy()
            changed[place] = donors
            batch[name] = arrays[name].take(changed.ravel())
        values = estimates(pd.DataFrame(batch)).reshape(len(varied), 2, size, -1)
        changes = ((values[:, 0] - values[:, 1]) ** 2).sum(axis=2) / 2
        effects += pd.DataFrame(changes).mean(axis=1).tolist()
    return np.array(effects)
