"""Profile-likelihood intervals, read off the grid that R uses, so that the digits are R's."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from .irls import Problem, fit_glm

_STEPS_TO_REACH = 5
_MOST_STEPS = 9


class Optimum(NamedTuple):
    """The fit to profile. Both arrays are (p,)."""

    coefficients: Floats
    std_errors: Floats
    deviance: float
    dispersion: float


def profile_interval(problem: Problem, optimum: Optimum, column: int, level: float) -> Floats:
    """The two limits for one coefficient; NaN on a side where the likelihood stays flat.

    `problem` has no aliased columns. The coefficient is held at values on either side of its
    estimate while the others are refitted, and the signed root of the rise in deviance is
    interpolated to where it crosses the normal quantiles.
    """
    from scipy.special import ndtri, stdtrit

    coefficients, std_errors, deviance, dispersion = optimum
    n_rows, n_columns = problem.x.shape
    # The grid reaches a little beyond the limits that are sought.
    outer = 1 - (1 - level) / 8
    estimated = problem.family.estimates_dispersion
    reach = stdtrit(n_rows - n_columns, outer) if estimated else ndtri(outer)
    others = problem.with_columns(np.arange(n_columns) != column)
    roots = {float(coefficients[column]): 0.0}
    for sign in (-1, 1):
        eta = problem.x @ coefficients + problem.offset
        for step in range(1, _MOST_STEPS + 1):
            held = coefficients[column] + sign * step * reach / _STEPS_TO_REACH * std_errors[column]
            offset = problem.offset + held * problem.x[:, column]
            try:
                refit = fit_glm(replace(others, offset=offset), eta)
            except EnsembleFormulaError:
                break  # no valid means lie beyond this value
            eta = refit.eta
            roots[held] = sign * math.sqrt(max(refit.deviance - deviance, 0) / dispersion)
            if abs(roots[held]) >= reach:
                break
    if len(roots) < 4:
        return np.full(2, np.nan)
    values, heights = np.array(sorted(roots.items())).T
    fine = np.linspace(values[0], values[-1], 3 * len(values))
    curve = _spline(values, heights, fine)
    order = np.argsort(curve, kind="stable")
    cutoffs = ndtri([(1 - level) / 2, (1 + level) / 2])
    return np.interp(cutoffs, curve[order], fine[order], left=np.nan, right=np.nan)


def _spline(x: Floats, y: Floats, at: Floats) -> Floats:
    """Forsythe, Malcolm and Moler's cubic spline through evenly spaced points.

    At each end, its third derivative is that of the cubic through the four outermost points.
    """
    from scipy.interpolate import make_interp_spline

    third = np.diff(y, 3)
    ends = [(3, third[0])], [(3, third[-1])]
    spline = make_interp_spline(np.arange(len(x)), y, bc_type=ends)
    return spline((at - x[0]) / (x[-1] - x[0]) * (len(x) - 1))
