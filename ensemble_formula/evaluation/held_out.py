"""The members' predictions for rows that they did not see, from which a combiner learns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Positions
from ..core.outcomes import Outcomes
from ..core.response import Response
from ..core.training import Functions, RowValues, Training, row_mask, row_weights
from ..errors import EnsembleFormulaError
from ..formula import Design
from ..formula.design import check_finite


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`estimates` has shape (members, rows, *shape of an estimate).

    `rows` are positions in the ensemble's training rows: those that every member predicted.
    """

    estimates: Floats
    outcomes: Outcomes
    rows: Positions

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: NDArray[Any]) -> HeldOut:
        return HeldOut(self.estimates[:, rows], self.outcomes.take(rows), self.rows[rows])

    def errors(self) -> Floats:
        """Shape (members, values), scaled so that cross-products are weighted means."""
        shares = np.sqrt(self.outcomes.weights / self.outcomes.weights.sum())
        errors = (self.estimates - self.outcomes.targets()).reshape(
            len(self.estimates), len(self), -1
        )
        errors *= shares[:, None]
        return errors.reshape(len(errors), -1)

    def probabilities(self) -> Floats:
        """For classes, shape (members, rows): the probability given to the class that occurred."""
        return self.estimates[:, np.arange(len(self)), self.outcomes.response]


def complete_rows(estimates: Floats, training: Training, groups: Positions | None) -> HeldOut:
    """The rows that count and that every member predicted, so that all are weighed alike."""
    outcomes = Outcomes(training.kind, training.response, training.weights_or_ones, groups)
    rows = np.flatnonzero(outcomes.kind.estimated(estimates).all(axis=0) & (outcomes.weights > 0))
    return HeldOut(estimates[:, rows], outcomes.take(rows), rows)


def paired_test(
    outcomes: Outcomes, one: tuple[float, Floats], other: tuple[float, Floats]
) -> dict[str, float]:
    """One result of `Outcomes.score` less another, with its standard error and two-sided test."""
    from scipy.special import stdtr

    difference = one[0] - other[0]
    if abs(difference) <= 1e-12 * abs(other[0]):
        return {"difference": 0.0, "difference_se": 0.0, "p_value": math.nan}
    error = outcomes.standard_error(one[1] - other[1])
    statistic = abs(difference) / error if error else math.inf
    p_value = float(2 * stdtr(outcomes.units().max(), -statistic))
    return {"difference": difference, "difference_se": error, "p_value": p_value}


def known_responses(
    design: Design,
    table: pd.DataFrame,
    weights: RowValues = None,
    subset: RowValues = None,
    functions: Functions = None,
) -> Training:
    """The rows that a model can be scored on, with the response read as the model reads it."""
    frame = design.evaluate(table, response=True, predictors=False)
    given = None if weights is None else row_weights(weights, table, functions)
    everything = Training(frame, given)
    kind, counts = everything.kind, everything.weights_or_ones
    known, chosen = kind.known(everything.response) & ~np.isnan(counts), counts != 0
    if subset is not None:
        chosen &= row_mask(subset, table, functions)
    training = everything.take(np.flatnonzero(chosen & known))
    if not len(training):
        weighted = "" if weights is None else " and a weight above 0"
        raise EnsembleFormulaError(f"No rows are left: none has a known {kind.label}{weighted}.")
    check_finite(f"The response {kind.label}", training.response, table, training.frame.rows)
    return replace(training, dropped=np.flatnonzero(chosen & ~known))


def as_columns(kind: Response, members: Sequence[str], estimates: Floats) -> pd.DataFrame:
    """The members' estimates side by side."""
    each = (kind.columns(*pair) for pair in zip(members, estimates, strict=True))
    return pd.DataFrame({name: values for columns in each for name, values in columns.items()})
