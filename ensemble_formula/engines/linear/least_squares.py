"""Least squares by one QR decomposition, with aliased columns chosen as R chooses them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats, Mask
from ...runtime import blas
from ...runtime.memory import check_memory

RANK_TOLERANCE = 1e-7
_TRIANGLE_COPIES = 4  # the reduced problem, its kept columns, their inverse and the covariance
_BLOCK_ROWS = 2048  # a block of a typical table stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Solution:
    """A least-squares solution for `p` columns, of which `rank` are not aliased."""

    coefficients: Floats
    """(p,), NaN for an aliased column."""
    triangle: Floats
    """(rank, rank): the R of the kept columns' weighted QR decomposition."""
    effects: Floats
    """(rank,): the square of each is what its column explains after the earlier ones."""
    residual_sum: float
    """The weighted sum of squared residuals."""
    aliases: Floats
    """(rank, p - rank): each aliased column as a combination of the kept ones."""

    @property
    def rank(self) -> int:
        """How many coefficients were estimated."""
        return len(self.effects)

    @property
    def kept(self) -> Mask:
        """(p,): which columns are not aliased."""
        return ~np.isnan(self.coefficients)

    def predict(self, x: Floats) -> Floats:
        """The linear predictor of the rows of `x`, to which aliased columns add nothing."""
        return x @ np.where(self.kept, self.coefficients, 0.0)

    @cached_property
    def inverse_triangle(self) -> Floats:
        """(rank, rank): what turns the kept columns, once weighted, into orthonormal ones."""
        with blas.threads_for(self.triangle.shape):
            return _lapack().dtrtri(self.triangle)[0] if self.rank else self.triangle

    def unscaled_covariance(self) -> Floats:
        """(rank, rank): the coefficients' covariance at unit error variance."""
        with blas.threads_for(self.triangle.shape):
            return self.inverse_triangle @ self.inverse_triangle.T

    def whiten(self, x: Floats) -> Floats:
        """(n, rank): the rows of `x` in the basis where the training columns are orthonormal."""
        kept = x if self.rank == x.shape[1] else x[:, self.kept]
        with blas.threads_for(x.shape):
            return kept @ self.inverse_triangle

    def prediction_variances(self, x: Floats) -> Floats:
        """(n,): the variance of each row's linear predictor, at unit error variance."""
        whitened = self.whiten(x)
        variances: Floats = np.einsum("ij,ij->i", whitened, whitened)
        return variances

    def estimable(self, x: Floats) -> Mask:
        """(n,): whether a row's prediction is the same whichever columns are called aliased."""
        kept, aliased = x[:, self.kept], x[:, ~self.kept]
        # Rounding error in `aliases` is proportional to the lengths of the training columns.
        lengths = np.hypot.reduce(self.triangle @ self.aliases, axis=0, initial=0.0)
        scale = np.abs(kept) @ np.abs(self.aliases) + np.abs(aliased) + lengths
        return (np.abs(kept @ self.aliases - aliased) <= RANK_TOLERANCE * scale).all(axis=1)


def least_squares(
    x: Floats, y: Floats, weights: Floats | None = None, tolerance: float = RANK_TOLERANCE
) -> Solution:
    """Regress `y` (n,) on the columns of `x` (n, p). Neither is changed."""
    with blas.threads_for(x.shape):
        return solve_reduced(reduce_rows(x, y, weights), tolerance)


