"""The members' predictions for rows that they did not see, from which a combiner learns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Positions
from ..core.training import Functions, RowValues, Training, row_mask, row_weights
from ..errors import EnsembleFormulaError
from ..formula import Design
from ..formula.design import check_finite
from .metrics import Outcomes


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`estimates` has shape (members, rows) or (members, rows, classes).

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
        errors = self.estimates - self.outcomes.targets(self.estimates)
        errors *= shares[:, None] if self.outcomes.are_classes else shares
        return errors.reshape(len(errors), -1)

    def chances(self) -> Floats:
        """Shape (members, rows): the probability given to the class that occurred."""
        return self.estimates[:, np.arange(len(self)), self.outcomes.response]


def complete_rows(estimates: Floats, training: Training, groups: Positions | None) -> HeldOut:
    """The rows that count and that every member predicted, so that all are weighed alike."""
    weights = training.weights_or_ones
    predicted = np.isfinite(estimates).all(axis=(0, *range(2, estimates.ndim)))
    everything = HeldOut(
        estimates, Outcomes(training.response, weights, groups), np.arange(len(training))
    )
    return everything.take(np.flatnonzero(predicted & (weights > 0)))


def known_responses(
    design: Design,
    table: pd.DataFrame,
    weights: RowValues = None,
    subset: RowValues = None,
    functions: Functions = None,
) -> Training:
    """The rows that a model can be scored on, with the response read as the model reads it."""
    frame = design.evaluate(table, response=True, predictors=False)
    everything = Training(
        frame, None if weights is None else row_weights(weights, table, functions)
    )
    response = everything.response
    known = ~np.isnan(response) if response.dtype.kind == "f" else response >= 0
    if everything.weights is not None:
        known &= ~np.isnan(everything.weights)
    chosen = (
        np.ones(len(table), dtype=bool) if subset is None else row_mask(subset, table, functions)
    )
    chosen = chosen & (everything.weights_or_ones != 0)
    training = everything.take(np.flatnonzero(chosen & known))
    assert design.response is not None
    if not len(training):
        weighted = "" if weights is None else " and a weight above 0"
        raise EnsembleFormulaError(
            f"No rows are left: none has a known {design.response.label}{weighted}."
        )
    check_finite(
        f"The response {design.response.label}", training.response, table, training.frame.rows
    )
    return replace(training, dropped=np.flatnonzero(chosen & ~known))


def column_names(member: str, levels: Sequence[str] | None) -> list[str]:
    """A member's columns: one, which for two classes is the event's, or one for each class."""
    return [member] if len(levels or ()) <= 2 else [f"{member}_{each}" for each in levels or ()]


def as_columns(estimates: Mapping[str, Floats], levels: Sequence[str] | None) -> pd.DataFrame:
    columns: dict[str, Floats] = {}
    for member, values in estimates.items():
        names = column_names(member, levels)
        by_class = values[:, None] if levels is None else values
        columns |= dict(zip(names, by_class.T[-len(names) :], strict=True))
    return pd.DataFrame(columns)
