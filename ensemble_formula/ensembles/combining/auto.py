"""The default method: simplex weights shared out among the good members, then a small correction.

Both departures from plain simplex weights are governed by the number of rows. On few rows the
weights are noisy, so they are shrunk and the correction vanishes; on many it is the reverse.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.metrics import SMALLEST_PROBABILITY
from ...core.response import Classes, Numbers, Response
from ...engines.smooth.ridge import softmax
from ...evaluation.held_out import HeldOut
from .combiners import RESAMPLES, Combiner, Evidence, Weighted
from .weighting import nearest_to_origin, simplex

# With this many rows, the pull toward the shared weights counts as much as the error itself.
_ROWS_AT_EVEN_SHRINKAGE = 200
# A member that trails the best by this many standard errors gets none of the shared weight.
_CLEARLY_WORSE = 4.0
# Below this, shrinking changes no prediction, and would only keep useless members in play.
_NEGLIGIBLE_SHRINKAGE = 0.002
# Rows or groups are resampled in at most this many random bundles.
_MOST_BUNDLES = 2000
# Ridge penalties, in rows: on the correction's linear terms, and on its products.
_LINEAR_PENALTY = 300.0
_PRODUCT_PENALTY = 1000.0
# The precision of the prior that class probabilities need no sharpening.
_SHARPNESS_PRECISION = 15.0
_NEWTON_STEPS = 6


@dataclass(frozen=True, eq=False)
class Shrunken(Weighted):
    # Whether the weights were pulled toward an even share, as those in version 1 files were. Such
    # a file that kept its rows is assessed by the rule that made it.
    evenly: bool = field(default=True, kw_only=True)

    def cross_validated(self, evidence: Evidence) -> Floats:
        return super().cross_validated(self._by_own_rule(evidence))

    def _by_own_rule(self, evidence: Evidence) -> Evidence:
        return replace(evidence, learn=partial(fit_auto, evenly=self.evenly))

    def weight_limits(self, evidence: Evidence) -> Floats | None:
        """Those of the weights before shrinking, which would be steady for a useless member too."""
        if self.evenly:
            return super().weight_limits(self._by_own_rule(evidence))
        held_out, generator = evidence.held_out, np.random.default_rng(0)
        units = held_out.outcomes.units()
        bundles = generator.permutation(units.max() + 1)[units] % _MOST_BUNDLES
        errors = held_out.errors().reshape(len(self.weights), len(units), -1)
        products = np.array(
            [[np.bincount(bundles, (a * b).sum(axis=1)) for b in errors] for a in errors]
        )
        count = products.shape[2]
        copies = generator.multinomial(count, np.full(count, 1 / count), RESAMPLES)
        weights = [nearest_to_origin(products @ each) for each in copies]
        low, high = np.quantile(weights, [0.025, 0.975], axis=0)
        return np.column_stack([np.minimum(low, self.weights), np.maximum(high, self.weights)])


@dataclass(frozen=True, eq=False)
class Corrected(Shrunken):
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
class Sharpened(Shrunken):
    """A mixture of probabilities, raised to a power: mixing alone leaves them too timid."""

    note: ClassVar[str] = "The weighted mean of the probabilities is then recalibrated."

    power: float
    # Keeps the logarithms finite.
    floor: float = 1e-15

    def combine(
        self, estimates: Floats, kind: Response, table: pd.DataFrame | None = None
    ) -> Floats:
        return softmax(self.power * np.log(np.maximum(self.mean(estimates), self.floor)))


def fit_auto(held_out: HeldOut, evenly: bool = False) -> Combiner:
    weights, kind = held_out.outcomes.weights, held_out.outcomes.kind
    # Unequal weights make rows count for less than their number.
    rows = weights.sum() ** 2 / (weights @ weights)
    errors = held_out.errors()
    shares = (_evenly_shrunken if evenly else _shrunken)(held_out, errors @ errors.T, rows)
    finish = kind.pick({Numbers: _corrected, Classes: _sharpened}, "method='auto'")
    return replace(finish(held_out, shares, weights * rows / weights.sum()), evenly=evenly)


def _shrunken(held_out: HeldOut, products: Floats, rows: float) -> Floats:
    if (shrinkage := (_ROWS_AT_EVEN_SHRINKAGE / rows) ** 2) < _NEGLIGIBLE_SHRINKAGE:
        return nearest_to_origin(products)
    # For weights w that sum to 1, this adds a multiple of |w - shared|².
    distances = np.eye(len(products)) - _shared_weights(held_out)
    pull = shrinkage * products.diagonal().min() * distances @ distances.T
    return nearest_to_origin(products + pull)


def _evenly_shrunken(held_out: HeldOut, products: Floats, rows: float) -> Floats:
    """The rule of version 1 files."""
    shrinkage = (140 / rows) ** 2
    shares = nearest_to_origin(products + shrinkage * np.diag(products.diagonal()))
    if not isinstance(held_out.outcomes.kind, Classes):
        return shares
    shrinkage *= shrinkage >= 0.01
    return (simplex(held_out) + shrinkage * shares) / (1 + shrinkage)


def _shared_weights(held_out: HeldOut) -> Floats:
    """Even among the members that the rows cannot tell from the best, and 0 for the worst."""
    outcomes = held_out.outcomes
    scores = [outcomes.score(each) for each in held_out.estimates]
    best, effects = min(scores, key=lambda each: each[0])
    gaps = np.array([value - best for value, _ in scores])
    noise = np.array([outcomes.standard_error(own - effects) for _, own in scores])
    with np.errstate(all="ignore"):
        shares = np.where(gaps > 0, np.fmax(1 - (gaps / noise / _CLEARLY_WORSE) ** 2, 0), 1)
    return shares / shares.sum()


def _corrected(held_out: HeldOut, weights: Floats, counts: Floats) -> Shrunken:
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


def _sharpened(held_out: HeldOut, weights: Floats, counts: Floats) -> Shrunken:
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