def reduce_rows(x: Floats, y: Floats, weights: Floats | None = None) -> Floats:
    """(min(n, p + 1), p + 1): the R of the weighted `[x y]`, which stands in for its rows.

    The rows are folded in a block at a time, so `x` is read once and never copied whole.
    """
    n_rows, n_columns = x.shape
    size = n_columns + 1
    needed = _TRIANGLE_COPIES * 8 * min(n_rows, size) * size
    check_memory(needed, f"Solving for {n_columns:,} coefficients", "Use fewer terms or levels")
    centre = _centre(x, y, weights)

    def block_of(rows: slice) -> Floats:
        block = np.empty((len(y[rows]), size), order="F")
        np.subtract(x[rows], centre[:-1], out=block[:, :-1])
        np.subtract(y[rows], centre[-1], out=block[:, -1])
        if weights is not None:
            block *= np.sqrt(weights[rows])[:, None]
        return block

    if n_rows < size:
        triangle = np.asarray(np.linalg.qr(block_of(slice(None)), mode="r"))
    else:
        triangle = np.zeros((size, size), order="F")
        panel_width = min(size, 8 if size < 64 else 16 if size < 400 else 32)
        for start in range(0, n_rows, _BLOCK_ROWS):
            block = block_of(slice(start, start + _BLOCK_ROWS))
            triangle = _lapack().dtpqrt(0, panel_width, triangle, block, True, True)[0]
    triangle[0] += triangle[0, 0] * centre
    return triangle


def solve_reduced(reduced: Floats, tolerance: float = RANK_TOLERANCE) -> Solution:
    """Solve the problem that `reduce_rows` returned.

    From left to right, a column is aliased when the columns kept so far leave less than
    `tolerance` of its length unexplained. The test does not depend on any column's unit.
    """
    n_columns = reduced.shape[1] - 1
    # Unlike a sum of squares, hypot neither overflows nor underflows.
    lengths = np.hypot.reduce(reduced[:, :-1], axis=0, initial=0.0)
    thresholds = tolerance * np.where(lengths > 0, lengths, 1.0)
    kept = np.ones(n_columns, dtype=bool)
    if len(reduced) < n_columns or (np.abs(reduced.diagonal()[:n_columns]) < thresholds).any():
        reduced, kept = _without_aliased(reduced, thresholds)
    rank = int(kept.sum())
    columns, effects = reduced[:rank, :-1], reduced[:rank, -1].copy()
    triangle = columns[:, kept]
    coefficients = np.full(n_columns, np.nan)
    coefficients[kept] = _solve_triangle(triangle, effects)
    unexplained = reduced[rank:, -1]
    aliases = _solve_triangle(triangle, columns[:, ~kept])
    return Solution(coefficients, triangle, effects, float(unexplained @ unexplained), aliases)


def _centre(x: Floats, y: Floats, weights: Floats | None) -> Floats:
    """What to subtract from each column of `[x y]`: its mean, if the first is an intercept.

    The intercept absorbs the shift, and columns far from zero keep two or three more digits.
    """
    centre = np.zeros(x.shape[1] + 1)
    total = len(y) if weights is None else weights.sum()
    if x.shape[1] and total > 0 and (x[:, 0] == 1).all():
        if weights is None:
            centre[1:-1], centre[-1] = x[:, 1:].sum(axis=0), y.sum()
        else:
            centre[1:-1], centre[-1] = weights @ x[:, 1:], weights @ y
        centre /= total
    return centre


def _without_aliased(reduced: Floats, thresholds: Floats) -> tuple[Floats, Mask]:
    """Find the aliased columns from left to right, and reflect the others into a triangle."""
    work = np.array(reduced, order="C")
    kept = np.zeros(len(thresholds), dtype=bool)
    rank = 0
    for column, threshold in enumerate(thresholds):
        # Only the rows that aliased columns left free can be nonzero below the new diagonal.
        rest = work[rank : column + 1, column:]
        length = np.hypot.reduce(rest[:, 0], initial=0.0)
        if length < threshold:
            continue
        if len(rest) > 1:
            normal = rest[:, 0] / length
            normal[0] += np.copysign(1.0, normal[0])
            rest -= np.outer(normal / abs(normal[0]), normal @ rest)
            rest[1:, 0] = 0.0
        kept[column] = True
        rank += 1
    return work, kept


def _solve_triangle(triangle: Floats, right: Floats) -> Floats:
    if not right.size:
        return right
    solved: Floats = _lapack().dtrtrs(triangle, right)[0]
    return solved


def _lapack() -> Any:
    from scipy.linalg import lapack

    return lapack
