"""The default method: simplex weights that lean toward an even share, then a small correction.

Both departures from plain simplex weights are governed by the number of rows. On few rows the
weights are noisy, so they are shrunk and the correction vanishes; on many it is the reverse.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.metrics import SMALLEST_PROBABILITY
from ...core.response import Classes, Numbers, Response
from ...engines.ridge import softmax
from ...evaluation.held_out import HeldOut
from .combiners import Combiner, Weighted
from .weighting import nearest_to_origin, simplex

# With this many rows, a member's own error counts as much again against its weight.
_ROWS_AT_EVEN_SHRINKAGE = 140
# Below this, a member that does not help class probabilities is left at 0, and costs nothing.
_NEGLIGIBLE_SHRINKAGE = 0.01
# Ridge penalties, in rows: on the correction's linear terms, and on its products.
_LINEAR_PENALTY = 300.0
_PRODUCT_PENALTY = 1000.0
# The precision of the prior that class probabilities need no sharpening.
_SHARPNESS_PRECISION = 15.0
_NEWTON_STEPS = 6


@dataclass(frozen=True, eq=False)
class Corrected(Weighted):
    """A weighted mean, plus a ridge fit of its residuals on the members and their interactions."""

    note: ClassVar[str] = "The weighted mean gets a shrunken correction for interactions."

    # Shape (2, used members): inputs to the correction are held within the range it learned from.
    limits: Floats
    centre: float
    spread: float
    slopes: Floats

    def combine(
        self, estimates: Floats, kind: Response, table: pd.DataFrame | None = None
    ) -> Floats:
        return self.mean(estimates) + (self.slopes[:, None] * self.terms(estimates)).sum(0)

    def terms(self, estimates: Floats) -> Floats:
        """Shape (terms, rows): the linear terms, then as many products less one."""
        scaled = (np.clip(estimates, *self.limits[:, :, None]) - self.centre) / self.spread
        mean = self.mean(scaled)
        linear = np.vstack([mean, scaled - mean])
        return np.vstack([np.ones_like(mean), linear, linear * mean])


@dataclass(frozen=True, eq=False)
class Sharpened(Weighted):
    """A mixture of probabilities, raised to a power: mixing alone leaves them too timid."""

    note: ClassVar[str] = "The weighted mean of the probabilities is then recalibrated."

    power: float
    # Keeps the logarithms finite.
    floor: float = 1e-15

    def combine(
        self, estimates: Floats, kind: Response, table: pd.DataFrame | None = None
    ) -> Floats:
        return softmax(self.power * np.log(np.maximum(self.mean(estimates), self.floor)))


def fit_auto(held_out: HeldOut) -> Combiner:
    weights = held_out.outcomes.weights
    # Unequal weights make rows count for less than their number.
    rows = weights.sum() ** 2 / (weights @ weights)
    shrinkage = (_ROWS_AT_EVEN_SHRINKAGE / rows) ** 2
    errors = held_out.errors()
    products = errors @ errors.T
    shares = nearest_to_origin(products + shrinkage * np.diag(products.diagonal()))
    counts = weights * rows / weights.sum()
    finish = held_out.outcomes.kind.pick(
        {Numbers: _corrected, Classes: _sharpened}, "method='auto'"
    )
    return finish(held_out, shares, counts, shrinkage)


def _corrected(held_out: HeldOut, weights: Floats, counts: Floats, shrinkage: float) -> Weighted:
    outcomes, estimates = held_out.outcomes, held_out.estimates[weights > 0]
    centre = outcomes.mean(outcomes.response)
    # The response's spread, not the members': a member that barely varies must stay harmless.
    spread = np.sqrt(outcomes.mean((outcomes.response - centre) ** 2)) or 1.0
    limits = np.array([estimates.min(axis=1), estimates.max(axis=1)])
    linear = len(estimates) + 1
    blank = Corrected(weights, limits, float(centre), float(spread), np.zeros(2 * linear + 1))
    terms, residuals = blank.terms(estimates), outcomes.response - blank.mean(estimates)
    penalties = np.repeat([_LINEAR_PENALTY, _PRODUCT_PENALTY], [linear + 1, linear])
    weighted = terms * counts
    slopes = np.linalg.solve(weighted @ terms.T + np.diag(penalties), weighted @ residuals)
    return replace(blank, slopes=slopes)


def _sharpened(held_out: HeldOut, shrunken: Floats, counts: Floats, shrinkage: float) -> Weighted:
    weights = simplex(held_out)
    if shrinkage >= _NEGLIGIBLE_SHRINKAGE:
        weights = (weights + shrinkage * shrunken) / (1 + shrinkage)
    mixture = Weighted(weights).mean(held_out.estimates[weights > 0])
    logs = np.log(np.maximum(mixture, SMALLEST_PROBABILITY))
    given, power = logs[np.arange(len(logs)), held_out.outcomes.response], 1.0
    for _ in range(_NEWTON_STEPS):
        sharpened = softmax(power * logs)
        mean = (sharpened * logs).sum(axis=1)
        slope = counts @ (mean - given) + _SHARPNESS_PRECISION * (power - 1)
        curve = counts @ ((sharpened * logs**2).sum(axis=1) - mean**2) + _SHARPNESS_PRECISION
        power = float(np.clip(power - slope / curve, power / 2, power * 2))
    return Sharpened(weights, power, SMALLEST_PROBABILITY)
