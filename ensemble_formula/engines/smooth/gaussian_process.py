"""Gaussian process regression with a Matérn 3/2 kernel and a scale for each variable.

The scales climb the marginal likelihood of small batches of rows. The fit is then a sum of kernels
at some centres (a subset of regressors). Each
centre is a blend of neighbouring rows, so that a saved model holds no row.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Positions
from ...runtime.parallel import stop_if_abandoned
from . import triangular

_BATCH = 200
_RATE = 0.25
# The precision of the normal prior that pulls each log scale toward their mean.
_PULL = 3.0
# The least variance of the noise, over that of the signal: it keeps every matrix invertible.
_JITTER = 1e-7
_ROWS_PER_BLEND = 3
# A centre is left out once the others give its kernel to within this share of the noise.
_NEEDLESS = 0.05
_CELLS_PER_BLOCK = 2**17
_ROWS_PER_PRODUCT = 1024


@dataclass(frozen=True, eq=False)
class KernelSum:
    # Shapes (inputs,), (centres, inputs) and (centres, outputs). The centres are already scaled.
    scales: Floats
    centres: Floats
    coefficients: Floats

    def scores(self, x: Floats) -> Floats:
        """Shape (rows, outputs)."""
        size = max(_CELLS_PER_BLOCK // len(self.centres), 16)
        blocks = (x[start : start + size] for start in range(0, max(len(x), 1), size))
        return np.vstack(
            [matern(each * self.scales, self.centres) @ self.coefficients for each in blocks]
        )


def matern(a: Floats, b: Floats) -> Floats:
    """(1 + r) exp(-r) for the distance r between each row of `a` and each of `b`."""
    distances = _distances(a, b)
    decay = np.exp(-distances)
    distances += 1
    return np.multiply(distances, decay, out=decay)


def _distances(a: Floats, b: Floats) -> Floats:
    # With two more columns, one product gives |a|² - 2 a.b + |b|².
    left = np.column_stack([-2 * a, (a * a).sum(axis=1), np.ones(len(a))])
    squares = left @ np.column_stack([b, np.ones(len(b)), (b * b).sum(axis=1)]).T
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def likelihood_slopes(
    logs: Floats, x: Floats, targets: Floats, weights: Floats, groups: Positions
) -> Floats:
    """The gradient of the log marginal likelihood, as a mean over the columns of `targets`.

    `logs` holds the log scale of each group of columns, then the log variances of signal and noise.
    """
    z, (signal, noise) = x * np.exp(logs[groups]), np.exp(logs[-2:])
    distances = _distances(z, z)
    decay = signal * np.exp(-distances)
    kernel = (1 + distances) * decay
    kernel.flat[:: len(x) + 1] += _JITTER * signal
    root = triangular.inverse_root((kernel + np.diag(noise / weights)).T)
    inverse = root @ root.T
    solved = inverse @ targets
    # Each slope is half the sum of this times the covariance's own derivative.
    surprise = solved @ solved.T / targets.shape[1] - inverse
    pulls = surprise * decay
    by_column = (z * (pulls @ z)).sum(axis=0) - pulls.sum(axis=1) @ z**2
    by_variance = np.vdot(surprise, kernel) / 2, surprise.diagonal() @ (noise / weights) / 2
    return np.append(np.bincount(groups, by_column), by_variance)


def learn_scales(
    x: Floats, targets: Floats, weights: Floats, groups: Positions, steps: int, seed: int
) -> tuple[Floats, float]:
    """Each column's scale, and the noise's variance over the signal's, by Adam.

    `targets` are standardised, weights average 1, and the columns of a group share a scale.
    """
    generator, count = np.random.default_rng(seed % 2**32), groups.max(initial=-1) + 1
    logs = np.log([*[0.7 / max(count, 1) ** 0.5] * count, 1, 0.15])
    mean, square = np.zeros((2, len(logs)))
    for step in range(1, steps + 1):
        stop_if_abandoned()
        rows = generator.choice(len(x), min(_BATCH, len(x)), replace=False)
        if step % 2 == 0 and len(x) > _BATCH:
            # Scattered rows show the broad shape. Only neighbours tell fine detail from noise.
            rows = _nearest(x[rows[:1]], x, np.exp(logs[groups]), _BATCH)[0]
        slopes = likelihood_slopes(logs, x[rows], targets[rows], weights[rows], groups)
        slopes *= len(x) / len(rows)
        slopes[:count] -= _PULL * (logs[:count] - logs[:count].sum() / max(count, 1))
        mean, square = 0.8 * mean + 0.2 * slopes, 0.9 * square + 0.1 * slopes**2
        move = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.9**step)) + 0.1)
        logs += _RATE * min(1, 2.5 * (1 - (step - 1) / steps)) * move
    return np.exp(logs[groups]), float(np.exp(logs[-1] - logs[-2])) + _JITTER


def _nearest(points: Floats, x: Floats, scales: Floats, count: int) -> Positions:
    """For each point, its `count` nearest rows, in the rows' order."""
    # Single precision makes a tie of distances that differ by rounding alone.
    distances = _distances(points * scales, x * scales).astype(np.float32)
    return np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)


def blended_centres(x: Floats, scales: Floats, count: int, seed: int) -> Floats:
    """Random weighted means of a row and its nearest distinct neighbours, scaled."""
    generator, x = np.random.default_rng(seed % 2**32), np.unique(x, axis=0)
    chosen, size = x[generator.permutation(max(count, len(x)))[:count] % len(x)], 64
    near = np.vstack(
        [
            _nearest(chosen[start : start + size], x, scales, min(_ROWS_PER_BLEND, len(x)))
            for start in range(0, count, size)
        ]
    )
    shares = generator.dirichlet(np.full(near.shape[1], 4.0), count)
    return np.einsum("ik,ikj->ij", shares, x[near]) * scales


def fit_folds(
    x: Floats,
    targets: Floats,
    weights: Floats,
    folds: Positions,
    count: int,
    scales: Floats,
    centres: Floats,
    noise: float,
) -> list[KernelSum]:
    """The fit to all the rows, then one without each fold from 1 to `count`, in one pass."""
    root, kept = triangular.pivoted_root(matern(centres, centres).T, _NEEDLESS * min(noise, 1))
    centres, rank = centres[kept], len(kept)
    # The first of each stays 0: it is what the fit to all the rows leaves out.
    grams = np.zeros((count + 1, rank, rank))
    products = np.zeros((len(grams), rank, targets.shape[1]))
    for fold in range(1, len(grams)):
        inside = np.flatnonzero(folds == fold)
        for start in range(0, len(inside), _ROWS_PER_PRODUCT):
            stop_if_abandoned()
            rows = inside[start : start + _ROWS_PER_PRODUCT]
            roots = np.sqrt(weights[rows])[:, None]
            kernels = matern(x[rows] * scales, centres) * roots
            # In this basis the prior is a plain ridge, and the equations are well conditioned.
            basis = triangular.divide(root, kernels.T, transposed=True)
            grams[fold] += basis @ basis.T
            products[fold] += basis @ (targets[rows] * roots)
    whole, total = grams.sum(axis=0) + noise * np.eye(rank), products.sum(axis=0)
    solutions = (
        triangular.solve((whole - gram).T, total - product)
        for gram, product in zip(grams, products, strict=True)
    )
    return [KernelSum(scales, centres, triangular.divide(root, each)) for each in solutions]
