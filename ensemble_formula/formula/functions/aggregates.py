"""Summaries of a column, as in `I(x - mean(x))`. New data is given the training value."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ..values.vectors import Memory, Vector, fixed, numbers, switch


def total(data: Floats) -> float:
    """A sum in extended precision, as R's are."""
    return float(data.sum(dtype=np.longdouble))


def mean(data: Floats) -> float:
    """The second pass makes the mean of equal values exact."""
    rough = data.mean(dtype=np.longdouble)
    return float(rough + (data - rough).mean() if np.isfinite(rough) else rough)


_STATISTICS: dict[str, Callable[[Floats], object]] = {
    "mean": mean,
    "median": np.median,
    "sum": total,
    "min": np.min,
    "max": np.max,
    "var": lambda data: np.var(data, ddof=1) if len(data) > 1 else np.nan,
    "sd": lambda data: np.std(data, ddof=1) if len(data) > 1 else np.nan,
}


def _summary(
    statistic: Callable[[Floats], object], x: Vector, *, na_rm: Vector | None = None, memory: Memory
) -> Vector:
    if "value" not in memory:
        data = numbers(x)
        present = data[~np.isnan(data)]
        if not len(present):
            raise EnsembleFormulaError("There are no values to summarise.")
        if len(present) < data.size and not switch(na_rm, "na.rm"):
            raise EnsembleFormulaError("Some values are missing. Add na.rm = TRUE.")
        memory["value"] = np.array(statistic(present), np.float64, ndmin=1)
    return Vector("number", memory["value"], per_row=False)


def _quantile(
    x: Vector, probs: Vector | None = None, na_rm: Vector | None = None, *, memory: Memory
) -> Vector:
    shares = np.linspace(0, 1, 5) if probs is None else numbers(fixed(probs, "probs"))
    if not ((shares >= 0) & (shares <= 1)).all():
        raise EnsembleFormulaError("'probs' must lie between 0 and 1.")
    return _summary(lambda data: quantiles(data, shares), x, na_rm=na_rm, memory=memory)


def quantiles(data: Floats, shares: Floats) -> Floats:
    """Type 7 quantiles, rounded as R's are, so that a value on a break falls on the same side."""
    ordered = np.sort(data)
    position = 1 + (len(data) - 1) * shares
    weight = position - np.floor(position)
    below, above = (ordered[side(position).astype(int) - 1] for side in (np.floor, np.ceil))
    return np.where(below == above, below, (1 - weight) * below + weight * above)


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    **{name: partial(_summary, statistic) for name, statistic in _STATISTICS.items()},
    "quantile": _quantile,
}
