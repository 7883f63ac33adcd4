"""The rows on which a fitted model is examined."""

import numpy as np
import pandas as pd

from ..arrays import Floats, Positions
from ..core.fit import Fit
from ..core.new_rows import new_rows
from ..core.training import Table
from ..errors import EnsembleFormulaError
from ..formula import as_table


def checked_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        raise EnsembleFormulaError(
            f"This needs a fitted model, not a {type(fit).__name__}. Fit it to data first."
        )
    return fit


def rows_of(fit: Fit, data: Table | None) -> tuple[pd.DataFrame, Floats]:
    """`data` with equal weights, or else the training rows that have some weight."""
    if data is None:
        training = fit.rows()
        table, weights = training.frame.table.iloc[training.frame.rows], training.weights
        if weights is not None:
            table, weights = table[weights > 0], weights[weights > 0]
    else:
        table, weights = as_table(data), None
    if not len(table):
        raise EnsembleFormulaError("data has no rows. Pass a table like the training data.")
    # A formula knows the column 0 as "0".
    return table.rename(columns=str), np.ones(len(table)) if weights is None else weights


def model_columns(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """The columns that the model reads, under the names that it knows them by."""
    return table.rename(columns=str)[list(fit.design.columns)]


def sampled(weights: Floats, size: int, seed: int = 1) -> Positions:
    """So many rows, which stand for all in proportion to their weights; all, if few and equal.

    A generator of its own, so that looking at a model never changes what is drawn next.
    """
    if len(weights) <= size and not np.ptp(weights):
        return np.arange(len(weights))
    generator = np.random.default_rng(seed)
    order = generator.permutation(len(weights))
    ends = np.cumsum(weights[order] / weights.max())
    return np.sort(
        order[ends.searchsorted((np.arange(size) + generator.random()) / size * ends[-1])]
    )


def known_row(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """A row of known levels, if there is one. Reading names a column that is absent or unfit."""
    with new_rows("na", quiet=True):
        fit.estimates(table.iloc[:1])
        rows = fit.usable_rows(table).rows
    return table[list(fit.design.columns)].iloc[rows[:1] if len(rows) else [0]]


def known_values(column: pd.Series) -> pd.Series:
    known = column[column.notna() & ~column.isin([np.inf, -np.inf])]
    if known.empty:
        raise EnsembleFormulaError(f"{column.name} is missing in every row. Pass other data.")
    return known
