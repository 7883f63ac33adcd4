"""Prediction intervals from held-out residuals, wider where the residuals were larger."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..core.outcomes import Outcomes

_UNITS_PER_BIN = 100
_MOST_BINS = 20
_EVEN_QUANTILES = 500
_TAIL_QUANTILES = 200


@dataclass(frozen=True, eq=False)
class Calibration:
    """The typical size of a residual at some predictions, and quantiles of residuals over it."""

    predictions: Floats
    spreads: Floats
    levels: Floats
    scores: Floats

    def margins(self, predictions: Floats, level: float) -> Floats:
        """Half-widths; infinite if the held-out rows are too few to support the level."""
        score = np.interp(level - 1e-12, self.levels, self.scores, right=np.inf)
        return score * np.interp(predictions, self.predictions, self.spreads)


def calibrate(outcomes: Outcomes, estimates: Floats) -> Calibration:
    sizes = np.abs(outcomes.response - estimates)
    units = outcomes.units()
    # Each group counts once, however many rows it has.
    weights = outcomes.weights / np.bincount(units)[units]
    bins = int(np.clip((units.max() + 1) // _UNITS_PER_BIN, 1, _MOST_BINS))
    edges = np.quantile(estimates, np.arange(1, bins) / bins)
    place = np.unique_inverse(np.searchsorted(edges, estimates))[1]
    centres, spreads = (
        np.bincount(place, each) / np.bincount(place) for each in (estimates, sizes)
    )
    spreads = np.maximum(spreads, 0.05 * sizes.mean() or 1.0)
    scores = sizes / np.interp(estimates, centres, spreads)
    order = np.argsort(scores)
    # The k-th of n scores covers a new one with probability k / (n + 1).
    count = _effective_count(replace(outcomes, response=scores, weights=weights))
    levels = weights[order].cumsum() / weights.sum() * count / (count + 1)
    even = np.linspace(0, len(order) - 1, _EVEN_QUANTILES)
    tail = len(order) - np.geomspace(1, len(order), _TAIL_QUANTILES)
    kept = np.unique(np.concatenate([even, tail]).round().astype(int))
    return Calibration(centres, spreads, levels[kept], scores[order][kept])


def _effective_count(scores: Outcomes) -> float:
    """How many independent rows would tell as much: between the groups and the rows."""
    if scores.groups is None:
        return len(scores)
    ranks = scores.response.argsort().argsort() / len(scores)
    error = scores.standard_error(ranks - scores.mean(ranks))
    groups = scores.units().max() + 1
    return float(np.clip(1 / 12 / error**2, groups, len(scores))) if error > 0 else groups
