"""Errors of estimates. Each takes the actual values, the estimates and the rows' weights."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Positions

Metric: TypeAlias = Callable[[NDArray[Any], Floats, Floats], float]
# Keeps the log loss of a confident mistake finite.
SMALLEST_PROBABILITY = 1e-15


def mean(values: NDArray[Any], weights: Floats) -> float:
    return float(weights @ values / weights.sum())


def mse(actual: Floats, estimates: Floats | float, weights: Floats) -> float:
    return mean((actual - estimates) ** 2, weights)


def rmse(actual: Floats, estimates: Floats, weights: Floats) -> float:
    return math.sqrt(mse(actual, estimates, weights))


def mae(actual: Floats, estimates: Floats, weights: Floats) -> float:
    return mean(np.abs(actual - estimates), weights)


def rsq(actual: Floats, estimates: Floats, weights: Floats) -> float:
    """The squared correlation."""
    if not (np.ptp(estimates) and np.ptp(actual)):
        return math.nan
    one, other = (each - mean(each, weights) for each in (actual, estimates))
    spreads = np.float64(mean(one**2, weights)) * mean(other**2, weights)
    return float(np.square(mean(one * other, weights)) / spreads)


def rsq_trad(actual: Floats, estimates: Floats, weights: Floats) -> float:
    """The share of variance explained."""
    if not np.ptp(actual):
        return math.nan
    return 1 - mse(actual, estimates, weights) / mse(actual, mean(actual, weights), weights)


def log_losses(codes: Positions, probabilities: Floats) -> Floats:
    given = probabilities[np.arange(len(codes)), codes]
    return -np.log(np.maximum(given, SMALLEST_PROBABILITY))


def log_loss(codes: Positions, probabilities: Floats, weights: Floats) -> float:
    return mean(log_losses(codes, probabilities), weights)


def accuracy(codes: Positions, probabilities: Floats, weights: Floats) -> float:
    return mean(probabilities.argmax(axis=1) == codes, weights)


def brier(codes: Positions, probabilities: Floats, weights: Floats) -> float:
    """Half the sum of squares over the classes, so the usual score for two."""
    squares = (np.eye(probabilities.shape[1])[codes] - probabilities) ** 2
    return mean(squares.sum(axis=1) / 2, weights)


def auc(codes: Positions, probabilities: Floats, weights: Floats) -> float:
    """The area under the ROC curve; for more classes, Hand and Till's mean over pairs."""
    present = np.unique(codes)
    areas = []
    for event in present:
        ranks = np.unique(probabilities[:, event], return_inverse=True)[1]
        at_rank = {each: np.bincount(ranks, weights * (codes == each)) for each in present}
        events = at_rank.pop(event)
        areas += [
            events @ (others.cumsum() - others / 2) / (events.sum() * others.sum())
            for others in at_rank.values()
        ]
    return float(np.mean(areas)) if areas else math.nan
