"""Iteratively reweighted least squares, with R's starting values, steps and stopping rule.

statsmodels supplies the families. Its own loop starts and stops elsewhere, which changes the
standard errors in their fifth digit, and spends most of its time in a pseudo-inverse.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Mask
from ...errors import EnsembleFormulaError
from ...runtime import blas
from .families import Family
from .least_squares import RANK_TOLERANCE, Solution, least_squares

# On the scale of the linear predictor, separated rows move by 0.05 to 1 at each step.
_SEPARATING_STEP = 0.01
_STEP_NOISE = 1e-3
_NEGLIGIBLE = 1e-10  # as a probability or a rate
_SMALL_UNIT = 1e-3  # of the deviance: below this, R's stopping rule is met before the fit is


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that decides a generalised linear fit. Arrays are (n, p) and (n,).

    The functions below need every weight to be positive: see `counted_rows`.
    """

    x: Floats
    y: Floats
    weights: Floats
    offset: Floats
    family: Family
    epsilon: float = 1e-8
    maxit: int = 25
    trials: Floats | None = None
    """The row totals of a binomial response that was given as two columns of counts."""

    def starting_predictor(self) -> Floats:
        sizes = self.weights if self.trials is None else self.trials
        with np.errstate(all="ignore"):
            return self.family.starting_predictor(self.y, sizes)

    @cached_property
    def deviance_floor(self) -> float:
        """What is added to the deviance before its relative change is judged.

        R's 0.1 ends the iterations at once where tiny weights or responses make every deviance
        tiny. There, the floor follows the unit of the deviance.
        """
        total = self.weights.sum()
        with np.errstate(all="ignore"):
            typical = np.array([self.weights @ np.abs(self.y) / total])
            unit = float((total * typical**2 / self.family.variance(typical))[0])
        return unit / 100 if 0 < unit < _SMALL_UNIT else 0.1

    def counted_rows(self) -> Problem:
        """The same problem without its rows of zero weight, whose means need not be valid."""
        rows = self.weights > 0
        if rows.all():
            return self
        return replace(
            self,
            x=np.asfortranarray(self.x[rows]),
            y=self.y[rows],
            weights=self.weights[rows],
            offset=self.offset[rows],
            trials=None if self.trials is None else self.trials[rows],
        )

    def with_columns(self, columns: Mask) -> Problem:
        """The same problem with only some of the columns."""
        return replace(self, x=self.x[:, columns])

    def working_weights(self, coefficients: Floats | None) -> Floats:
        """The weights of an iteration that starts from these coefficients, or from the response."""
        family = self.family
        if coefficients is None:
            eta = self.starting_predictor()
        else:
            eta = self.x @ coefficients + self.offset
        return _weights(self, family.mean(eta), family.slope(eta))


@dataclass(frozen=True, eq=False)
class Outcome:
    """Where the iterations ended.

    As in R, `solution.triangle` and `working_weights` are those that the last step was taken
    with, so they lag one step behind `eta` and `mu`.
    """

    solution: Solution
    eta: Floats
    mu: Floats
    working_weights: Floats
    deviance: float
    iterations: int
    converged: bool
    at_boundary: bool
    weighted_at: Floats | None
    """(p,): the coefficients that the last step started from, unless it was the first."""


class _Point(NamedTuple):
    eta: Floats
    mu: Floats
    deviance: float
    """NaN where the family does not allow these means."""


def fit_glm(problem: Problem, start: Floats | None = None) -> Outcome:
    """Iterate from the linear predictor `start`, or from the response, until the deviance rests."""
    with blas.threads_for(problem.x.shape):
        if start is not None:
            return _iterate(problem, _first_point(problem, start))
        outcome = _iterate(problem, _first_point(problem, problem.starting_predictor()))
        return _recovered(problem, outcome) if _overshot(problem, outcome) else outcome


def fit_glm_from(problem: Problem, coefficients: Floats) -> Outcome:
    """Iterate from given coefficients, which a step that leaves the family's range retreats to."""
    point = _first_point(problem, problem.x @ coefficients + problem.offset)
    return _iterate(problem, point, coefficients)


def null_deviance(problem: Problem, *, intercept: bool) -> float:
    """The deviance of the model with only the offset and, if there is one, the intercept."""
    family, y, weights = problem.family, problem.y, problem.weights
    if intercept and problem.offset.any():
        return fit_glm(replace(problem, x=np.ones((len(y), 1)))).deviance
    mu = np.full(len(y), weights @ y / weights.sum()) if intercept else family.mean(problem.offset)
    with np.errstate(all="ignore"):
        return family.deviance(y, mu, weights)


