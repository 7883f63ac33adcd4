"""The delta method: the uncertainty of any smooth function of the coefficients."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Mask

_ALIASING_TOLERANCE = 1e-7
_ROUNDING = 1e-13


class Linearised(NamedTuple):
    """Values of any shape, and their derivatives by each coefficient, along one more axis."""

    values: Floats
    gradients: Floats

    def combined(self, weights: Floats) -> "Linearised":
        """Weighted sums over the first axis, one for each row of `weights`."""
        gradients = np.tensordot(weights, self.gradients, 1)
        # What cancels must give an exact 0, or it would seem to depend on an aliased coefficient.
        sizes = np.tensordot(np.abs(weights), np.abs(self.gradients), 1)
        gradients[np.abs(gradients) < _ROUNDING * sizes] = 0
        return Linearised(np.tensordot(weights, self.values, 1), gradients)


@dataclass(frozen=True, eq=False)
class DeltaMethod:
    """Turns gradients of shape (..., p), with a place for each aliased coefficient, into errors."""

    kept: Mask
    """(p,): which coefficients are not aliased."""
    matrix: Floats | float
    """(rank, rank): their covariance, in `basis` if any. A number stands for a diagonal."""
    basis: Floats | None = None
    """(rank, rank). In an orthonormal basis, nearly collinear columns lose no digits."""
    aliases: Floats | None = None
    """(rank, p - rank): each aliased column as a combination of the kept ones."""
    lengths: Floats | None = None
    """(rank,): the length of each kept column, which sets the scale of rounding in `aliases`."""

    def errors(self, gradients: Floats) -> Floats:
        """(...): standard errors. Aliased coefficients count as fixed: see `estimable`."""
        loadings = self._loadings(gradients)
        weighted = np.dot(loadings, self.matrix)
        with np.errstate(invalid="ignore"):  # two-way clusters can give a negative variance
            return np.asarray(np.sqrt(np.einsum("...j,...j", weighted, loadings)))

    def covariance(self, gradients: Floats) -> Floats:
        """(m, m), for gradients of shape (m, p)."""
        loadings = self._loadings(gradients)
        return np.asarray(np.dot(loadings, self.matrix) @ loadings.T)

    def estimable(self, gradients: Floats) -> Mask:
        """(...): whether a value is the same whichever coefficients are called aliased."""
        kept, aliased = gradients[..., self.kept], gradients[..., ~self.kept]
        if self.aliases is None or self.lengths is None:
            return np.asarray(~aliased.any(axis=-1))
        sizes = (np.abs(kept) / self.lengths).sum(axis=-1, keepdims=True)
        allowed = _ALIASING_TOLERANCE * sizes * (self.lengths @ np.abs(self.aliases))
        return np.asarray((np.abs(kept @ self.aliases - aliased) <= allowed).all(axis=-1))

    def _loadings(self, gradients: Floats) -> Floats:
        kept = gradients if self.kept.all() else gradients[..., self.kept]
        return kept if self.basis is None else kept @ self.basis


def wald_statistic(estimates: Floats, covariance: Floats) -> float:
    """Chi-squared for all being 0; NaN where the covariance is singular, as with few clusters."""
    with np.errstate(all="ignore"):
        errors = np.sqrt(covariance.diagonal())
        correlation = covariance / np.outer(errors, errors)
    if not np.isfinite(correlation).all():
        return np.nan
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < _ROUNDING * values[-1]:
        return np.nan
    return float(((estimates / errors) @ vectors) ** 2 @ (1 / values))
