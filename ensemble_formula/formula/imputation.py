"""The one rule for filling gaps: the median, or the commonest level, by the rows' weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from .design import Frame
from .values.vectors import Array, missing_cells, missing_rows


def typical(values: Array, weights: Floats | None = None) -> Floats:
    """The median of each column of numbers, or the commonest code; 0 if no row has a value.

    Gaps, infinite values and rows of weight 0 do not count.

    >>> typical(np.array([1, 2, 9, np.nan]), np.array([1, 1, 0, 1]))
    array([1.5])
    """
    numeric = values.dtype.kind == "f"
    counted = ~missing_rows(np.where(np.isinf(values), np.nan, values) if numeric else values)
    if weights is not None:
        counted &= weights > 0
        weights = weights[counted]
    known = values[counted]
    if not len(known):
        return np.zeros(1)
    if not numeric:
        return np.array([np.bincount(known, weights).argmax()], np.float64)
    if weights is None:
        return np.atleast_1d(np.median(known, axis=0))
    return np.array([_median(column, weights) for column in known.reshape(len(known), -1).T])


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    # Where exactly half the weight lies on each side, the median is between two values.
    middle = np.searchsorted(reached, reached[-1] * np.array([0.5 - 1e-12, 0.5 + 1e-12]))
    return float(values[order[middle]].mean())


def typical_values(frame: Frame, weights: Floats | None = None) -> tuple[Floats, ...]:
    """What `impute` fills each variable's gaps with."""
    return tuple(typical(values, weights) for values in frame.values)


def impute(frame: Frame, fillings: Sequence[Floats] | Mapping[int, Floats]) -> Frame:
    """The frame with the gaps filled in every variable, or in those at the given positions."""
    values = list(frame.values)
    for i, filling in fillings.items() if isinstance(fillings, Mapping) else enumerate(fillings):
        values[i] = np.where(missing_cells(values[i]), filling.astype(values[i].dtype), values[i])
    return replace(frame, values=tuple(values))
