"""The typical size of an error, as a product of one curve for each variable that bears on it.

The logarithm of the size is an additive model, fitted by Fisher scoring on binned variables. Each
curve has a Gaussian prior whose scale is chosen by marginal likelihood, and a variable enters only
if that likelihood clearly favours it. So few rows, or even noise, give a constant.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Positions

# By name: floats with NaN for a gap, or a factor's codes with -1.
Variables: TypeAlias = Mapping[str, NDArray[Any]]

_BINS = 24
_MOST_LEVELS = 60
_MOST_CURVES = 10
_SHORTLIST = 25
_SWEEPS = 3
# No error counts for more than this many typical ones, so a heavy tail cannot bend a curve.
_LARGEST_RATIO = 4.0
# Prior variances of a curve's logarithm.
_PRIOR_SCALES = np.geomspace(0.002, 2, 13)
# What a smooth and a rough curve add to a straight one, and over what share of the rows they bend.
_BENDS = ((0.1, 0.5), (3.0, 0.2))
# How far a forecast's curves are drawn on, in widths of their range.
_ONWARD = 100


@dataclass(frozen=True, eq=False)
class Curve:
    """A multiplier at each knot: a bin's mean, or a level's code. `other` is for all else."""

    knots: Floats
    multipliers: Floats
    other: float

    def at(self, values: NDArray[Any]) -> Floats:
        known = ~np.isnan(values) if values.dtype.kind == "f" else np.isin(values, self.knots)
        return np.where(known, np.interp(values, self.knots, self.multipliers), self.other)

    def drawn_on(self) -> Curve:
        """If its second half rises, it goes on rising in a straight line."""
        knots, heights, middle = self.knots, self.multipliers, (len(self.knots) - 1) // 2
        if heights[-1] <= heights[middle]:
            return self
        step = _ONWARD * (knots[-1] - knots[0])
        rise = (heights[-1] - heights[middle]) * (step / (knots[-1] - knots[middle]))
        return Curve(np.r_[knots, knots[-1] + step], np.r_[heights, heights[-1] + rise], self.other)


def spread_at(scale: float, curves: Mapping[str, Curve], variables: Variables, rows: int) -> Floats:
    spreads = np.full(rows, scale)
    for name, curve in curves.items():
        spreads *= curve.at(variables[name])
    return spreads


@dataclass(frozen=True, eq=False)
class Binned:
    """A variable in a few bins. One more, the last, holds gaps and rare levels."""

    knots: Floats
    bins: Positions
    is_factor: bool

    @classmethod
    def of(cls, values: NDArray[Any]) -> Binned:
        if values.dtype.kind != "f":
            counts = np.bincount(values[values >= 0], minlength=1)
            kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
            bins = np.where(np.isin(values, kept), np.searchsorted(kept, values), len(kept))
            return cls(kept.astype(np.float64), bins, is_factor=True)
        known = np.isfinite(values)
        finite = values[known] if known.any() else np.zeros(1)
        # The bins are narrower toward the ends, where a skewed variable changes fastest.
        even = np.arange(1, _BINS) / _BINS
        shares = (even + np.sin(np.pi * even / 2) ** 2) / 2
        edges = np.quantile(finite, shares, method="inverted_cdf")
        # A value that many rows share, such as 0, has a bin to itself.
        shared = edges[1:][np.diff(edges) == 0]
        places = np.searchsorted(edges, finite) + np.searchsorted(shared, finite, "right")
        places = np.unique_inverse(places)[1]
        knots = np.bincount(places, finite) / np.bincount(places)
        bins = np.full(len(values), len(knots))
        bins[known] = places[: known.sum()]
        return cls(knots, bins, is_factor=False)

    @cached_property
    def priors(self) -> Floats:
        """Shape (choices, bins, bins): covariances of the curve's logarithm, up to scale."""
        from scipy.special import ndtri

        size = len(self.knots)
        if self.is_factor:
            return np.eye(size + 1)[None]
        counts = np.bincount(self.bins, minlength=size)[:size].clip(1)
        ranks = (counts.cumsum() - counts / 2) / counts.sum()
        # Straight in the ranks or in their normal scores, for a flat or a bell-shaped variable.
        lines = np.array([(ranks - 0.5) * math.sqrt(12), ndtri(ranks)])
        priors = np.tile(np.eye(size + 1), (len(_BENDS), 1, 1))
        for prior, (share, reach) in zip(priors, _BENDS, strict=True):
            apart = math.sqrt(3) * np.abs(ranks[:, None] - ranks) / reach
            prior[:size, :size] = lines.T @ lines / 2 + share * (1 + apart) * np.exp(-apart)
        return priors


