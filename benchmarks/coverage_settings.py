"""Simulated studies whose true effects are known.

In each, a to e are covariates, and y depends on them and on one exposure: the number x, or the
treatment t. `twin` is correlated 0.8 with a, and does nothing; nor does e.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

Shape = Callable[..., Any]
SLOPE = 0.5
CLUSTER_SIZE = 10


@dataclass(frozen=True)
class Setting:
    """`exposure` is the mean of x, and `outcome` the rest of that of y, given a, b, c and d."""

    exposure: Shape
    outcome: Shape
    # How the effect and the noise vary with the covariates.
    modifier: Shape = lambda *_: 1
    noise: Shape = lambda *_: 1
    # What the table shows of the standard normal covariates.
    observed: Shape = lambda *w: w
    binary: bool = False
    clustered: bool = False
    levels: int = 0  # of a factor that also moves both

    def draw(self, rows: int, seed: Sequence[int], treated: bool) -> pd.DataFrame:
        random = np.random.default_rng([*seed, rows])
        table, w, mean, rest = self._covariates(rows, random)
        u, error = self._noise(rows, random), self._noise(rows, random)
        if treated:
            dose = table["t"] = 1.0 * (expit(1.7 * u) < self._chance(mean))
        else:
            dose = table["x"] = mean + u
        expected = self._expected(dose, w, rest)
        if self.binary:
            table["y"] = 1.0 * (random.random(rows) < expected)
        else:
            table["y"] = expected + error * self.noise(dose, *w)
        if self.clustered:
            table["cluster"] = np.arange(rows) // CLUSTER_SIZE
        return pd.DataFrame(table)

    @cached_property
    def truths(self) -> dict[bool, float]:
        """By `treated`: the weighted mean slope, and the average treatment effect."""
        random = np.random.default_rng(0)
        _, w, mean, rest = self._covariates(1_000_000, random)
        u = random.normal(size=len(mean))
        rise = self._expected(mean + u, w, rest) - self._expected(mean - u, w, rest)
        effect = self._expected(1, w, rest) - self._expected(0, w, rest)
        return {False: float(u @ rise / (2 * u @ u)), True: float(effect.mean())}

    def _covariates(self, rows: int, random: np.random.Generator) -> tuple[Any, ...]:
        a, b, c, d, e, other = random.normal(size=(6, rows))
        if self.clustered:
            c = c[np.arange(rows) // CLUSTER_SIZE]
        w = (a, b, c, d)
        table = dict(zip("abcd", self.observed(*w), strict=True))
        table |= {"e": e, "twin": 0.8 * a + 0.6 * other}
        mean, rest = self.exposure(*w), self.outcome(*w)
        if self.levels:
            codes = random.integers(self.levels, size=rows)
            shifts = np.sin(np.arange(self.levels) ** 2)[codes]
            table["g"] = pd.Categorical(codes)
            mean, rest = mean + shifts, rest + 2 * shifts
        return table, w, mean, rest

    def _noise(self, rows: int, random: np.random.Generator) -> Any:
        own, shared = random.normal(size=(2, rows))
        if not self.clustered:
            return own
        return 0.7**0.5 * own + 0.3**0.5 * shared[np.arange(rows) // CLUSTER_SIZE]

    def _chance(self, mean: Any) -> Any:
        return 0.1 + 0.8 * expit(mean - 0.3)

    def _expected(self, dose: Any, w: Any, rest: Any) -> Any:
        total = SLOPE * dose * self.modifier(*w) + rest
        return expit(total) if self.binary else total


def _curved_exposure(a: Any, b: Any, c: Any, d: Any) -> Any:
    return np.sin(2 * a) + b**2 / 2


def _curved_outcome(a: Any, b: Any, c: Any, d: Any) -> Any:
    return 2 * np.sin(2 * a) + b**2 + c


def _friedman(*w: Any) -> Any:
    from scipy.special import ndtr

    a, b, c, d = map(ndtr, w)
    return 2 * np.sin(np.pi * a * b) + 4 * (c - 0.5) ** 2 + 2 * d - 2.4


# The learner was developed on these.
DEVELOPED = {
    "linear": Setting(lambda a, b, c, d: (a - b + c) / 2, lambda a, b, c, d: a - b / 2 + c + d / 2),
    "curved": Setting(_curved_exposure, _curved_outcome),
    "interacting": Setting(
        lambda a, b, c, d: 0.7 * a * b + np.sin(c) * d / 2,
        lambda a, b, c, d: a + a * b + np.sin(c) * d,
    ),
    "steps": Setting(
        lambda a, b, c, d: 1.0 * (a > 0.4) + 1.5 * ((b > 0) & (c < 0.5)) - 0.5,
        lambda a, b, c, d: 2.0 * (a > 0.4) + 2.0 * ((b > 0) & (c < 0.5)) + d / 2,
    ),
    "unequal noise": Setting(
        _curved_exposure, _curved_outcome, noise=lambda x, a, *_: 0.3 + np.abs(x + a) / 2
    ),
    "binary": Setting(
        _curved_exposure, lambda a, b, c, d: np.sin(2 * a) + b**2 / 2 + c / 2 - 1, binary=True
    ),
    "clusters": Setting(_curved_exposure, _curved_outcome, clustered=True),
    "large factor": Setting(lambda a, b, c, d: a / 2, lambda a, b, c, d: a + b**2 / 2, levels=40),
}
# These were first run once the learner was settled.
UNSEEN = {
    "Friedman's function": Setting(_friedman, lambda *w: 1.5 * _friedman(*w)),
    "maxima, varying effect": Setting(
        lambda a, b, c, d: np.maximum(a, b) - np.abs(c - d) / 2,
        lambda a, b, c, d: 1.5 * np.maximum(a, b) - np.abs(c - d),
        modifier=lambda a, b, c, d: 1 + np.tanh(b),
    ),
    "skewed, mixed covariates": Setting(
        lambda a, b, c, d: (a - b + c / 2 + d / 5) / 2,
        lambda a, b, c, d: a + (b + c + d) / 2,
        observed=lambda a, b, c, d: (
            np.exp(a / 2),
            b / (1 + np.exp(a)) + 10,
            (a * c / 25 + 0.6) ** 3,
            (b + d + 20) ** 2,
        ),
    ),
    "wave in four variables": Setting(
        lambda a, b, c, d: np.cos(a + b - c + d), lambda a, b, c, d: a + 2 * np.cos(a + b - c + d)
    ),
}
SETTINGS = DEVELOPED | UNSEEN
