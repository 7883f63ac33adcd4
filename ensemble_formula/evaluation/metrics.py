"""Errors of predictions, with standard errors that treat a group as the unit."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Positions

# Keeps the log loss of a confident mistake finite.
SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What happened in some rows: numbers or class codes, with row weights and group codes.

    Estimates of them have shape (rows,) for numbers and (rows, classes) for classes.
    """

    response: NDArray[Any]
    weights: Floats
    groups: Positions | None = None

    def __len__(self) -> int:
        return len(self.response)

    @property
    def are_classes(self) -> bool:
        return self.response.dtype.kind != "f"

    @property
    def metric(self) -> str:
        """The error that ranks models."""
        return "log_loss" if self.are_classes else "rmse"

    def take(self, rows: NDArray[Any]) -> Outcomes:
        groups = None if self.groups is None else self.groups[rows]
        return Outcomes(self.response[rows], self.weights[rows], groups)

    def units(self) -> Positions:
        """Each row's independent unit, its group or itself, numbered from 0 without gaps."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    def mean(self, values: NDArray[Any]) -> Any:
        """The weighted mean over rows."""
        return self.weights @ values / self.weights.sum()

    def losses(self, estimates: Floats) -> Floats:
        """Each row's squared error or log loss."""
        if not self.are_classes:
            return (self.response - estimates) ** 2
        given = estimates[np.arange(len(self)), self.response]
        return -np.log(np.maximum(given, SMALLEST_PROBABILITY))

    def targets(self, estimates: Floats) -> Floats:
        """What perfect estimates would be."""
        return np.eye(estimates.shape[-1])[self.response] if self.are_classes else self.response

    def score(self, estimates: Floats) -> tuple[float, Floats]:
        """The RMSE or log loss, and each row's first-order effect on it."""
        losses = self.losses(estimates)
        mean = float(self.mean(losses))
        if self.are_classes or mean == 0:
            return mean, losses - mean
        return math.sqrt(mean), (losses - mean) / (2 * math.sqrt(mean))

    def standard_error(self, effects: Floats) -> float:
        """Of a weighted mean, given each row's deviation from it."""
        totals = np.bincount(self.units(), self.weights * effects) / self.weights.sum()
        count = len(totals)
        return math.sqrt(totals @ totals * count / (count - 1)) if count > 1 else math.nan


def rmse(outcomes: Outcomes, estimates: Floats) -> float:
    return math.sqrt(mse(outcomes, estimates))


def mse(outcomes: Outcomes, estimates: Floats) -> float:
    """For classes the Brier score: half the sum over classes, so the usual one for two."""
    squares = (outcomes.targets(estimates) - estimates) ** 2
    return float(outcomes.mean(squares.sum(axis=1) / 2 if outcomes.are_classes else squares))


def mae(outcomes: Outcomes, estimates: Floats) -> float:
    return float(outcomes.mean(np.abs(outcomes.response - estimates)))


def rsq(outcomes: Outcomes, estimates: Floats) -> float:
    """The squared correlation."""
    if not (np.ptp(estimates) and np.ptp(outcomes.response)):
        return math.nan
    actual, predicted = (each - outcomes.mean(each) for each in (outcomes.response, estimates))
    spreads = outcomes.mean(actual**2) * outcomes.mean(predicted**2)
    return float(outcomes.mean(actual * predicted) ** 2 / spreads)


def rsq_trad(outcomes: Outcomes, estimates: Floats) -> float:
    """The share of variance explained."""
    if not np.ptp(outcomes.response):
        return math.nan
    return 1 - mse(outcomes, estimates) / mse(outcomes, outcomes.mean(outcomes.response))


def log_loss(outcomes: Outcomes, estimates: Floats) -> float:
    return float(outcomes.mean(outcomes.losses(estimates)))


def accuracy(outcomes: Outcomes, estimates: Floats) -> float:
    return float(outcomes.mean(estimates.argmax(axis=1) == outcomes.response))


def auc(outcomes: Outcomes, estimates: Floats) -> float:
    """The area under the ROC curve; for more classes, Hand and Till's mean over pairs."""
    present = np.unique(outcomes.response)
    areas = []
    for event in present:
        ranks = np.unique(estimates[:, event], return_inverse=True)[1]
        at_rank = {
            each: np.bincount(ranks, outcomes.weights * (outcomes.response == each))
            for each in present
        }
        events = at_rank.pop(event)
        areas += [
            events @ (others.cumsum() - others / 2) / (events.sum() * others.sum())
            for others in at_rank.values()
        ]
    return float(np.mean(areas)) if areas else math.nan


Metric: TypeAlias = Callable[[Outcomes, Floats], float]
FOR_NUMBERS: dict[str, Metric] = {"rmse": rmse, "mae": mae, "rsq": rsq, "rsq_trad": rsq_trad}
FOR_CLASSES: dict[str, Metric] = {
    "log_loss": log_loss,
    "accuracy": accuracy,
    "brier": mse,
    "auc": auc,
}


def all_metrics(outcomes: Outcomes, estimates: Floats) -> dict[str, float]:
    metrics = FOR_CLASSES if outcomes.are_classes else FOR_NUMBERS
    return {name: metric(outcomes, estimates) for name, metric in metrics.items()}
