"""Analysis of variance and of deviance: the terms of one model, or several models in turn."""

import math
from typing import Literal

import numpy as np
import pandas as pd

from ..checks import check_choice, known_arguments
from ..core.regression import Reductions, RegressionFit, regression_of
from ..core.terms import design_terms
from ..core.training import Table
from ..errors import EnsembleFormulaError

_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


@known_arguments
def anova(
    fit: RegressionFit,
    *more: RegressionFit,
    type: Literal[1, 2, 3, "I", "II", "III"] = 1,
    test: Literal["F", "Chisq", "LRT"] | None = None,
    data: Table | None = None,
) -> pd.DataFrame:
    """Test the terms of a regression, or the differences between several nested ones.

    Parameters
    ----------
    fit, *more : fitted regressions
        One fit, or several of one kind that were fitted to the same rows.
    type : {1, 2, 3}, default 1
        Type 1 adds terms in order. Types 2 and 3 are those of R's `car::Anova`: each term after
        all that do not contain it, and each term after all others.
    test : {"F", "Chisq", "LRT"}, optional
        The last two are the same. By default, the test that R or car would use.
    data : table, optional
        The training table, if the model was saved without its rows.

    Returns
    -------
    DataFrame
        R's table, under its row and column names. It prints as R prints it.

    Examples
    --------
    >>> table = {"y": [1, 3, 2, 5, 7, 6], "x": [1, 2, 3, 4, 5, 6]}
    >>> ef.anova(ef.lm("y ~ x", table))["F value"].round(2).tolist()
    [17.78, nan]
    """
    fits = [regression_of("anova", each) for each in (fit, *more)]
    kind, chosen = _TYPES[check_choice("type", str(type), _TYPES)], check_test(fit, test)
    if not more:
        if kind == 1:
            return fit.term_tests().sequential(chosen, data)
        return _marginal(fit, kind, chosen, data)
    if kind != 1:
        raise EnsembleFormulaError("type= applies to the terms of one model. Pass one fit.")
    for number, other in enumerate(more, start=2):
        _check_comparable(fit, other, number)
    return min(fits, key=lambda each: each.df_residual).term_tests().comparison(fits, chosen)


def check_test(fit: RegressionFit, test: str | None) -> str | None:
    """R's name for a test that the model offers. "LRT" is another name for "Chisq"."""
    if test is None:
        return None
    return check_choice("test", "Chisq" if test == "LRT" else test, fit.term_tests().offered)


def _marginal(fit: RegressionFit, kind: int, test: str | None, data: Table | None) -> pd.DataFrame:
    design, tests = fit.design, fit.term_tests()
    if kind == 3 and fit.rank < len(fit.coefficient_names):
        raise EnsembleFormulaError(
            "Type III tests are not defined when coefficients are aliased. Use type=2, or drop "
            "the terms that have NaN coefficients."
        )
    refit, terms = fit.spec.submodels(fit.rows(data)), design_terms(design)
    tested = {position: term.label for position, term in enumerate(design.terms)}
    if kind == 3 and design.intercept and tests.tests_intercept:
        tested = {-1: "(Intercept)"} | tested
    reductions, df = np.empty(len(tested)), np.empty(len(tested))
    for row, position in enumerate(tested):
        above = [i for i, term in enumerate(terms) if kind == 2 and terms[position] < term]
        columns = ~np.isin(design.assign, above)
        deviance, rank = refit(columns) if above else (fit.deviance, fit.rank)
        without = refit(columns & (design.assign != position))
        df[row] = rank - without.rank
        reductions[row] = max(without.deviance - deviance, 0) if df[row] else math.nan
    about = f"(Type {'I' * kind} tests)\n\nResponse: {fit.response.label}"
    return tests.marginal(Reductions(about, list(tested.values()), reductions, df), test, data)


def _check_comparable(first: RegressionFit, other: RegressionFit, number: int) -> None:
    pair = f"Models 1 and {number}"
    if first.model_kind != other.model_kind:
        raise EnsembleFormulaError(
            f"{pair} are of different kinds, {first.model_kind} and {other.model_kind}. "
            "Compare their AIC."
        )
    if first.response.label != other.response.label:
        raise EnsembleFormulaError(
            f"{pair} have different responses, {first.response.label} and {other.response.label}."
        )
    ours, theirs = first.training, other.training
    if first.nobs != other.nobs or (
        ours and theirs and not np.array_equal(ours.response, theirs.response)
    ):
        raise EnsembleFormulaError(
            f"{pair} were fitted to different rows ({first.nobs} and {other.nobs}). Fit all to "
            "the same table, after dropping the rows with a missing value in any of their columns."
        )
    if ours and theirs and not np.array_equal(ours.weights_or_ones, theirs.weights_or_ones):
        raise EnsembleFormulaError(f"{pair} have different weights. Give both the same.")
