"""Training predictors, ranked once for all the trees that are grown on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ...runtime.parallel import run_tasks
from .forest import in_walking_order

_MOST_ROWS = 2**29
_CELLS_PER_TASK = 2**17
CACHE_LINE = 64


@dataclass(frozen=True, eq=False)
class Predictors:
    """A matrix, and each cell's rank among its column's distinct values: from 1, 0 if missing."""

    x: Floats  # (rows, variables)
    ranks: NDArray[np.unsignedinteger[Any]]  # (variables, rows)
    values: Floats  # at value_starts[variable] + rank
    value_starts: NDArray[np.int64]  # (variables + 1,)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictors, (self.x, self.ranks, self.values, self.value_starts)

    @cached_property
    def ranks_by_row(self) -> NDArray[np.unsignedinteger[Any]]:
        """(rows, variables and padding), so that no row spans more cache lines than it must."""
        n_variables, n_rows = self.ranks.shape
        per_line = CACHE_LINE // self.ranks.itemsize
        width = min(1 << (n_variables - 1).bit_length(), -(-n_variables // per_line) * per_line)
        cells = np.zeros(n_rows * width + per_line, self.ranks.dtype)
        start = -cells.ctypes.data % CACHE_LINE // cells.itemsize
        by_row = cells[start : start + n_rows * width].reshape(n_rows, width)
        by_row[:, :n_variables] = self.ranks.T
        return by_row


def prepare(x: Floats, threads: int | None = None) -> Predictors:
    """Rank a (rows, variables) matrix, in which NaN is a missing value."""
    x = np.asarray(x, dtype=np.float64)
    n_rows, n_variables = x.shape
    if not (0 < n_rows <= _MOST_ROWS and n_variables > 0):
        raise EnsembleFormulaError(
            f"Trees need at least one predictor and from 1 to {_MOST_ROWS:,} rows, but got "
            f"{n_variables} predictors and {n_rows:,} rows."
        )
    ranks = np.empty((n_variables, n_rows), np.uint16 if n_rows < 2**16 else np.uint32)
    at_once = max(_CELLS_PER_TASK // n_rows, 1)

    def rank(start: int) -> tuple[Floats, NDArray[np.int64]]:
        return _rank(x.T[start : start + at_once], ranks[start : start + at_once])

    values, counts = zip(
        *run_tasks(rank, range(0, n_variables, at_once), threads=threads), strict=True
    )
    starts = np.concatenate([np.zeros(1, np.int64), *counts]).cumsum()
    fits_16_bits = np.diff(starts).max() <= 2**16
    narrowest = ranks.astype(np.uint16, copy=False) if fits_16_bits else ranks
    return Predictors(in_walking_order(x), narrowest, np.concatenate(values), starts)


def _rank(columns: Floats, ranks: NDArray[Any]) -> tuple[Floats, NDArray[np.int64]]:
    """Fill `ranks`. Gives the columns' distinct values, each list led by NaN, and their counts."""
    missing = np.isnan(columns)
    # NaN would turn off numpy's vector sort.
    filled = np.ascontiguousarray(np.where(missing, np.inf, columns))
    order = filled.argsort(axis=1)
    ordered = np.full((len(columns), columns.shape[1] + 1), np.nan)
    ordered[:, 1:] = np.take_along_axis(filled, order, axis=1)
    is_new = np.ones(ordered.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    np.put_along_axis(ranks, order, is_new[:, 1:].cumsum(axis=1, dtype=ranks.dtype), axis=1)
    ranks[missing] = 0
    return ordered[is_new], is_new.sum(axis=1)
