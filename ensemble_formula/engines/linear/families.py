"""R's families and links, computed by statsmodels and kept within R's numerical bounds."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats, Mask

EPSILON = float(np.finfo(float).eps)

_PROBABILITY_LINKS = ("logit", "probit", "cloglog", "cauchit")
_BINOMIAL_LINKS = (*_PROBABILITY_LINKS, "log", "identity")
_POISSON_LINKS = ("log", "identity", "sqrt")
FAMILY_LINKS = {
    "gaussian": ("identity", "log", "inverse"),
    "binomial": _BINOMIAL_LINKS,
    "quasibinomial": _BINOMIAL_LINKS,
    "poisson": _POISSON_LINKS,
    "quasipoisson": _POISSON_LINKS,
    "Gamma": ("inverse", "log", "identity"),
    "inverse.gaussian": ("1/mu^2", "inverse", "log", "identity"),
    "quasi": ("identity", "log", "inverse", "1/mu^2", "sqrt", *_PROBABILITY_LINKS),
}
"""Each family's links, the default first."""

QUASI_VARIANCES = {
    "constant": "gaussian",
    "mu(1-mu)": "binomial",
    "mu": "poisson",
    "mu^2": "Gamma",
    "mu^3": "inverse.gaussian",
}

# The other links have R's names, with a capital.
_STATSMODELS_LINKS = {
    "inverse": "InversePower",
    "1/mu^2": "InverseSquared",
    "cloglog": "CLogLog",
    "cauchit": "Cauchy",
}
_LOGIT_LIMIT = 30.0  # beyond this, R treats a probability as numerically 0 or 1