def diverging_columns(problem: Problem, outcome: Outcome) -> Mask:
    """(p,): the coefficients that have no finite estimate, because the data are separated.

    The deviance can rest while they still grow. The sign is a last step that is large, and takes
    no row away from its response: going on in that direction would improve the fit for ever.
    """
    none = np.zeros(problem.x.shape[1], dtype=bool)
    if not problem.family.has_unreachable_means or outcome.weighted_at is None:
        return none
    step = np.nan_to_num(outcome.solution.coefficients) - outcome.weighted_at
    moves = problem.x @ step
    largest = np.abs(moves[~problem.family.saturated(outcome.mu)]).max(initial=0.0)
    if largest < _SEPARATING_STEP:
        return none
    may_rise = (problem.y == 1) & (problem.family.distribution == "binomial")
    slack = largest * _STEP_NOISE
    wrong_way = ((moves > slack) & ~may_rise) | ((moves < -slack) & (problem.y != 0))
    if wrong_way.any():
        return none
    return np.abs(step) * np.abs(problem.x).max(axis=0) > 10 * slack


def _overshot(problem: Problem, outcome: Outcome) -> bool:
    """Whether the steps ran away: the fit calls a response impossible that did occur."""
    if not problem.family.has_unreachable_means:
        return False
    y, mu = problem.y, outcome.mu
    impossible = (mu < _NEGLIGIBLE) & (y > 0)
    if problem.family.distribution == "binomial":
        impossible |= (mu > 1 - _NEGLIGIBLE) & (y < 1)
    return bool(impossible.any())


def _recovered(problem: Problem, outcome: Outcome) -> Outcome:
    """Fit again by steps that only lower the deviance, and keep the better of the two fits.

    Large weights put R's start so near 0 and 1 that it never recovers. This start ignores them.
    """
    start = problem.family.starting_predictor(problem.y, np.ones(len(problem.y)))
    try:
        again = _iterate(problem, _first_point(problem, start), descend=True)
    except EnsembleFormulaError:
        return outcome
    return again if again.deviance < 0.999 * outcome.deviance else outcome


def _first_point(problem: Problem, eta: Floats) -> _Point:
    point = _evaluate(problem, eta)
    if not math.isfinite(point.deviance):
        raise _no_valid_coefficients(problem.family)
    return point


def _iterate(
    problem: Problem, point: _Point, previous: Floats | None = None, *, descend: bool = False
) -> Outcome:
    """A step is halved while its means are invalid or, with `descend`, the deviance rises."""
    iterations, converged, at_boundary = 0, False, False
    while iterations < problem.maxit and not converged:
        iterations += 1
        solution, working_weights = _newton_step(problem, point)
        coefficients = np.where(solution.kept, solution.coefficients, 0.0)
        reached = _evaluate(problem, problem.x @ coefficients + problem.offset)
        halvings = 0
        may_rise = previous is None or not descend
        ceiling = math.inf if may_rise else point.deviance * (1 + problem.epsilon)
        while not reached.deviance < ceiling:
            if previous is None or halvings == problem.maxit:
                raise _no_valid_coefficients(problem.family)
            halvings, at_boundary = halvings + 1, at_boundary or not math.isfinite(reached.deviance)
            coefficients = (coefficients + previous) / 2
            reached = _evaluate(problem, problem.x @ coefficients + problem.offset)
        scale = abs(reached.deviance) + problem.deviance_floor
        converged = abs(reached.deviance - point.deviance) / scale < problem.epsilon
        point, before, previous = reached, previous, coefficients
    solution = replace(solution, coefficients=np.where(solution.kept, coefficients, np.nan))
    eta, mu, deviance = point
    return Outcome(
        solution, eta, mu, working_weights, deviance, iterations, converged, at_boundary, before
    )


def _newton_step(problem: Problem, point: _Point) -> tuple[Solution, Floats]:
    slope = problem.family.slope(point.eta)
    with np.errstate(all="ignore"):
        weights = _weights(problem, point.mu, slope)
        response = point.eta - problem.offset + (problem.y - point.mu) / slope
    if not (np.isfinite(weights).all() and np.isfinite(response).all()):
        raise _no_valid_coefficients(problem.family)
    tolerance = min(RANK_TOLERANCE, problem.epsilon / 1000)
    return least_squares(problem.x, response, weights, tolerance), weights


def _weights(problem: Problem, mu: Floats, slope: Floats) -> Floats:
    return problem.weights * slope * slope / problem.family.variance(mu)


def _evaluate(problem: Problem, eta: Floats) -> _Point:
    family = problem.family
    mu = family.mean(eta)
    if not (np.isfinite(eta).all() and family.allows(eta, mu)):
        return _Point(eta, mu, math.nan)
    with np.errstate(all="ignore"):
        return _Point(eta, mu, family.deviance(problem.y, mu, problem.weights))


def _no_valid_coefficients(family: Family) -> EnsembleFormulaError:
    return EnsembleFormulaError(
        f"No coefficients were found that give valid means for the {family.name} family with the "
        f"{family.link} link. Give starting values with start=, or choose another link."
    )
