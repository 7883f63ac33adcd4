"""The error that forests, bagging and boosting report, out of bag or as learners are added."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..core.response import Classes, Numbers, Response
from ..core.training import Training

# Each row's loss, from its actual value and its estimate.
Loss: TypeAlias = Callable[[NDArray[Any], Floats], NDArray[Any]]


def squared_error(actual: Floats, estimates: Floats) -> Floats:
    return (estimates - actual) ** 2


def misclassified(actual: NDArray[Any], probabilities: Floats) -> NDArray[np.bool_]:
    return probabilities.argmax(axis=1) != actual


def brier_loss(actual: NDArray[Any], probabilities: Floats) -> Floats:
    """As ranger has it: from the probability of the true class alone."""
    return (1 - probabilities[np.arange(len(actual)), actual]) ** 2


def judged_rows(estimates: Floats, weights: Floats) -> NDArray[np.bool_]:
    """Those with an estimate and some weight. No other row counts in any error."""
    return ~np.isnan(estimates.reshape(len(weights), -1)[:, 0]) & (weights > 0)


def summed_loss(loss: Loss, estimates: Floats, rows: Training) -> tuple[float, float]:
    """The weighted loss, and the weight of the rows judged."""
    weights = rows.weights_or_ones
    judged = judged_rows(estimates, weights)
    losses = loss(rows.response[judged], estimates[judged])
    return float((weights[judged] * losses).sum()), float((weights * judged).sum())


def mean_loss(total: Any, weight: Any) -> Any:
    """NaN where no row was judged."""
    return total / np.where(weight > 0, weight, np.nan)


class ErrorMeasure(NamedTuple):
    """How ipred and adabag score a kind of response, and what they call it."""

    loss: Loss
    from_mean: Callable[[Any], Any]
    task: str
    adjective: str
    label: str


_MEASURES: dict[type[Response], ErrorMeasure] = {
    Numbers: ErrorMeasure(
        squared_error, np.sqrt, "regression", "root mean squared", "Root mean squared error"
    ),
    Classes: ErrorMeasure(
        misclassified, np.asarray, "classification", "misclassification", "Share misclassified"
    ),
}


def error_measure(kind: Response) -> ErrorMeasure:
    return kind.pick(_MEASURES, "The error of repeated learners")
