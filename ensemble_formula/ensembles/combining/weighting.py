"""Weights for members, learned from their held-out predictions. All sum to 1."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...core import metrics
from ...core.metrics import SMALLEST_PROBABILITY, Metric
from ...core.response import Classes, Numbers, Response
from ...errors import EnsembleFormulaError
from ...evaluation.held_out import HeldOut

GREEDY_STEPS = 50
_NEWTON_STEPS = 100
# Makes a singular system solvable, and shares a weight between identical members.
_RIDGE = 1e-12


def equal(held_out: HeldOut) -> Floats:
    return np.full(len(held_out.estimates), 1 / len(held_out.estimates))


def inverse_error(metric: Metric, held_out: HeldOut) -> Floats:
    actual, weights = held_out.outcomes.response, held_out.outcomes.weights
    errors = np.array([metric(actual, each, weights) for each in held_out.estimates])
    if not (errors >= 0).all() or np.isinf(errors).all():
        raise EnsembleFormulaError(
            f"The metric must give errors of 0 or more, lower for better models, not {errors}."
        )
    inverses = errors == 0 if (errors == 0).any() else 1 / errors
    return inverses / inverses.sum()


def supplied_metric(function: Callable[..., Any], kind: Response) -> Metric:
    """A user's `function(actual, predicted)`, called as scikit-learn calls its metrics."""

    def metric(actual: NDArray[Any], estimates: Floats, weights: Floats) -> float:
        options = {"sample_weight": weights} if np.ptp(weights) else {}
        columns = _as_matrix(kind, estimates)
        try:
            return float(
                function(actual, columns if columns.shape[1] > 1 else columns[:, 0], **options)
            )
        except TypeError as error:
            raise EnsembleFormulaError(
                "The metric must take (actual, predicted), and sample_weight= if rows have "
                f"weights, and return one number: {error}"
            ) from error

    return metric


def _as_matrix(kind: Response, estimates: Floats) -> Floats:
    """One column for numbers, the event's for two classes, and otherwise one for each class."""
    return np.column_stack(list(kind.columns("", estimates).values()))


def simplex(held_out: HeldOut) -> Floats:
    """The non-negative weights with the least squared error or log loss."""
    solvers = {Numbers: _least_squares_mixture, Classes: _likeliest_mixture}
    return held_out.outcomes.kind.pick(solvers, "method='simplex'")(held_out)


def _least_squares_mixture(held_out: HeldOut) -> Floats:
    errors = held_out.errors()
    return nearest_to_origin(errors @ errors.T)


def nnls(held_out: HeldOut) -> Floats:
    """SuperLearner's: non-negative least squares without an intercept, then scaled."""
    from scipy import optimize

    outcomes, roots = held_out.outcomes, np.sqrt(held_out.outcomes.weights)[:, None]
    *columns, targets = (
        (_as_matrix(outcomes.kind, each) * roots).ravel()
        for each in (*held_out.estimates, outcomes.targets())
    )
    weights = optimize.nnls(np.array(columns).T, targets)[0]
    # When no member helps, weights of 0 would predict 0 whatever the response's mean.
    return weights / weights.sum() if weights.any() else simplex(held_out)


def greedy(held_out: HeldOut) -> Floats:
    """Caruana's selection: add the member that helps most, with replacement; keep the best step."""
    by_kind = {Numbers: _squared_errors_after_a_step, Classes: _log_losses_after_a_step}
    losses = held_out.outcomes.kind.pick(by_kind, "method='greedy'")(held_out)
    counts = np.zeros(len(held_out.estimates))
    best, least = counts, np.inf
    for step in range(1, GREEDY_STEPS + 1):
        candidates = losses(counts)
        counts[candidates.argmin()] += 1
        if candidates.min() < least:
            best, least = counts / step, candidates.min()
    return best


def _squared_errors_after_a_step(held_out: HeldOut) -> Callable[[Floats], Floats]:
    """From how often each member is in the mix, to the loss once each is added once more."""
    errors = held_out.errors()
    products = errors @ errors.T

    def losses(counts: Floats) -> Floats:
        shared = products @ counts
        return (counts @ shared + 2 * shared + products.diagonal()) / (counts.sum() + 1) ** 2

    return losses


def _log_losses_after_a_step(held_out: HeldOut) -> Callable[[Floats], Floats]:
    given, mean = np.maximum(held_out.probabilities(), SMALLEST_PROBABILITY), held_out.outcomes.mean
    return lambda counts: -mean(np.log((counts @ given + given) / (counts.sum() + 1)).T)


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


def _likeliest_mixture(held_out: HeldOut) -> Floats:
    """Newton's method, each step of which is a least-squares problem on the simplex."""
    given = np.maximum(held_out.probabilities(), SMALLEST_PROBABILITY)
    outcomes, weights = held_out.outcomes, equal(held_out)
    roots = np.sqrt(outcomes.weights)
    loss = -outcomes.mean(np.log(weights @ given))
    for _ in range(_NEWTON_STEPS):
        slopes = (given / (weights @ given) - 2) * roots
        proposed = nearest_to_origin(slopes @ slopes.T)
        while (lower := -outcomes.mean(np.log(proposed @ given))) > loss + 1e-12:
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
    "brier": partial(inverse_error, metrics.brier),
    "simplex": simplex,
    "nnls": nnls,
    "greedy": greedy,
    "min_variance": min_variance,
}
