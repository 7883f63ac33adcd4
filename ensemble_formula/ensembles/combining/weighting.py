"""Weights for members, learned from their held-out predictions. All sum to 1."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ...evaluation import metrics
from ...evaluation.held_out import HeldOut
from ...evaluation.metrics import SMALLEST_PROBABILITY, Metric, Outcomes

GREEDY_STEPS = 50
_NEWTON_STEPS = 100
# Makes a singular system solvable, and shares a weight between identical members.
_RIDGE = 1e-12


def equal(held_out: HeldOut) -> Floats:
    return np.full(len(held_out.estimates), 1 / len(held_out.estimates))


def inverse_error(metric: Metric, held_out: HeldOut) -> Floats:
    errors = np.array([metric(held_out.outcomes, each) for each in held_out.estimates])
    if not (errors >= 0).all() or np.isinf(errors).all():
        raise EnsembleFormulaError(
            f"The metric must give errors of 0 or more, lower for better models, not {errors}."
        )
    inverses = errors == 0 if (errors == 0).any() else 1 / errors
    return inverses / inverses.sum()


def supplied_metric(function: Callable[..., Any]) -> Metric:
    """A user's `function(actual, predicted)`, called as scikit-learn calls its metrics."""

    def metric(outcomes: Outcomes, estimates: Floats) -> float:
        options = {"sample_weight": outcomes.weights} if np.ptp(outcomes.weights) else {}
        if outcomes.are_classes and estimates.shape[1] == 2:
            estimates = estimates[:, 1]
        try:
            return float(function(outcomes.response, estimates, **options))
        except TypeError as error:
            raise EnsembleFormulaError(
                "The metric must take (actual, predicted), and sample_weight= if rows have "
                f"weights, and return one number: {error}"
            ) from error

    return metric


def simplex(held_out: HeldOut) -> Floats:
    """The non-negative weights with the least squared error or log loss."""
    if held_out.outcomes.are_classes:
        return _likeliest_mixture(held_out.chances(), held_out.outcomes)
    errors = held_out.errors()
    return nearest_to_origin(errors @ errors.T)


def nnls(held_out: HeldOut) -> Floats:
    """SuperLearner's: non-negative least squares without an intercept, then scaled."""
    from scipy import optimize

    outcomes, estimates = held_out.outcomes, held_out.estimates
    targets, roots = outcomes.targets(estimates), np.sqrt(outcomes.weights)
    if outcomes.are_classes:
        kept = slice(int(estimates.shape[2] == 2), None)
        estimates, targets, roots = estimates[..., kept], targets[:, kept], roots[:, None]
    columns = (estimates * roots).reshape(len(estimates), -1).T
    weights = optimize.nnls(columns, (targets * roots).ravel())[0]
    # When no member helps, weights of 0 would predict 0 whatever the response's mean.
    return weights / weights.sum() if weights.any() else simplex(held_out)


def greedy(held_out: HeldOut) -> Floats:
    """Caruana's selection: add the member that helps most, with replacement; keep the best step."""
    if held_out.outcomes.are_classes:
        chances = np.maximum(held_out.chances(), SMALLEST_PROBABILITY)

        def losses(counts: Floats) -> Floats:
            mixed = (counts @ chances + chances) / (counts.sum() + 1)
            return -held_out.outcomes.mean(np.log(mixed).T)
    else:
        errors = held_out.errors()
        products = errors @ errors.T

        def losses(counts: Floats) -> Floats:
            shared = products @ counts
            return (counts @ shared + 2 * shared + products.diagonal()) / (counts.sum() + 1) ** 2

    counts = np.zeros(len(held_out.estimates))
    best, least = counts, np.inf
    for step in range(1, GREEDY_STEPS + 1):
        candidates = losses(counts)
        counts[candidates.argmin()] += 1
        if candidates.min() < least:
            best, least = counts / step, candidates.min()
    return best


def min_variance(held_out: HeldOut) -> Floats:
    """Bates and Granger's: the least squared error, with negative weights allowed."""
    errors = held_out.errors()
    correlations, precisions = _standardized(errors @ errors.T)
    weights = np.linalg.solve(correlations, precisions) * precisions
    return weights / weights.sum()


def nearest_to_origin(products: Floats) -> Floats:
    """The w on the simplex that minimises w' products w.

    Non-negative least squares against a soft constraint finds its direction exactly.
    """
    from scipy import optimize

    correlations, precisions = _standardized(products)
    system = np.vstack([np.linalg.cholesky(correlations).T, precisions])
    weights = optimize.nnls(system, np.eye(len(system))[-1])[0] * precisions
    weights[weights < 1e-9 * weights.sum()] = 0
    return weights / weights.sum()


def _standardized(products: Floats) -> tuple[Floats, Floats]:
    """Products scaled to a unit diagonal, so that one wild member costs the others no digits."""
    sizes = np.sqrt(products.diagonal())
    sizes = np.maximum(sizes, 1e-100 * sizes.max() or 1.0)
    correlations = products / sizes / sizes[:, None]
    np.fill_diagonal(correlations, 1 + _RIDGE)
    return correlations, sizes.min() / sizes


def _likeliest_mixture(chances: Floats, outcomes: Outcomes) -> Floats:
    """Newton's method, each step of which is a least-squares problem on the simplex."""
    chances = np.maximum(chances, SMALLEST_PROBABILITY)
    weights = np.full(len(chances), 1 / len(chances))
    roots = np.sqrt(outcomes.weights)
    loss = -outcomes.mean(np.log(weights @ chances))
    for _ in range(_NEWTON_STEPS):
        slopes = (chances / (weights @ chances) - 2) * roots
        proposed = nearest_to_origin(slopes @ slopes.T)
        while (lower := -outcomes.mean(np.log(proposed @ chances))) > loss + 1e-12:
            proposed = (proposed + weights) / 2
        weights, gain, loss = proposed, loss - lower, lower
        if gain < 1e-10:
            break
    return weights


Weigher = Callable[[HeldOut], Floats]
WEIGHERS: dict[str, Weigher] = {
    "equal": equal,
    "rmse": partial(inverse_error, metrics.rmse),
    "mse": partial(inverse_error, metrics.mse),
    "mae": partial(inverse_error, metrics.mae),
    "log_loss": partial(inverse_error, metrics.log_loss),
    "brier": partial(inverse_error, metrics.mse),
    "simplex": simplex,
    "nnls": nnls,
    "greedy": greedy,
    "min_variance": min_variance,
}
