"""Our solution as statsmodels' results. Nothing else sets that package's inner attributes."""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults, GLMResultsWrapper
from statsmodels.regression import linear_model as sm

from ...core.training import Training
from ...engines.linear.irls import Problem
from ...errors import EnsembleFormulaError
from .linear_fit import LinearFit


def statsmodels_results(
    fit: LinearFit, training: Training, problem: Problem, history: tuple[int, bool] | None = None
) -> Any:
    """GLM results if there is a `history` of iterations and convergence; else least squares.

    statsmodels has no public way to adopt a solution. Its own fit would lose rank on columns of
    very different scales, and would stop iterating elsewhere than R does.
    """
    if not fit.rank:
        raise EnsembleFormulaError("statsmodels cannot hold a model without coefficients.")
    solution, counted, problem = fit.solution, problem.weights > 0, problem.counted_rows()
    index = training.frame.table.index[training.frame.rows[counted]]
    names = pd.Index(fit.coefficient_names)[solution.kept]
    x, weights = pd.DataFrame(problem.x[:, solution.kept], index, names), problem.weights
    y = pd.Series(problem.y, index, name=fit.response.label)
    estimates, covariance = solution.coefficients[solution.kept], solution.unscaled_covariance()
    if history is None:
        model = sm.OLS(y, x) if training.weights is None else sm.WLS(y, x, weights)
        model.rank, model.k_constant = fit.rank, int(fit.design.intercept)
        model.pinv_wexog = solution.inverse_triangle @ solution.whiten(model.whiten(problem.x)).T
        model.normalized_cov_params = covariance
        model.wexog_singular_values = np.linalg.svd(solution.triangle, compute_uv=False)
        kind = sm.OLSResults if training.weights is None else sm.RegressionResults
        return sm.RegressionResultsWrapper(kind(model, estimates, covariance))
    if problem.trials is not None:
        y = pd.DataFrame(training.response[counted], index, ["successes", "failures"])
        weights = weights / problem.trials
    offset = None if training.frame.offset is None else problem.offset
    model = GLM(y, x, problem.family.statsmodels, offset=offset, var_weights=weights)
    model.df_model, model.df_resid = fit.rank - fit.design.intercept, fit.df_residual
    # A fit of no steps prepares the model, but has no covariance.
    model.fit(estimates, maxiter=0, scale=fit.dispersion)
    use_t = fit.estimates_dispersion
    results = GLMResults(model, estimates, covariance, fit.dispersion, use_t=use_t)
    results.method, results.converged = "IRLS", history[1]
    results.fit_history = {"iteration": history[0]}
    return GLMResultsWrapper(results)
