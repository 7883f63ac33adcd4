"""Where boosting starts, and the units in which LightGBM sees the numbers.

LightGBM holds responses and weights in single precision, and its thresholds are absolute. Numbers
far from ordinary size are divided by a power of 2, which changes none of their digits. Others go in
as they are, and give R's results.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import Floats
from .parameters import ADDITIVE_OBJECTIVES, LOG_OBJECTIVES
from .rows import Rows

# Ordinary sizes, as the exponents of 2 between which they lie.
_WEIGHTS = (-5, 16)  # their mean is set against min_sum_hessian_in_leaf and cat_l2
_SPREADS = (-20, 40)  # gains are squares, in single precision
_ROBUST_SPREADS = (-10, 10)  # by default a round of huber or fair moves a score by about 0.1
_AMOUNTS = (-10, 40)  # under a log link, the response's size enters the hessian
_PREDICTORS = (-60, 900)  # LightGBM reads 1e-35 as 0, and 1e300 as infinite
_LINEAR_PREDICTORS = (-10, 14)  # a leaf's normal equations square the spread
# This many spreads away from 0, single precision keeps three digits of the differences.
_FAR_FROM_ZERO = 2**14
_METRIC_POWERS = {"l1": 1, "rmse": 1, "quantile": 1, "l2": 2, "huber": 2, "fair": 2}


@dataclass(frozen=True, eq=False)
class Scale:
    """A score is `score_unit` times LightGBM's own, plus `shift` and the offset."""

    shift: float = 0.0
    score_unit: float = 1.0
    label_origin: float = 0.0
    label_unit: float = 1.0
    # The part of `shift` that goes to LightGBM with the offset.
    start: float = 0.0
    # Shape (2, features): origins and units. None if all are ordinary.
    features: Floats | None = None

    def applied(self, rows: Rows, objective: str) -> Rows:
        labels, offset, weights = rows.labels, rows.offset, rows.weights
        if (self.label_origin, self.label_unit) != (0, 1):
            labels = (labels - self.label_origin) / self.label_unit
        if offset is not None:
            offset = (offset + self.start) / self.score_unit
        # That objective's weights are exposures, whose size has a meaning.
        if weights is not None and objective != "cross_entropy_lambda":
            unit = _unit(_mean(weights, None), _WEIGHTS)
            weights = None if unit != 1 and np.ptp(weights) == 0 else weights / unit
        features = rescaled(rows.features, self.features)
        return Rows(features, labels, weights, offset, rows.group_sizes)

    def converted(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Parameters that were given in the response's units."""
        names = ["max_delta_step", "fair_c"] + ["alpha"] * (parameters["objective"] == "huber")
        given = (name for name in names if name in parameters and self.score_unit != 1)
        return {**parameters, **{name: parameters[name] / self.score_unit for name in given}}

    def metric(
        self, name: str, values: Floats, rows: Rows, parameters: Mapping[str, Any]
    ) -> Floats:
        """A metric on the rescaled `rows`, in the response's own units."""
        if (unit := self.label_unit) == 1:
            return values
        if name == "poisson":
            return unit * (values - _mean(rows.labels, rows.weights) * math.log(unit))
        if name == "gamma":
            return values + math.log(unit)
        power = 2 - _variance_power(parameters) if name == "tweedie" else _METRIC_POWERS.get(name)
        return values * np.power(unit, power or 0)


def rescaled(features: Floats, scales: Floats | None) -> Floats:
    return features if scales is None else (features - scales[0]) / scales[1]


def scale_of(rows: Rows, categorical: Sequence[int], parameters: Mapping[str, Any]) -> Scale:
    """The scale for training rows, none of which has weight 0."""
    objective, labels = parameters["objective"], rows.labels
    # Given an offset, LightGBM starts from it alone, and so has no intercept.
    may_shift = parameters.get("boost_from_average", True)
    best = _best_constant(rows, parameters) if may_shift and rows.offset is not None else 0.0
    scale = Scale(best, start=best)
    if objective in LOG_OBJECTIVES and may_shift and (labels > 0).any():
        unit = _unit(_mean(labels[labels > 0], None), _AMOUNTS)
        level = math.log(unit)
        scale = Scale(level if rows.offset is None else best, label_unit=unit, start=best - level)
    elif objective in ADDITIVE_OBJECTIVES:
        is_root, targets = parameters.get("reg_sqrt"), _targets(rows, parameters)
        centre, spread = _centre_and_spread(targets - (0 if rows.offset is None else rows.offset))
        limit = {"huber": "alpha", "fair": "fair_c"}.get(objective)
        unit = _unit(spread, _ROBUST_SPREADS if limit and limit not in parameters else _SPREADS)
        origin = centre if rows.offset is None else _mean(targets, None)
        is_relative = is_root or "mape" in (objective, *parameters.get("metric", ()))
        if is_relative or not may_shift or abs(origin) <= _FAR_FROM_ZERO * spread:
            origin = 0.0
        shift = origin if rows.offset is None else best
        scale = Scale(shift, unit, origin, unit**2 if is_root else unit, best - origin)
    is_linear = parameters.get("linear_tree", False)
    return replace(scale, features=_feature_scales(rows.features, categorical, is_linear))


def _feature_scales(features: Floats, categorical: Sequence[int], is_linear: bool) -> Floats | None:
    scales = np.outer([0.0, 1.0], np.ones(features.shape[1]))
    sizes = np.fmax(np.fmax.reduce(features), -np.fmin.reduce(features))
    low, high = np.exp2(_PREDICTORS)
    suspects = np.flatnonzero(is_linear | (sizes > 0) & ((sizes < low) | (sizes > high)))
    for column in np.setdiff1d(suspects, categorical).astype(np.intp):
        values = features[np.isfinite(features[:, column]), column]
        if len(values) and is_linear:
            centre, spread = _centre_and_spread(values)
            unit = _unit(spread, _LINEAR_PREDICTORS)
            is_far = unit != 1 or abs(centre) > _FAR_FROM_ZERO * spread > 0
            scales[:, column] = centre if is_far else 0, unit
        elif len(values):
            # The largest stays far above 1, so that the smaller ones do not sink to 0.
            unit = _unit(np.abs(values).max(), _PREDICTORS)
            scales[1, column] = unit if unit <= 1 else 2.0**200
    return scales if scales[0].any() or (scales[1] != 1).any() else None


def _best_constant(rows: Rows, parameters: Mapping[str, Any]) -> float:
    """What to add to the offset: the score from which the objective starts when there is none."""
    objective, y, offset = parameters["objective"], rows.labels, rows.offset
    assert offset is not None
    weights = np.ones(len(y)) if rows.weights is None else rows.weights
    if objective in LOG_OBJECTIVES:
        from scipy.special import logsumexp

        if (y < 0).any() or not y.any():  # LightGBM names these mistakes.
            return 0.0
        power = {"poisson": 1, "gamma": 2}.get(objective, _variance_power(parameters))
        observed = logsumexp((1 - power) * offset, b=weights * y)
        return float(observed - logsumexp((2 - power) * offset, b=weights))
    if objective in ("binary", "cross_entropy", "cross_entropy_lambda"):
        return _best_log_odds(y, offset, weights, parameters)
    if objective not in ADDITIVE_OBJECTIVES:  # A ranking is the same for any constant.
        return 0.0
    targets = _targets(rows, parameters)
    if objective in ("regression", "huber", "fair"):
        return _mean(targets - offset, weights)
    if objective == "mape":
        weights = weights / np.maximum(np.abs(targets), 1)
    share = min(max(parameters.get("alpha", 0.9), 0), 1) if objective == "quantile" else 0.5
    if np.ptp(weights) == 0:
        return float(np.quantile(targets - offset, share))
    return float(np.quantile(targets - offset, share, weights=weights, method="inverted_cdf"))


def _best_log_odds(
    y: Floats, offset: Floats, weights: Floats, parameters: Mapping[str, Any]
) -> float:
    from scipy.optimize import brentq
    from scipy.special import expit

    objective = parameters["objective"]
    slope = parameters.get("sigmoid", 1) if objective == "binary" else 1

    def gradient(constant: float) -> float:
        scores = slope * offset + constant
        if objective != "cross_entropy_lambda":
            return float(weights @ (expit(scores) - y))
        probabilities = np.maximum(-np.expm1(-weights * np.logaddexp(0, scores)), 1e-300)
        return float(weights @ (expit(scores) * (1 - y / probabilities)))

    # Log odds of 35 are certainty in double precision.
    low, high = -(slope * offset).max() - 35, -(slope * offset).min() + 35
    if gradient(low) >= 0 or gradient(high) <= 0:  # There is only one class.
        return float((low if gradient(low) >= 0 else high) / slope)
    return float(brentq(gradient, low, high, maxiter=2000) / slope)


def _targets(rows: Rows, parameters: Mapping[str, Any]) -> Floats:
    y = rows.labels
    return np.sign(y) * np.sqrt(np.abs(y)) if parameters.get("reg_sqrt") else y


def _variance_power(parameters: Mapping[str, Any]) -> float:
    return float(parameters.get("tweedie_variance_power", 1.5))


def _mean(values: Floats, weights: Floats | None) -> float:
    shares = np.ones(len(values)) if weights is None else weights / weights.max()
    return float((values * (shares / shares.sum())).sum())


def _centre_and_spread(values: Floats) -> tuple[float, float]:
    """The mean, and the mean distance from it, which unlike a variance cannot overflow."""
    centre = _mean(values, None)
    return centre, _mean(np.abs(values - centre), None) if np.ptp(values) else abs(centre)


def _unit(size: float, ordinary: tuple[int, int]) -> float:
    """1 for an ordinary size, or else the nearest power of 2."""
    if not 0 < size < math.inf or ordinary[0] <= (exponent := math.log2(size)) <= ordinary[1]:
        return 1.0
    return 2.0 ** min(round(exponent), 1023)
