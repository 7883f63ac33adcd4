"""Ridge regression and its multinomial form, with a penalty for each group of columns.

The penalties come from MacKay's fixed point for the marginal likelihood, each pulled toward that
of the other groups of its kind.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Positions
from ...runtime.parallel import stop_if_abandoned

_SWEEPS = 6
_SWEEPS_FOR_CLASSES = 10
# How many degrees of freedom the other groups lend to each group's variance.
_POOLING = 0.5
# Bounds the coefficients of classes that a column separates.
_LARGEST_VARIANCE_OF_LOG_ODDS = 25.0
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Ridge:
    """`slopes` has a column for a numeric response, or one for each class."""

    slopes: Floats
    intercepts: Floats
    # The effective degrees of freedom of each column.
    freedom: Floats
    noise: float

    def scores(self, x: Floats) -> Floats:
        return x @ self.slopes + self.intercepts


def fit_ridge(
    x: Floats, targets: Floats, weights: Floats, groups: Positions, kinds: Positions
) -> Ridge:
    """`targets` is one standardised column, or an indicator for each class. Weights average 1.

    `groups` numbers each column's group from 0, and `kinds` each group's kind.
    """
    centres = weights @ x / len(x)
    fit = _for_numbers if targets.shape[1] == 1 else _for_classes
    slopes, intercepts, freedom, noise = fit(x - centres, targets, weights, groups, kinds)
    return Ridge(slopes, intercepts - centres @ slopes, freedom, noise)


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _for_numbers(
    x: Floats, targets: Floats, weights: Floats, groups: Positions, kinds: Positions
) -> tuple[Floats, Floats, Floats, float]:
    y = targets[:, 0]
    gram, products, total = _gram(x, weights), (weights * y) @ x, weights @ y**2
    variances, noise = np.full(len(groups), 0.5 / max(len(kinds), 1)), 0.4
    for _ in range(_SWEEPS):
        # The floor keeps the system solvable when the fit is exact.
        penalties = np.maximum(noise / variances, _TINY * len(x))
        inverse = _inverse(gram, penalties)
        slopes, freedom = inverse @ products, 1 - penalties * inverse.diagonal()
        residual = total - 2 * slopes @ products + slopes @ gram @ slopes
        noise = max(float(residual), _TINY) / max(len(x) - 1 - float(freedom.sum()), 1)
        variances = _variances(slopes**2, freedom, groups, kinds)
    return slopes[:, None], np.zeros(1), freedom, float(noise)


def _for_classes(
    x: Floats, targets: Floats, weights: Floats, groups: Positions, kinds: Positions
) -> tuple[Floats, Floats, Floats, float]:
    """Newton steps for one class at a time, which keeps the cost linear in the classes."""
    x, classes = np.column_stack([x, np.ones(len(x))]), targets.shape[1]
    slopes = np.zeros((x.shape[1], classes))
    slopes[-1] = np.log((weights @ targets + 0.5) / len(x))
    scores, moving = x @ slopes, range(int(classes == 2), classes)
    variances = np.full(len(groups), 4 / max(len(kinds), 1))

    def loss(scores: Floats, own: Floats) -> float:
        given = (softmax(scores) * targets).sum(axis=1)
        return float(penalties @ own**2 / 2 - weights @ np.log(given + 1e-300))

    for _ in range(_SWEEPS_FOR_CLASSES):
        stop_if_abandoned()
        penalties, freedom = np.append(1 / variances, 0.01), np.zeros(len(groups))
        for each in moving:
            probabilities, own = softmax(scores)[:, each], slopes[:, each]
            inverse = _inverse(_gram(x, weights * probabilities * (1 - probabilities)), penalties)
            step = inverse @ ((weights * (targets[:, each] - probabilities)) @ x - penalties * own)
            before = loss(scores, own)
            scores[:, each] = x @ (own + step)
            while loss(scores, own + step) > before + _TINY:
                step /= 2
                scores[:, each] = x @ (own + step)
            own += step
            freedom += (1 - penalties * inverse.diagonal())[:-1]
        variances = _variances((slopes[:-1] ** 2).sum(axis=1), freedom, groups, kinds)
        variances = np.minimum(variances, _LARGEST_VARIANCE_OF_LOG_ODDS)
    return slopes[:-1], slopes[-1], freedom, 0.0


def _gram(x: Floats, weights: Floats) -> Floats:
    scaled = x * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _inverse(gram: Floats, penalties: Floats) -> Floats:
    from scipy.linalg.lapack import dpotrf, dtrtri

    if not len(gram):
        return gram
    root = dtrtri(dpotrf(gram + np.diag(penalties))[0])[0]
    return root @ root.T


def _variances(squares: Floats, freedom: Floats, groups: Positions, kinds: Positions) -> Floats:
    """Each column's prior variance."""
    sizes, counts = (np.bincount(groups, each, len(kinds)) for each in (squares, freedom.clip(0)))
    pooled = (np.bincount(kinds, sizes) + _TINY**2) / (np.bincount(kinds, counts) + _TINY)
    return ((sizes + _POOLING * pooled[kinds]) / (counts + _POOLING))[groups]
