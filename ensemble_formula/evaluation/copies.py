"""Tells copies of a row from rows that are equal by chance.

A copy repeats a row's predictors and its response. So does many an honest row of a small design
with a 0/1 or rounded response, and keeping those together would ruin the cross-validation. A
table's repeats are copies when there are far more of them than chance would make.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from ..arrays import Floats, Positions
from ..core.response import Response
from ..formula import Frame

# Rows that hold less than this share of the response's variance can flatter a squared error by no
# more than that share, which is not worth refitting a forest on every fold.
HARMLESS_SHARE = 0.02
# Real effects and related predictors make rows agree more often than the estimates below allow.
_ALLOWANCE = 4
_SIGNIFICANCE = 1e-3
# A column with no more values than this holds settings, however unevenly they are spaced.
_MOST_SETTINGS = 20


def find_copies(frame: Frame) -> Positions | None:
    """A number for each row, which its copies share; None if there are no copies that matter."""
    found = _beyond_chance(frame)
    resampled = np.bincount(frame.rows).max(initial=0) > 1
    return frame.rows if found is None and resampled else found


def note_on_copies(copies: Positions) -> str:
    count = len(copies) - len(np.unique(copies))
    return f"Copies of other rows: {count}. A row and its copies are held out as one."


def _beyond_chance(frame: Frame) -> Positions | None:
    response = frame.response
    assert response is not None
    targets = Response.of(frame.design).targets(response)
    # Sets of equal rows only shrink, so on most tables a column or two settle the matter.
    sets, columns, shares = pd.factorize(response)[0], [], _shares_of_variance(targets)
    for column in _predictors(frame):
        sets = _crossed(sets, column)
        if shares[np.bincount(sets)[sets] > 1].sum() < HARMLESS_SHARE:
            return None
        columns.append(column)
    if not columns:
        return None
    cells = reduce(_crossed, columns, np.zeros_like(sets))
    return sets if _too_many_repeats(response, columns, cells, sets) else _whole_copies(cells, sets)


def _too_many_repeats(
    response: np.ndarray, columns: list[Floats], cells: Positions, sets: Positions
) -> bool:
    """Rows of one cell share their predictors, and rows of one set their response too."""
    distinct = np.unique(sets, return_index=True)[1]
    agreement = _agreement_between_cells(response, cells, sets)
    # Chance has two ways to explain the repeats, and both must fail. The predictors may repeat,
    # which shows in rows that differ in the response alone...
    near_misses = _expected_from_near_misses(response[distinct], cells[distinct], agreement)
    # ...or the columns may have so few values that rows were bound to coincide.
    coincidence = agreement * math.prod(_chance_of_tie(each[distinct]) for each in columns)
    return _far_more(int((np.bincount(sets) > 1).sum()), near_misses) and _far_more(
        _equal_pairs(sets), math.comb(len(sets), 2) * coincidence
    )


def _whole_copies(cells: Positions, sets: Positions) -> Positions | None:
    """Where chance does make repeats, k stacked tables still show: k divides every count."""
    times = int(np.gcd.reduce(np.bincount(sets)))
    # A design fixes each cell's total, so only a cell's further sets could have broken the pattern.
    further = int(sets.max() - cells.max())
    if (1 / times) ** further > _SIGNIFICANCE**2:
        return None
    return np.argsort(np.argsort(sets, kind="stable")) // times


def _predictors(frame: Frame) -> Iterator[Floats]:
    """The columns that the model reads, as numbers, less any that merely number the rows."""
    for name in frame.design.columns:
        values = frame.table[name].iloc[frame.rows]
        if values.dtype.kind in "fiub":
            column = values.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            column = pd.factorize(values)[0].astype(np.float64)
        if not ((column == column.round()).all() and values.is_unique):
            yield column


def _crossed(codes: Positions, values: np.ndarray) -> Positions:
    """A code for each combination that occurs."""
    others, distinct = pd.factorize(values, use_na_sentinel=False)
    return pd.factorize(codes * len(distinct) + others)[0]


def _equal_pairs(values: np.ndarray) -> float:
    counts = np.unique_counts(values).counts
    return float(counts @ (counts - 1) / 2)


def _shares_of_variance(targets: Floats) -> Floats:
    """Each row's. A row of a rare class holds a large one."""
    squares = ((targets - targets.mean(axis=0)) ** 2).reshape(len(targets), -1).sum(axis=1)
    return squares / (squares.sum() or 1)


def _agreement_between_cells(response: np.ndarray, cells: Positions, sets: Positions) -> float:
    """How often rows with different predictors have one response. Copies cannot inflate this."""
    pairs = math.comb(len(cells), 2) - _equal_pairs(cells)
    return (_equal_pairs(response) - _equal_pairs(sets)) / pairs if pairs else 1.0


def _expected_from_near_misses(response: np.ndarray, cells: Positions, agreement: float) -> float:
    """How many of these distinct rows chance would repeat, given those that share predictors."""
    misses = _equal_pairs(cells)
    if not misses:
        return 0.0
    # A rounded response ties within a cell about as often as it lands one step apart.
    order = np.lexsort((response, cells))
    steps = np.diff(response[order])[np.diff(cells[order]) == 0]
    neighbours = int((steps < 1.5 * _smallest_step(response)).sum())
    exchangeable = misses * agreement / (1 - agreement) if agreement < 1 else math.inf
    # The half keeps a count that is 0 by luck from ruling chance out.
    return max(exchangeable, neighbours) + 0.5


def _chance_of_tie(column: Floats) -> float:
    """That two rows agree in a column: as often as distinct rows do, or as its grid implies."""
    values = np.unique(column[np.isfinite(column)])
    if len(values) <= _MOST_SETTINGS:
        grid = 1 / max(len(values), 1)
    else:
        grid = _smallest_step(values) / float(np.ptp(values))
    return max(grid, _equal_pairs(column) / max(math.comb(len(column), 2), 1))


def _smallest_step(values: np.ndarray) -> float:
    return float(np.diff(np.unique(values)).min())


def _far_more(seen: float, expected: float) -> bool:
    """By the upper tail of a Poisson count."""
    from scipy.special import pdtrc

    return bool(pdtrc(seen - 1, _ALLOWANCE * expected) < _SIGNIFICANCE)
