"""How much each training row matters to a regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats
from ...engines.linear.least_squares import Solution

_CERTAIN = 1 - 1e-12  # a row with this leverage is fitted exactly, whatever its response


@dataclass(frozen=True, eq=False)
class Influence:
    """A fit's training rows as a weighted least-squares problem. Arrays are (n, p) and (n,).

    For a linear model the two kinds of residual are the same. A row of zero weight has no
    leverage, and NaN for its standardised residuals.
    """

    solution: Solution
    dispersion: float
    df_residual: int
    x: Floats
    weights: Floats
    scores: Floats
    """Times a row of `x`, that row's term in the estimating equations."""
    pearson: Floats
    deviance: Floats

    @cached_property
    def leverage(self) -> Floats:
        leverage = self.weights * self.solution.prediction_variances(self.x)
        return np.where(leverage > _CERTAIN, 1.0, leverage)

    def standardized(self, kind: str) -> Floats:
        residuals = self.deviance if kind == "deviance" else self.pearson
        with np.errstate(all="ignore"):
            return residuals / np.sqrt(self.dispersion * self._freedom)

    def cooks_distance(self) -> Floats:
        with np.errstate(all="ignore"):
            squares = self.standardized("pearson") ** 2
            return squares * self.leverage / self._freedom / self.solution.rank

    def sigma_without(self) -> Floats:
        """The residual standard deviation of the fit that leaves each row out."""
        with np.errstate(all="ignore"):
            own_share = np.nan_to_num(self.deviance**2 / self._freedom)
            return np.sqrt((self.deviance @ self.deviance - own_share) / (self.df_residual - 1))

    def studentized(self, scaled: bool) -> Floats:
        """The signed root of the deviance reduction when each row is left out."""
        with np.errstate(all="ignore"):
            reduction = self.deviance**2 + self.leverage * self.pearson**2 / self._freedom
            roots = np.sign(self.deviance) * np.sqrt(reduction)
            return roots / self.sigma_without() if scaled else roots

    @cached_property
    def _freedom(self) -> Floats:
        """The share of each row's error variance that is left in its residual."""
        return np.where((self.leverage < 1) & (self.weights > 0), 1 - self.leverage, np.nan)
