"""Every combination of the factors' levels, with each number at its mean, and means over it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ....arrays import Floats
from ....core.inference.delta_method import Linearised
from ....core.inference.regression import RegressionFit
from ....core.training import Training
from ....errors import EnsembleFormulaError, shown
from ....runtime.memory import check_memory
from ..over_rows.averaging import BLOCK_CELLS, linearised_rows
from ..predictors import Levels, Predictor, column_names, counted_rows, model_columns, predictors_of
from ..results import check_size

WEIGHTS = ("equal", "proportional", "outer", "cells")
_MOST_CELLS = 1_000_000
_MOST_MEANS = 10_000


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    """`axes` has the values of each column. `factors` are those that the training rows share."""

    fit: RegressionFit
    axes: dict[str, Levels]
    factors: list[str]
    rows: pd.DataFrame
    row_weights: Floats

    @staticmethod
    def of(fit: RegressionFit, training: Training, at: Mapping[str, Any] | None) -> ReferenceGrid:
        if not isinstance(at := {} if at is None else at, Mapping):
            raise EnsembleFormulaError(
                f'at must be a dict, as {{"age": [40, 60]}}, not {shown(at)}.'
            )
        column_names("at", at, fit.design.columns, "the model")
        rows = model_columns(fit, training.frame.table, counted_rows(training))
        predictors = predictors_of(fit, rows, trained=True)
        factors = [name for name, each in predictors.items() if _keeps_levels(each)]
        axes = {}
        for name, predictor in predictors.items():
            if name in at:
                axes[name] = _distinct(predictor.chosen(at[name]))
            else:
                axes[name] = predictor.levels if name in factors else _at_mean(predictor)
        factors = [name for name in factors if predictors[name].is_factor or name not in at]
        weights = training.weights_or_ones
        return ReferenceGrid(fit, axes, factors, rows, weights[weights > 0])

    def averaged_over(self, names: list[str]) -> list[str]:
        return [name for name, axis in self.axes.items() if name not in names and len(axis) > 1]

    def positions(self, names: list[str]) -> dict[str, Any]:
        """Each column's place on its axis, in every combination. The first runs fastest."""
        shape = [len(self.axes[name]) for name in names]
        places = np.unravel_index(np.arange(math.prod(shape)), shape, order="F") if names else ()
        return dict(zip(names, places, strict=True))

    def means(self, names: list[str], weights: str) -> Linearised:
        """The linear predictor in each combination of these columns, averaged over the others."""
        others = self.averaged_over(names)
        count, size = (math.prod(len(self.axes[n]) for n in each) for each in (names, others))
        width = len(self.fit.coefficient_names)
        check_size(count, _MOST_MEANS, "means", "Name fewer columns, or fewer values in at=.")
        remedy = "Hold some factors at one level with at=, or use avg_predictions."
        check_size(count * size, _MOST_CELLS, "cells in the reference grid", remedy)
        check_memory(8 * count * width, f"The gradients of {count:,} means", "Name fewer columns")
        places = self.positions(others + names)
        shares = self._shares(names, others, weights).reshape(count, size).ravel()
        values, gradients = np.zeros(count), np.zeros((count, width))
        step = max(BLOCK_CELLS // max(width, 1), 1)
        for start in range(0, count * size, step):
            cells = np.arange(start, min(start + step, count * size))
            if not len(cells := cells[shares[cells] > 0]):
                continue
            part = self._predict(places, cells)
            owners, first = np.unique(cells // size, return_index=True)
            values[owners] += np.add.reduceat(shares[cells] * part.values, first)
            gradients[owners] += np.add.reduceat(shares[cells, None] * part.gradients, first)
        values[np.isnan(shares[::size])] = np.nan
        return Linearised(values, gradients)

    def _predict(self, places: dict[str, Any], cells: Any) -> Linearised:
        columns = {
            name: axis.values.array.take(places[name][cells] if name in places else 0 * cells)
            for name, axis in self.axes.items()
        }
        table = pd.DataFrame(columns, index=range(len(cells)), copy=False)
        part = linearised_rows(self.fit, table, "link", list(self.axes))
        if part.values.ndim > 1:
            raise EnsembleFormulaError(
                "emmeans needs a model with one linear predictor. Use avg_predictions."
            )
        return part

    def _shares(self, names: list[str], others: list[str], weights: str) -> Floats:
        """(means, cells): each cell's share in its mean; NaN for a mean that has no rows."""
        every = others + names
        counts = np.ones([len(self.axes[name]) for name in every])
        counted = {
            "equal": [],
            "proportional": [others],
            "outer": [[name] for name in others],
            "cells": [every],
        }
        for chosen in counted[weights]:
            counts = counts * self._counts(every, chosen)
        counts = counts.T.reshape(math.prod(counts.shape[len(others) :]), -1)
        with np.errstate(invalid="ignore"):
            return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def _counts(self, every: list[str], chosen: list[str]) -> Floats:
        """The training weight in each combination of the `chosen`, with an axis for `every`."""
        codes = {n: pd.Index(self.axes[n].values).get_indexer(self.rows[n]) for n in self.factors}
        inside = np.all([np.ones(len(self.rows), bool), *(c >= 0 for c in codes.values())], axis=0)
        varying = [name in chosen and name in codes for name in every]
        counts = np.zeros(
            [len(self.axes[n]) if v else 1 for n, v in zip(every, varying, strict=True)]
        )
        cells = tuple(codes[n][inside] if v else 0 for n, v in zip(every, varying, strict=True))
        if not any(varying):
            return counts + 1
        np.add.at(counts, cells, self.row_weights[inside])
        return counts


def _keeps_levels(predictor: Predictor) -> bool:
    """As in R, so does a number that has two values only, or that the formula cuts into classes."""
    if predictor.is_factor or predictor.is_time:
        return predictor.is_factor
    if any(each.levels not in (None, ("FALSE", "TRUE")) for each in predictor.readers.values()):
        return True
    return bool(np.isin(predictor.numbers, predictor.range).all())


def _at_mean(predictor: Predictor) -> Levels:
    if predictor.is_time:
        return predictor.chosen([pd.to_datetime(predictor.rows[predictor.name]).mean()])
    return Levels.of_numbers(np.array([predictor.numbers.mean()]))


def _distinct(levels: Levels) -> Levels:
    return levels.take(np.flatnonzero(~levels.values.duplicated()).tolist())