class _Smoother:
    """One variable's curve on some rows, whose weights add up to what they are worth."""

    def __init__(self, variable: Binned, rows: Positions, weights: Floats) -> None:
        self.variable, self.bins = variable, variable.bins[rows]
        self.totals = np.bincount(self.bins, weights, len(variable.knots) + 1)
        centring = np.eye(len(self.totals)) - self.totals / self.totals.sum()
        self.roots = np.sqrt(self.totals)
        covariances = centring @ variable.priors @ centring.T * self.roots
        strengths, self.axes = np.linalg.eigh(self.roots[:, None] * covariances)
        # Shape (choices, scales, bins), as are the variances in `fitted`.
        self.signals = strengths.clip(0)[:, None] * _PRIOR_SCALES[:, None]
        self.to_curve = covariances @ self.axes
        self.logs = np.zeros(len(self.totals))

    def fitted(self, pulls: Floats, noise: float) -> tuple[float, Floats]:
        """The log Bayes factor against a flat curve, and the curve, for weighted residuals."""
        sums = np.bincount(self.bins, pulls, len(self.totals)) + self.totals * self.logs
        rotated = (sums / np.where(self.roots > 0, self.roots, 1)) @ self.axes
        variances = self.signals + noise
        gains = rotated[:, None] ** 2 * (1 / noise - 1 / variances) - np.log(variances / noise)
        evidence = gains.sum(axis=2) / 2
        choice, scale = np.unravel_index(evidence.argmax(), evidence.shape)
        shrunk = rotated[choice] * _PRIOR_SCALES[scale] / variances[choice, scale]
        return float(evidence.max()), self.to_curve[choice] @ shrunk

    def curve(self) -> Curve:
        multipliers = np.exp(self.logs)
        # A gap or a level that these rows lack may be like any of them.
        unknown = self.totals == 0
        unknown[:-1] &= self.variable.is_factor
        multipliers[unknown] = math.sqrt(np.average(multipliers**2, weights=self.totals))
        return Curve(self.variable.knots, multipliers[:-1], float(multipliers[-1]))


class _Scoring:
    """The spreads so far, and each row's pull on their logarithm."""

    def __init__(self, sizes: Floats, weights: Floats) -> None:
        self.weights, self.scale = weights, float(np.average(sizes, weights=weights))
        self.ratios = sizes / self.scale
        for _ in range(2 * _SWEEPS):
            self._rescale()

    def _rescale(self) -> None:
        held = np.minimum(self.ratios, _LARGEST_RATIO)
        mean = float(np.average(held, weights=self.weights))
        self.scale *= mean
        self.ratios /= mean
        residuals = held / mean - 1
        self.pulls = self.weights * residuals
        self.noise = max(float(self.pulls @ residuals / self.weights.sum()), 0.01)

    def evidence(self, smoother: _Smoother) -> float:
        return smoother.fitted(self.pulls, self.noise)[0]

    def refit(self, smoother: _Smoother) -> None:
        logs = smoother.fitted(self.pulls, self.noise)[1]
        step = (logs - smoother.logs).clip(-1, 1)
        self.ratios *= np.exp(-step)[smoother.bins]
        smoother.logs += step
        self._rescale()


def learn_spread(
    variables: Mapping[str, Binned], sizes: Floats, weights: Floats, rows: Positions
) -> tuple[float, dict[str, Curve]]:
    """A scale and curves from these `rows`. A weight of 1 is worth one independent row."""
    if not sizes[rows].any():
        return float(sizes.mean()) or 1.0, {}
    scoring, chosen = _Scoring(sizes[rows], weights[rows]), dict[str, _Smoother]()
    waiting = {name: _Smoother(each, rows, scoring.weights) for name, each in variables.items()}
    # The more variables are tried, the more one must show.
    needed = 1 + math.log(len(variables))
    while waiting and len(chosen) < _MOST_CURVES:
        # Rounded, so that the first of two variables in the same order wins in any units.
        evidence = {name: round(scoring.evidence(each), 6) for name, each in waiting.items()}
        best, *rest = sorted(evidence, key=evidence.__getitem__, reverse=True)[:_SHORTLIST]
        if evidence[best] < needed:
            break
        chosen[best] = waiting[best]
        waiting = {name: each for name, each in waiting.items() if name in rest}
        for smoother in [*reversed(chosen.values())] * _SWEEPS:
            scoring.refit(smoother)
    return scoring.scale, {name: each.curve() for name, each in chosen.items()}


def mean_spread(
    learned: Sequence[tuple[float, dict[str, Curve]]],
) -> tuple[float, dict[str, Curve]]:
    """The geometric mean of spreads on the same bins. One that lacks a curve counts as flat."""
    share, mean = 1 / len(learned), dict[str, Curve]()
    for name, curve in (item for _, curves in learned for item in curves.items()):
        so_far = mean.get(name, Curve(curve.knots, np.ones(len(curve.knots)), 1.0))
        multipliers = so_far.multipliers * curve.multipliers**share
        mean[name] = Curve(curve.knots, multipliers, so_far.other * curve.other**share)
    return math.prod(scale**share for scale, _ in learned), mean
