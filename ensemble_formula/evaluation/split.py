"""Random parts of a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..checks import check_share, known_arguments
from ..core.training import RowValues, Table, row_codes, row_values
from ..errors import EnsembleFormulaError
from ..formula import as_table
from ..runtime import rng

# Keeps 0.7 + 0.1, which falls just short of 0.8, from losing a row.
_ROUNDING = 1e-12


@known_arguments
def split(
    data: Table,
    shares: Sequence[float],
    seed: int | None = None,
    groups: RowValues = None,
    strata: RowValues = None,
) -> list[pd.DataFrame]:
    """Divide a table at random into parts with the given shares, each in the table's row order.

    Row i gets the i-th number of R's `sample(n)`, and the lowest numbers make the first part.

    Parameters
    ----------
    data : DataFrame or dict of columns
        The table to divide.
    shares : sequence of float
        Each part's share of the rows. They sum to 1.
    seed : int, optional
        As in R's `set.seed`. By default, the stream that `set_seed` starts is used.
    groups : str or array of shape (rows,), optional
        Whole groups are dealt instead of rows.
    strata : str or array of shape (rows,), optional
        Every part gets its share of each stratum. A numeric column with more than 10 values is
        cut at its quartiles.

    Returns
    -------
    list of DataFrame
        One for each share, on the table's index.

    Examples
    --------
    >>> train, test = ef.split({"x": range(10)}, [0.8, 0.2], seed=123)
    >>> test["x"].tolist()
    [1, 5]
    """
    table = as_table(data)
    limits = _upper_limits(shares)
    units = np.arange(len(table)) if groups is None else row_codes("groups", groups, table)
    count = int(units.max(initial=-1)) + 1
    turns = rng.stream(seed).without_replacement(count, count)
    if strata is None:
        sizes = np.bincount(turns[units], minlength=count)
        # A group goes where its middle row falls, so that the shares are shares of rows.
        places = ((np.cumsum(sizes) - (sizes - 1) / 2) / len(table))[turns]
    else:
        places = _places_within(_strata_codes(strata, table), units, turns)
    parts = np.searchsorted(limits + _ROUNDING, places)[units]
    if (np.bincount(parts, minlength=len(limits)) == 0).any():
        raise EnsembleFormulaError(
            f"{count} {'rows' if groups is None else 'groups'} are too few for the shares "
            f"{list(shares)}: a part would be empty. Use fewer parts or more even shares."
        )
    return [table[parts == part] for part in range(len(limits))]


def _upper_limits(shares: Sequence[float]) -> NDArray[np.float64]:
    if np.ndim(shares) != 1:
        raise EnsembleFormulaError(f"shares must be a list such as [0.8, 0.2], not {shares!r}.")
    checked = [check_share("Each share", share, allow_one=True) for share in shares]
    if abs(sum(checked) - 1) > 1e-9:
        raise EnsembleFormulaError(
            f"The shares sum to {sum(checked):g}, not 1. Give every part a share: [0.8, 0.2]."
        )
    return np.append(np.cumsum(checked)[:-1], 1.0)


def _strata_codes(strata: RowValues, table: pd.DataFrame) -> NDArray[np.int64]:
    values = row_values("strata", strata, table)
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > 10:
        inner_quartiles = values.quantile([0.25, 0.5, 0.75]).unique()
        values = pd.cut(values, [-np.inf, *inner_quartiles, np.inf], include_lowest=True)
    return pd.factorize(values, use_na_sentinel=False)[0]


def _places_within(
    strata: NDArray[np.int64], units: NDArray[np.int64], turns: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Each unit's place from 0 to 1, such that every stratum is spread evenly."""
    by_unit = pd.Series(strata).groupby(units)
    stratum, sizes = by_unit.first(), by_unit.size()
    if (by_unit.nunique() > 1).any():
        raise EnsembleFormulaError(
            "A group lies in more than one stratum, so it cannot be dealt whole. Choose strata "
            "that are constant within each group."
        )
    in_turn = sizes.iloc[np.argsort(turns)]
    peers = in_turn.groupby(stratum)
    within = ((peers.cumsum() - in_turn / 2) / peers.transform("sum")).sort_values(kind="stable")
    # Ranking again over all strata keeps the overall shares exact when strata are tiny.
    ranked = sizes[within.index]
    return ((ranked.cumsum() - (ranked - 1) / 2) / len(units)).sort_index().to_numpy()
