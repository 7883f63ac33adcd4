"""Means of predictions over rows, within groups, with their gradients in the coefficients."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ....arrays import Floats, Mask, Positions
from ....checks import check_choice
from ....core.fit import Fit
from ....core.inference.delta_method import Linearised
from ....core.inference.regression import RegressionFit
from ....core.response import Classes
from ....core.training import RowValues, Table, Training, row_values, row_weights
from ....errors import EnsembleFormulaError, warn
from ....formula import as_table
from ....runtime.memory import check_memory
from ..predictors import (
    Predictor,
    column_names,
    counted_rows,
    model_columns,
    predictors_of,
    sorted_levels,
)
from ..results import check_size

BLOCK_CELLS = 2**21
_MOST_SETTINGS = 10_000
_MOST_PREDICTIONS = 1_000_000_000
_MOST_RESULTS = 1_000_000

# From some rows to values of shape (rows, outputs), with their gradients.
RowFunction = Callable[[pd.DataFrame], Linearised]


@dataclass(frozen=True, eq=False)
class Population:
    """The rows to average over. `groups` has a row for each of the `codes`."""

    fit: Fit
    scale: Literal["link", "response"]
    rows: pd.DataFrame
    weights: Floats
    codes: Positions
    groups: pd.DataFrame
    predictors: dict[str, Predictor]

    @property
    def n_coefficients(self) -> int:
        return len(self.fit.coefficient_names) if isinstance(self.fit, RegressionFit) else 0

    def check_work(self, settings: int) -> None:
        """Refuse, before any is tried, too many settings of the variables."""
        remedy = "Ask for fewer variables or values"
        check_size(settings, _MOST_SETTINGS, "settings of the variables", f"{remedy}.")
        predictions, results = settings * len(self.rows), settings * len(self.groups)
        check_size(predictions, _MOST_PREDICTIONS, "predictions", f"{remedy}, or pass fewer rows.")
        check_size(results, _MOST_RESULTS, "averages", f"{remedy}, or fewer groups in by=.")
        size = 8 * 3 * results * self.n_coefficients
        check_memory(size, f"The gradients of {results:,} averages", "Use fewer groups in by=")

    def predict(self, rows: pd.DataFrame, changes: Mapping[str, Any]) -> Linearised:
        """(rows, outputs), after changing some columns."""
        fit, table = self.fit, rows.assign(**changes)
        if isinstance(fit, RegressionFit):
            return self.outputs_of(linearised_rows(fit, table, self.scale, list(changes)))
        values = fit.estimates(table)
        if np.isnan(values).any():
            raise _no_prediction(list(changes))
        return self.outputs_of(Linearised(values, np.empty((*values.shape, 0))))

    def outputs_of(self, predictions: Linearised) -> Linearised:
        """With an axis of outputs, in which two classes give the second only."""
        values, gradients = predictions
        if values.ndim == 1:
            return Linearised(values[:, None], gradients[:, None])
        first = int(isinstance(self.fit.kind, Classes) and values.shape[1] == 2)
        return Linearised(values[:, first:], gradients[:, first:])

    def mean(self, function: RowFunction, counted: Mask | None = None) -> Linearised:
        """(groups, outputs), over the `counted` rows. The index of the rows is their position."""
        rows = self.rows if counted is None or counted.all() else self.rows[counted]
        step, count = max(BLOCK_CELLS // max(self.n_coefficients, 1), 1), len(self.groups)
        kept = rows.index.to_numpy()
        with np.errstate(all="ignore"):
            totals = np.bincount(self.codes[kept], self.weights[kept], count)
            shares = self.weights / totals[self.codes]
        values: Any = 0.0
        gradients: Any = 0.0
        for start in range(0, len(rows), step):
            part, places = function(rows.iloc[start : start + step]), kept[start : start + step]
            summing = self._summing(shares[places], places)
            values = values + summing @ part.values
            gradients = gradients + summing @ part.gradients.reshape(len(places), -1)
        values[totals == 0] = np.nan
        return Linearised(values, gradients.reshape(*values.shape, self.n_coefficients))

    def _summing(self, shares: Floats, places: Positions) -> Any:
        if len(self.groups) == 1:
            return shares[None]
        from scipy.sparse import csc_array

        entries = (shares, self.codes[places], np.arange(len(places) + 1))
        return csc_array(entries, shape=(len(self.groups), len(places)))

    @cached_property
    def outputs(self) -> list[Any] | None:
        """The classes, where each has a prediction of its own."""
        classes = self.fit.kind.classes
        several = self.predict(self.rows.iloc[:1], {}).values.shape[1] > 1
        return list(classes) if several else None


def linearised_rows(
    fit: RegressionFit, table: pd.DataFrame, scale: Literal["link", "response"], set_: list[str]
) -> Linearised:
    """For a table in which the columns `set_` were set, and every row must have a prediction."""
    frame = fit.usable_rows(table)
    if len(frame) < len(table):
        raise _no_prediction(set_)
    return fit.linearised(frame, scale)


def population_of(
    fit: Fit,
    *,
    by: object,
    data: Table | None,
    newdata: Table | None,
    wts: RowValues | bool,
    type: str,
    set_: tuple[str, ...] = (),
) -> Population:
    """Read the arguments that all averages share. Columns that are `set_` make no groups."""
    scales = ("response", "link") if isinstance(fit, RegressionFit) else ("response",)
    scale: Any = check_choice("type", type, scales)
    training = _training_rows(fit, data, needed=newdata is None)
    if newdata is None and training is not None and (data is None or fit.training is None):
        table, positions = training.frame.table, counted_rows(training)
    else:
        table = as_table(data if newdata is None else newdata)
        positions = _predictable(fit, table)
    weights = _weights(fit, wts, table, training)[positions]
    if np.isnan(weights).any() or not weights.any():
        raise EnsembleFormulaError("wts must be known in every row, and above 0 in some.")
    positions, weights = positions[weights > 0], weights[weights > 0]
    names = column_names("by", by, list(table.columns), "the table")
    codes, groups = _grouping(table, positions, [name for name in names if name not in set_])
    rows = known = model_columns(fit, table, positions)
    if training is not None and not (table is training.frame.table and wts is None):
        known = model_columns(fit, training.frame.table, counted_rows(training))
    predictors = predictors_of(fit, known, training is not None)
    return Population(fit, scale, rows, weights, codes, groups, predictors)


def _training_rows(fit: Fit, data: Table | None, needed: bool) -> Training | None:
    """Those held or, for a model saved without them, those in `data` if it is that table."""
    if fit.training is not None or (data is None and needed):
        return fit.rows()
    with suppress(EnsembleFormulaError):
        return fit.rows(data)
    return None


def _predictable(fit: Fit, table: pd.DataFrame) -> Positions:
    if isinstance(fit, RegressionFit):
        positions = fit.usable_rows(table).rows
    else:
        positions = np.flatnonzero(fit.kind.estimated(fit.estimates(table)))
    if not len(positions):
        raise EnsembleFormulaError("The table has no complete row to average over.")
    if lost := len(table) - len(positions):
        warn(f"The averages leave out {lost:,} of {len(table):,} rows, which have missing values.")
    return positions


def _weights(
    fit: Fit, wts: RowValues | bool, table: pd.DataFrame, training: Training | None
) -> Floats:
    if wts is True:
        wts = fit.spec.weights
        if wts is None:
            raise EnsembleFormulaError("The model has no weights for wts=True. Name a column.")
        if training is not None and table is training.frame.table:
            weights = np.zeros(len(table))
            weights[training.frame.rows] = training.weights_or_ones
            return weights
    if wts is None or wts is False:
        return np.ones(len(table))
    return row_weights(wts, table, fit.spec.functions)


def _grouping(
    table: pd.DataFrame, positions: Positions, names: list[str]
) -> tuple[Positions, pd.DataFrame]:
    """Each row's group, and the groups that occur, in R's order. A gap is a group, the last."""
    codes, columns = np.zeros(len(positions), np.intp), {}
    for name in names:
        columns[name] = column = row_values("by", name, table).iloc[positions]
        own, distinct = pd.factorize(column)
        ranks = np.full(len(distinct) + 1, len(distinct))
        if column.dtype.kind in "iufMm":
            ranks[:-1] = distinct.argsort().argsort()
        elif len(distinct):
            ranks[:-1] = pd.Index(sorted_levels(pd.Series(distinct)).values).get_indexer(distinct)
        codes = np.unique(codes * (len(ranks) + 1) + ranks[own], return_inverse=True)[1]
    first = np.unique(codes, return_index=True)[1] if names else np.zeros(1, np.intp)
    shown = {name: column.array.take(first) for name, column in columns.items()}
    return codes, pd.DataFrame(shown, index=range(len(first)))


def _no_prediction(names: list[str]) -> EnsembleFormulaError:
    return EnsembleFormulaError(
        f"The formula has no value at some of the values given to {', '.join(names)}, as log(x) "
        "has none below 0. Choose values, or a step, within its range."
    )
