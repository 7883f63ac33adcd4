"""How much a model's predictions depend on each column of the data."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats

# Rows for each column: more when there are few columns to vary.
_ROWS_IN_ALL = 10_000
_FEWEST_ROWS = 300
_MOST_ROWS = 2_000
_CELLS_PER_BATCH = 2_000_000


def sensitivity(
    estimates: Callable[[pd.DataFrame], Floats], table: pd.DataFrame, columns: Sequence[str]
) -> Floats:
    """Half the mean squared change in prediction between two random values of each column.

    This is Sobol's total effect. It uses no response, and neither value is the row's own, so a
    forest earns nothing for having memorised its training rows.
    """
    generator = np.random.default_rng(0)
    size = int(np.clip(_ROWS_IN_ALL // max(len(columns), 1), _FEWEST_ROWS, _MOST_ROWS))
    repeats = -(-size // len(table))
    rows, *donors = (
        generator.permutation(repeats * len(table))[:size] % len(table) for _ in range(3)
    )
    per_batch = max(1, _CELLS_PER_BATCH // (2 * size * max(len(columns), 1)))
    effects = []
    for start in range(0, len(columns), per_batch):
        varied = columns[start : start + per_batch]
        batch = {
            name: table[name].array.take(
                np.concatenate([d if name == each else rows for each in varied for d in donors])
            )
            for name in columns
        }
        values = estimates(pd.DataFrame(batch)).reshape(len(varied), 2, size, -1)
        changes = ((values[:, 0] - values[:, 1]) ** 2).sum(axis=2) / 2
        effects += pd.DataFrame(changes).mean(axis=1).tolist()
    return np.array(effects)
