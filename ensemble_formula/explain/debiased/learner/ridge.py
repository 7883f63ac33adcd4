"""Ridge regression, with each unit's residuals as if it had been held out, and fixed effects.

Features have shape (width, rows) and targets (targets, rows). A unit is a row, a row with its
copies, or a group; `None` stands for single rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....arrays import Floats, Positions

# Where a unit alone fixes a coefficient, its leverage is 1 and its held-out residual is 0 / 0.
_MOST_LEVERAGE = 1 - 1e-6
_CELLS_AT_ONCE = 2**22


def unit_sums(values: Floats, units: Positions | None) -> Floats:
    """From (k, rows) to (k, units)."""
    if units is None:
        return values
    size = units.max() + 1
    return np.array([np.bincount(units, each, size) for each in values], dtype=np.float64)


def inverse_root(gram: Floats, penalties: Floats) -> Floats:
    """The lower triangle R for which R'R is the inverse of the penalised Gram matrix."""
    from scipy.linalg.lapack import dtrtri

    # The least penalty outweighs rounding, so that twin features do not break the factorisation.
    floor = 1e-10 * gram.diagonal() + 1e-12
    lower = np.linalg.cholesky(gram + np.diag(np.maximum(penalties, floor)))
    return np.asarray(dtrtri(lower, lower=True)[0])


class Smoother:
    """The ridge fit of any target on these features, which it overwrites."""

    def __init__(self, features: Floats, weights: Floats, penalties: Floats) -> None:
        from scipy.linalg.blas import dtrmm

        self.scale = np.sqrt(weights)
        features *= self.scale
        self.root = inverse_root(features @ features.T, penalties)
        # The hat matrix of the weighted rows is `whitened.T @ whitened`.
        self.whitened: Floats = dtrmm(
            1.0, self.root, features.T, side=1, lower=1, trans_a=1, overwrite_b=1
        ).T

    @property
    def df(self) -> float:
        return float(np.vdot(self.whitened, self.whitened))

    def residuals(self, targets: Floats) -> Floats:
        return targets - (targets * self.scale) @ self.whitened.T @ self.whitened / self.scale

    def held_out(self, residuals: Floats, units: Positions | None) -> Floats:
        """What these residuals would be, were each unit left out of its own fit: (I - H)^-1 r."""
        whitened = self.whitened
        if units is None:
            leverages = np.einsum("ij,ij->j", whitened, whitened)
            return residuals / (1 - _MOST_LEVERAGE * np.minimum(leverages, 1))
        scaled, sizes = residuals * self.scale, np.bincount(units)
        order, starts = np.argsort(units, kind="stable"), sizes.cumsum() - sizes
        for size in np.unique(sizes[sizes > 0]):
            alike = order[starts[sizes == size, None] + np.arange(size)]
            step = max(1, _CELLS_AT_ONCE // (size * len(whitened)))
            for rows in np.split(alike, range(step, len(alike), step)):
                own = scaled.T[rows]
                scaled.T[rows] = _without_own_pull(whitened.T[rows] * _MOST_LEVERAGE**0.5, own)
        return scaled / self.scale

    def pull(self, features: Floats, held_out: Floats, units: Positions | None) -> Floats:
        """How far each row's own unit moves the prediction at that row's `features`."""
        moves = unit_sums(self.whitened * (held_out * self.scale), units)
        moves = moves if units is None else moves[:, units]
        return np.asarray(np.einsum("ij,ij->j", self.root @ features, moves))


def _without_own_pull(whitened: Floats, residuals: Floats) -> Floats:
    """For units of one size, (units, size, width): by the smaller of two equal systems."""
    size, width = whitened.shape[1:]
    if size <= width:
        return np.asarray(np.linalg.solve(np.eye(size) - whitened @ whitened.mT, residuals), float)
    inner = np.linalg.solve(np.eye(width) - whitened.mT @ whitened, whitened.mT @ residuals)
    return residuals + whitened @ inner


def logistic_step(
    features: Floats, target: Floats, weights: Floats, coefficients: Floats
) -> tuple[Floats, Floats]:
    """The working weights and working response of Newton's method."""
    from scipy.special import expit

    logits = coefficients @ features
    probabilities = expit(logits)
    # The floor damps the step for rows that are nearly separated, and moves no solution.
    variances = np.maximum(probabilities * (1 - probabilities), 1e-3)
    return weights * variances, logits + (target - probabilities) / variances


class FixedEffects:
    """Takes out the means of large factors exactly, as their indicators would in `lm`."""

    def __init__(self, factors: Sequence[Positions], weights: Floats) -> None:
        self.factors, self.weights, self.df = factors, weights, 0
        if not factors:
            return
        from scipy import sparse
        from scipy.sparse.linalg import splu

        rows = np.arange(len(weights))
        codes = [np.unique_inverse(each)[1] for each in factors]
        self.indicators = sparse.vstack(
            [sparse.csr_array((np.ones(len(rows)), (each, rows))) for each in codes], "csr"
        )
        self.weighted = self.indicators @ sparse.diags_array(weights)
        gram = self.weighted @ self.indicators.T
        gram = gram + sparse.diags_array(1e-10 * gram.diagonal())
        self.solver = splu(gram.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        self.df = gram.shape[0] - len(factors)

    def remove(self, values: Floats, overwrite: bool = False) -> Floats:
        if not self.factors:
            return values
        values = values if overwrite else values.copy()
        for part in np.split(values, range(32, len(values), 32)):
            part -= (self.indicators.T @ self.solver.solve(self.weighted @ part.T)).T
        return values

    def inflation(self, units: Positions | None) -> Floats:
        """What restores a residual's spread. A level within one unit costs that unit nothing."""
        units = np.arange(len(self.weights)) if units is None else units
        kept = np.ones(len(units))
        for codes in self.factors:
            cells = np.unique_inverse(units * (codes.max() + 1) + codes)[1]
            own, whole = (np.bincount(each, self.weights)[each] for each in (cells, codes))
            share = own / whole
            kept *= np.where(share > _MOST_LEVERAGE, 1, 1 - share)
        return np.asarray(kept**-0.5)
