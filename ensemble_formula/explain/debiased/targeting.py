"""TMLE and AIPW: from predictions of the outcome and of the treatment to the mean outcomes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Mask, Positions
from .table import Estimate

# Predictions stay this far inside the outcome's range, so that their logits are finite.
_MARGIN = 0.0005


class Predictions(NamedTuple):
    """Each (arms, rows): the outcome under each arm, and the chance of getting that arm."""

    outcomes: Floats
    propensities: Floats
    # By how much errors in these rows understate those in new ones.
    optimism: float = 1.0


def propensity_bounds(arms: Positions, weights: Floats) -> Floats:
    """(arms, 1): 5 / (sqrt(n) log n), as in R's tmle, or less for a rare arm."""
    n = len(arms)
    shares = np.bincount(arms, weights) / weights.sum()
    return np.minimum(5 / (math.sqrt(n) * math.log(n)), shares / 5)[:, None]


class Targeting(NamedTuple):
    """`arms` are codes from 0, and `method` is "tmle" or "aipw"."""

    y: Floats
    arms: Positions
    weights: Floats
    method: str

    def mean(self, given: Predictions, arm: int, among: int | None, rows: Mask) -> Estimate:
        """The mean outcome under `arm`, in these rows: all of them, or those that got `among`."""
        weights, got = self.weights * rows, self.arms == arm
        population = weights if among is None else weights * (self.arms == among)
        # How many rows of the population each row of the arm stands for.
        if among == arm:
            inverse = np.ones(len(weights))
        else:
            inverse = (1 if among is None else given.propensities[among]) / self._bounded(
                given, arm
            )
        predicted = given.outcomes[arm]
        if self.method == "tmle":
            predicted = self._fluctuated(predicted, inverse, weights * got)
        total = population.sum()
        corrections = weights * got * inverse * (self.y - predicted)
        mean = (population @ predicted + corrections.sum()) / total
        influence = (population * (predicted - mean) + given.optimism * corrections) / total
        return Estimate(np.array([mean]), influence[None])

    def _bounded(self, given: Predictions, arm: int) -> Floats:
        return np.maximum(given.propensities[arm], propensity_bounds(self.arms, self.weights)[arm])

    def _fluctuated(self, predicted: Floats, inverse: Floats, weights: Floats) -> Floats:
        """Logits moved by a multiple of `inverse`, until the corrections sum to 0."""
        from scipy.optimize import brentq
        from scipy.special import expit, logit

        low, span = self.y.min(), np.ptp(self.y)
        logits = logit(np.clip((predicted - low) / span, _MARGIN, 1 - _MARGIN))
        used = weights > 0
        shares = (weights * inverse)[used] / (weights @ inverse)
        # An arm whose outcomes all lie at one end of the range is reached only in the limit.
        wanted = np.clip(shares @ (self.y[used] - low) / span, 1e-12, 1 - 1e-12)

        def excess(step: float) -> float:
            return float(shares @ expit(logits[used] + step * inverse[used]) - wanted)

        reach = 60 / inverse[used].min()
        step = brentq(excess, -reach, reach, xtol=1e-14, maxiter=500)
        return np.asarray(low + span * expit(logits + step * inverse))


def contrast(treated: Estimate, control: Estimate, kind: str) -> Estimate:
    """The "difference" of two means, or the logarithm of their "risk ratio" or "odds ratio"."""

    def scaled(mean: Estimate) -> Estimate:
        if kind == "difference":
            return mean
        # No events, or nothing else, leave a ratio undefined.
        p = np.where((mean.values > 1e-9) & (mean.values < 1 - 1e-9), mean.values, np.nan)
        if kind == "risk ratio":
            return Estimate(np.log(p), mean.influence / p)
        return Estimate(np.log(p / (1 - p)), mean.influence / (p * (1 - p)))

    one, other = scaled(treated), scaled(control)
    return Estimate(one.values - other.values, one.influence - other.influence)
