"""How good an ensemble is, and how sure that is: plain data that outlives the held-out rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..evaluation.folds import Folds
from ..evaluation.held_out import HeldOut
from ..evaluation.metrics import Outcomes, all_metrics
from .combining.combiners import Combiner, Method
from .combining.methods import even_combiner, learn_combiner
from .conformal import Calibration, calibrate

RESAMPLES = 200
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Gap:
    """One model's error less another's on the same rows, with a two-sided paired test."""

    difference: float
    std_error: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Assessment:
    rows: int
    units: int
    metric: str
    # Shape (members + 1, 2): each error and its standard error, the ensemble's last.
    errors: Floats
    metrics: dict[str, float]
    gap_to_best: Gap
    correlations: Floats
    # For numbers.
    calibration: Calibration | None
    # For classes, shape (classes, bins, 3): mean probability, share observed and rows.
    reliability: Floats | None

    @property
    def best_member(self) -> int:
        return int(self.errors[:-1, 0].argmin())


def assess(held_out: HeldOut, combined: Floats) -> Assessment:
    """`combined` holds the ensemble's estimates, from combiners that did not see those rows."""
    known = np.flatnonzero(np.isfinite(combined).reshape(len(combined), -1).all(axis=1))
    if len(known) < len(combined):
        held_out, combined = held_out.take(known), combined[known]
    outcomes = held_out.outcomes
    scores = [outcomes.score(each) for each in (*held_out.estimates, combined)]
    errors = np.array([(value, outcomes.standard_error(effects)) for value, effects in scores])
    member_errors = held_out.errors()
    with np.errstate(all="ignore"):
        products = member_errors @ member_errors.T
        correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    return Assessment(
        rows=len(outcomes),
        units=int(outcomes.units().max()) + 1,
        metric=outcomes.metric,
        errors=errors,
        metrics=all_metrics(outcomes, combined),
        gap_to_best=gap(outcomes, scores[-1], scores[errors[:-1, 0].argmin()]),
        correlations=correlations,
        calibration=None if outcomes.are_classes else calibrate(outcomes, combined),
        reliability=_reliability(outcomes, combined) if outcomes.are_classes else None,
    )


def gap(outcomes: Outcomes, one: tuple[float, Floats], other: tuple[float, Floats]) -> Gap:
    """Between two results of `Outcomes.score`."""
    from scipy.special import stdtr

    difference = one[0] - other[0]
    if abs(difference) <= 1e-12 * abs(other[0]):
        return Gap(0.0, 0.0, math.nan)
    error = outcomes.standard_error(one[1] - other[1])
    statistic = abs(difference) / error if error else math.inf
    return Gap(difference, error, float(2 * stdtr(outcomes.units().max(), -statistic)))


def cross_validated(method: Method, held_out: HeldOut, folds: Folds) -> Floats:
    """Each fold combined by what the other folds taught; equally, if none came before it."""
    combined = np.full(held_out.estimates.shape[1:], np.nan)
    for rest, test in folds:
        combiner: Combiner = even_combiner(len(held_out.estimates))
        if rest.any():
            combiner = learn_combiner(method, held_out.take(np.flatnonzero(rest)))
        combined[test] = combiner.combine(held_out.estimates[:, test][combiner.used])
    return combined


def weight_limits(method: Method, held_out: HeldOut) -> Floats:
    """Shape (members, 2): 95% percentile limits over resamples of rows or of whole groups."""
    # A generator of its own, so that looking at a model never changes what is drawn next.
    generator = np.random.default_rng(0)
    units = held_out.outcomes.units()
    count = units.max() + 1
    weights = []
    for _ in range(RESAMPLES):
        copies = np.bincount(generator.integers(count, size=count), minlength=count)[units]
        resample = held_out.take(np.repeat(np.arange(len(units)), copies))
        weights.append(learn_combiner(method, resample).weights)
    return np.quantile(weights, [0.025, 0.975], axis=0).T


def _reliability(outcomes: Outcomes, estimates: Floats) -> Floats:
    bins = int(np.clip(len(outcomes) // 20, 2, _CALIBRATION_BINS))
    table = np.full((estimates.shape[1], bins, 3), np.nan)
    for event, chances in enumerate(estimates.T):
        place = np.minimum((chances * bins).astype(int), bins - 1)
        for each in np.unique(place):
            inside = outcomes.take(place == each)
            observed = inside.mean(inside.response == event)
            table[event, each] = inside.mean(chances[place == each]), observed, len(inside)
    return table