@dataclass(frozen=True)
class Family:
    """An error distribution and a link, under R's names."""

    name: str
    link: str
    quasi_variance: str = "constant"

    @property
    def distribution(self) -> str:
        """The family whose variance and deviance this one has."""
        return self.name.removeprefix("quasi") or QUASI_VARIANCES[self.quasi_variance]

    @property
    def estimates_dispersion(self) -> bool:
        """Whether the dispersion is estimated, and not fixed at 1."""
        return self.name not in ("binomial", "poisson")

    @property
    def likelihood_has_dispersion(self) -> bool:
        """Whether the dispersion counts as a parameter in AIC."""
        return self.distribution not in ("binomial", "poisson")

    @property
    def has_unreachable_means(self) -> bool:
        """Whether a possible response, 0 or 1, lies at an infinite linear predictor."""
        return self.distribution in ("binomial", "poisson") and self._bounded

    @property
    def _bounded(self) -> bool:
        return self.link == "log" or self.link in _PROBABILITY_LINKS

    @cached_property
    def statsmodels(self) -> Any:
        """The same family as a statsmodels object."""
        from statsmodels.genmod import families

        link = getattr(families.links, _STATSMODELS_LINKS.get(self.link, self.link.title()))()
        return getattr(families, self.distribution.title().replace(".", ""))(link, check_link=False)

    def starting_predictor(self, y: Floats, weights: Floats) -> Floats:
        """The linear predictor that R starts from: the response, pulled off the boundary."""
        if self.name == "quasi" and self.distribution == "binomial":
            y = np.clip(y, 0.001, 0.999)
        elif self.name == "quasi" and self.distribution != "gaussian":
            y = y + 0.1 * (y == 0)
        elif self.distribution == "binomial":
            y = (weights * y + 0.5) / (weights + 1)
        elif self.distribution == "poisson":
            y = y + 0.1
        if self.link == "log":
            return np.log(y)  # statsmodels would hide a response that has no logarithm
        return np.asarray(self.statsmodels.link(y))

    def mean(self, eta: Floats) -> Floats:
        """The inverse link. Probabilities stay inside (0, 1) and rates above 0."""
        if self.link == "identity":  # lm, which must not wait for statsmodels to load
            return eta
        with np.errstate(all="ignore"):
            # Separated fits rest on the last bit of 1 - mu, which statsmodels' forms round off.
            if self.link == "logit":
                odds = np.exp(_saturate(eta))
                mu: Floats = odds / (1 + odds)
            elif self.link == "cloglog":
                mu = -np.expm1(-np.exp(eta))
            else:
                mu = self.statsmodels.link.inverse(eta)
        if self.link in _PROBABILITY_LINKS:
            return np.clip(mu, EPSILON, 1 - EPSILON)
        return np.maximum(mu, EPSILON) if self.link == "log" else mu

    def mean_range(self, eta: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and greatest mean over linear predictors `low` to `high`, around `eta`."""
        if self.link in ("inverse", "1/mu^2", "sqrt"):
            # These links turn at 0, and the limits must stay on the side of the estimate.
            low = np.where(eta > 0, np.maximum(low, 0.0), low)
            high = np.where(eta < 0, np.minimum(high, -0.0), high)
        first, second = self.mean(low), self.mean(high)
        return np.minimum(first, second), np.maximum(first, second)

    def slope(self, eta: Floats) -> Floats:
        """The derivative of the mean by the linear predictor."""
        if self.link == "identity":
            return np.ones_like(eta)
        if self.link == "logit":
            eta = _saturate(eta)
        with np.errstate(all="ignore"):
            slope: Floats = self.statsmodels.link.inverse_deriv(eta)
        return np.maximum(slope, EPSILON) if self._bounded else slope

    def saturated(self, mu: Floats) -> Mask:
        """Which probabilities are numerically 0 or 1, or which rates numerically 0."""
        low = mu < 10 * EPSILON
        return low | (mu > 1 - 10 * EPSILON) if self.distribution == "binomial" else low

    def variance(self, mu: Floats) -> Floats:
        """The variance of a response with mean `mu`, at unit dispersion and weight."""
        return np.asarray(self.statsmodels.variance(mu))

    def allows(self, eta: Floats, mu: Floats) -> bool:
        """Whether these linear predictors and means are all possible."""
        if self.link in ("sqrt", "1/mu^2") and not eta.min() > 0:
            return False
        low = -math.inf if self.distribution == "gaussian" else 0.0
        high = 1.0 if self.distribution == "binomial" else math.inf
        return bool(low < mu.min() and mu.max() < high)

    def deviance(self, y: Floats, mu: Floats, weights: Floats) -> float:
        """Twice the distance in log-likelihood from a perfect fit, at unit dispersion."""
        return float(self.statsmodels.deviance(y, mu, weights))

    def pearson_residuals(self, y: Floats, mu: Floats, weights: Floats) -> Floats:
        """Each row's error over its standard deviation at unit dispersion."""
        with np.errstate(all="ignore"):
            return np.where(weights > 0, (y - mu) * np.sqrt(weights / self.variance(mu)), 0.0)

    def deviance_residuals(self, y: Floats, mu: Floats, weights: Floats) -> Floats:
        """The signed roots of each row's share of the deviance."""
        with np.errstate(all="ignore"):
            return np.where(weights > 0, self.statsmodels.resid_dev(y, mu, weights), 0.0)

    def log_likelihood(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, deviance: float
    ) -> float:
        """The log-likelihood behind R's AIC; NaN for a quasi family, which has none.

        `trials` are the row totals of a binomial response given as two columns of counts.
        """
        if self.name == "binomial":
            return _binomial_log_likelihood(y, mu, weights, trials)
        if self.name == "gaussian":
            return normal_log_likelihood(deviance, weights)
        if self.name == "poisson":
            return float(self.statsmodels.loglike(y, mu, weights)) if is_whole(y) else -math.inf
        if self.name.startswith("quasi") or deviance <= 0:
            return math.nan
        dispersion = deviance / weights.sum()
        return float(self.statsmodels.loglike(y, mu, freq_weights=weights, scale=dispersion))


def normal_log_likelihood(residual_sum: float, weights: Floats) -> float:
    """The maximised likelihood of a weighted regression. Rows of zero weight do not count."""
    positive = weights[weights > 0]
    if residual_sum <= 0:
        return math.inf
    per_row = math.log(2 * math.pi * residual_sum / len(positive)) + 1
    return float(np.log(positive).sum() - len(positive) * per_row) / 2


def is_whole(values: Floats) -> bool:
    """Whether all values are whole numbers, but for rounding error."""
    return bool((np.abs(values - np.rint(values)) <= 1e-7 * np.maximum(1, np.abs(values))).all())


def _saturate(eta: Floats) -> Floats:
    extreme = np.abs(eta) > _LOGIT_LIMIT
    return np.where(extreme, np.copysign(math.log(EPSILON), eta), eta) if extreme.any() else eta


def _binomial_log_likelihood(
    y: Floats, mu: Floats, weights: Floats, trials: Floats | None
) -> float:
    """Without totals of its own, a row's weight is its number of trials."""
    from scipy.special import gammaln

    sizes = trials if trials is not None and (trials > 1).any() else weights
    repeats = weights / sizes
    successes, sizes = np.rint(sizes * y), np.rint(sizes)
    failures = sizes - successes
    terms = successes * np.log(mu) + failures * np.log1p(-mu)
    if (sizes > 1).any():
        terms += gammaln(sizes + 1) - gammaln(successes + 1) - gammaln(failures + 1)
    return float(repeats @ terms)
