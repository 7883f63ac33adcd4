"""P-values and intervals that hold for a whole family of tests at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ....arrays import Floats
from ....checks import check_choice
from ....core.inference.delta_method import DeltaMethod
from ....core.inference.distributions import f_tail, t_quantile, t_tails
from ..results import check_size

_ADJUSTMENTS = (
    "tukey", "dunnettx", "mvt", "sidak", "scheffe", "bonferroni", "holm", "hochberg", "fdr", "BH",
    "BY", "none",
)  # fmt: skip
# These rank the p-values, and so have no intervals of their own.
STEPWISE = ("holm", "hochberg", "fdr", "BH", "BY")
_MOST_INTEGRATED = 500
_DIRECTIONS = 2**16
_BINS = 2**10
_WIDEST_RANGE = 16.0
_NODES = 400


def read_adjustment(adjust: object) -> str:
    return check_choice("adjust", "dunnettx" if adjust == "dunnett" else adjust, _ADJUSTMENTS)


@dataclass(frozen=True, eq=False)
class Multiplicity:
    """One family: the gradients, (tests, p), of those of its members that are estimable."""

    method: str
    df: float
    gradients: Floats
    delta: DeltaMethod

    @property
    def count(self) -> int:
        return len(self.gradients)

    @property
    def n_means(self) -> float:
        """How many means have this many pairs."""
        return (1 + math.sqrt(1 + 8 * self.count)) / 2

    @cached_property
    def rank(self) -> int:
        lengths = np.linalg.norm(self.gradients, axis=0)
        return int(
            np.linalg.matrix_rank(self.gradients / np.where(lengths > 0, lengths, 1), rtol=1e-9)
        )

    def p_values(self, statistics: Floats) -> Floats:
        sizes, count = np.abs(statistics), self.count
        plain = t_tails(sizes, self.df)
        if self.method == "none" or count < 2:
            return plain
        if self.method in STEPWISE:
            return _stepwise(plain, self.method)
        if self.method == "bonferroni":
            return np.minimum(count * plain, 1)
        if self.method == "scheffe":
            return f_tail(sizes**2 / self.rank, self.rank, self.df)
        if self.method == "mvt":
            # Far in the tail the integral's error would cross bounds that are known to hold.
            return np.clip(self._largest_tail(sizes), plain, count * plain)
        with np.errstate(divide="ignore"):
            sidak = -np.expm1(count * np.log1p(-plain))
        if self.method == "sidak":
            return sidak
        tukey = range_tail(math.sqrt(2) * sizes, self.n_means, self.df)
        # emmeans' quick stand-in for Dunnett's distribution lies between these two.
        return tukey if self.method == "tukey" else tukey + (sidak - tukey) / count

    def critical_value(self, level: float) -> float:
        """How many standard errors the intervals reach on each side."""
        plain = t_quantile(level, self.df)
        if self.method == "none" or self.count < 2 or math.isnan(plain):
            return plain
        widest = t_quantile(1 - (1 - level) / self.count, self.df)
        if self.method in (*STEPWISE, "bonferroni"):
            return widest
        from scipy.optimize import brentq

        def excess(t: float) -> float:
            return float(self.p_values(np.array([t]))[0]) - (1 - level)

        return float(brentq(excess, plain / 2, 2 * widest * math.sqrt(self.count), xtol=1e-10))

    @cached_property
    def _largest_tail(self) -> Callable[[Floats], Floats]:
        """The chance that the largest of the correlated t statistics passes each value.

        The statistics are a radius, whose square has an F distribution, times a direction. The
        radius is integrated exactly, and the directions over a fixed Sobol sequence.
        """
        from scipy.special import ndtri
        from scipy.stats.qmc import Sobol

        check_size(self.count, _MOST_INTEGRATED, "tests", 'Use adjust="sidak".')
        covariance = np.nan_to_num(self.delta.covariance(self.gradients))
        errors = np.sqrt(np.maximum(covariance.diagonal(), np.finfo(float).tiny))
        values, vectors = np.linalg.eigh(covariance / errors / errors[:, None])
        kept = values >= 1e-10 * values[-1]
        root, rank = vectors[:, kept] * np.sqrt(values[kept]), int(kept.sum())
        directions = ndtri(Sobol(rank, bits=52, seed=0).random(_DIRECTIONS))
        reaches = np.abs(directions @ root.T).max(axis=1) / np.linalg.norm(directions, axis=1)
        reaches = np.sort(reaches).reshape(_BINS, -1).mean(axis=1)
        return lambda t: f_tail((t[:, None] / reaches) ** 2 / rank, rank, self.df).mean(axis=1)


def _stepwise(p_values: Floats, method: str) -> Floats:
    order, count = np.argsort(p_values), len(p_values)
    ranks = np.arange(1, count + 1)
    if method in ("holm", "hochberg"):
        raised = p_values[order] * (count + 1 - ranks)
    else:
        raised = p_values[order] * count / ranks * ((1 / ranks).sum() if method == "BY" else 1)
    if method == "holm":
        monotone = np.maximum.accumulate(raised)
    else:
        monotone = np.fmin.accumulate(raised[::-1])[::-1]
    return np.minimum(monotone, 1)[np.argsort(order)]


def range_tail(q: Floats, means: float, df: float) -> Floats:
    """The upper tail of the studentized range. scipy's takes a thousand times as long."""
    if df == math.inf:
        return _normal_range_tail(q, means)
    if not df > 0:
        return np.nan * q
    tails, spread = [], 9 / math.sqrt(2 * df)
    nodes = np.linspace(0, 1, _NODES)
    for part in np.array_split(np.minimum(q, 1e150)[:, None], len(q) // 1000 + 1):
        # Over u, the logarithm of the estimated standard deviation. A large q draws on small u.
        start = -0.5 * np.log1p(part**2 / (2 * df)) - spread - 30 / df
        width = min(spread, 3) - start
        u = start + width * nodes
        density = np.exp(_log_density(u, df)) * width / (_NODES - 1)
        tails.append((density * _normal_range_tail(part * np.exp(u), means)).sum(axis=1))
    return np.minimum(np.concatenate(tails), 1)


def _log_density(u: Floats, df: float) -> Floats:
    half = df / 2
    constant = math.log(2) + half * math.log(half) - half - math.lgamma(half)
    return constant + df * u - half * np.expm1(2 * u)


def _normal_range_tail(w: Floats, means: float) -> Floats:
    from scipy.special import ndtr

    bound = means * (means - 1) * ndtr(-w / math.sqrt(2))
    return np.minimum(bound * np.exp(np.interp(w, *_shortfalls(means))), 1)


@lru_cache(maxsize=32)
def _shortfalls(means: float) -> tuple[Floats, Floats]:
    """Ranges, and the logarithm of each one's tail over Bonferroni's bound, which it approaches."""
    from scipy.special import ndtr

    def shortfall(w: Floats) -> Floats:
        # The largest of the normal values is at z, and not all the others are within w of it.
        step = 0.1
        z = np.arange(-8, 8 + _WIDEST_RANGE / 2, step)[:, None]
        below = ndtr(z)
        with np.errstate(divide="ignore"):
            beyond = -np.expm1((means - 1) * np.log1p(-ndtr(z - w) / below))
        density = np.exp(-z * z / 2) / math.sqrt(2 * math.pi) * below ** (means - 1)
        tail = step * (density * beyond).sum(axis=0)
        return np.asarray(np.log(tail / ((means - 1) * ndtr(-w / math.sqrt(2)))))

    series = np.polynomial.Chebyshev.interpolate(shortfall, 120, (0, _WIDEST_RANGE))
    ranges = np.linspace(0, _WIDEST_RANGE, 2**14)
    return ranges, series(ranges)
