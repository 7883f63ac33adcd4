"""Analysis of variance and of deviance: the terms of one model, or several models in turn."""

import math
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from ..checks import check_choice, known_arguments
from ..core.inference.coefficients import Vcov, describe_covariance
from ..core.inference.regression import Reductions, RegressionFit, regression_of
from ..core.inference.terms import design_terms
from ..core.training import Table
from ..errors import EnsembleFormulaError
from ..render.anova_tables import anova_table
from .marginal.hypotheses import wald, wald_columns

_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


@known_arguments
def anova(
    fit: RegressionFit,
    *more: RegressionFit,
    type: Literal[1, 2, 3, "I", "II", "III"] | None = None,
    test: Literal["F", "Chisq", "LRT"] | None = None,
    vcov: Vcov = None,
    data: Table | None = None,
) -> pd.DataFrame:
    """Test the terms of a regression, or the differences between several nested ones.

    Parameters
    ----------
    fit, *more : fitted regressions
        One fit, or several of one kind that were fitted to the same rows.
    type : {1, 2, 3}, optional
        Type 1 adds terms in order. Types 2 and 3 are those of R's `car::Anova`: each term after
        all that do not contain it, and each term after all others. The default is 1 or, with
        `vcov`, 2.
    test : {"F", "Chisq", "LRT"}, optional
        The last two are the same. By default, the test that R or car would use.
    vcov : str or array, optional
        "HC0" to "HC3", clusters such as "~ firm", or a matrix. The tests are then Wald tests under
        that covariance. Between fits, each tests what the larger of two adds.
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
    if type is None:
        type = 1 if vcov is None or more else 2
    kind, chosen = _TYPES[check_choice("type", str(type), _TYPES)], check_test(fit, test)
    if not more:
        if vcov is not None:
            return _wald_terms(fit, kind, chosen, vcov, data)
        if kind == 1:
            return fit.term_tests().sequential(chosen, data)
        return _marginal(fit, kind, chosen, data)
    if kind != 1:
        raise EnsembleFormulaError("type= applies to the terms of one model. Pass one fit.")
    for number, other in enumerate(more, start=2):
        _check_comparable(fit, other, number)
    if vcov is not None:
        return _wald_comparison(fits, chosen, vcov, data)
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


def _wald_terms(
    fit: RegressionFit, kind: int, test: str | None, vcov: Vcov, data: Table | None
) -> pd.DataFrame:
    if kind == 1:
        raise EnsembleFormulaError(
            "With vcov=, terms are not tested in order. Use type=2 or type=3."
        )
    _check_unaliased(fit)
    design, owners, terms = fit.design, fit.coefficient_terms, design_terms(fit.design)
    tested = {position: term.label for position, term in enumerate(design.terms)}
    if kind == 3 and "(Intercept)" in fit.coefficient_names:
        tested = {-1: "(Intercept)"} | tested
    delta, identity = fit.delta_method(vcov, data), np.eye(len(owners))
    statistics = []
    for position in tested:
        above = [i for i, term in enumerate(terms) if kind == 2 and terms[position] < term]
        own, higher = identity[owners == position], identity[np.isin(owners, above)]
        # As in car: what the term adds to the test of the higher terms that contain it.
        whole = wald(fit, delta, np.vstack([own, higher]))
        statistics.append(max(whole - wald(fit, delta, higher), 0) if above else whole)
    df = [np.sum(owners == position) for position in tested]
    labels, test = list(tested.values()), test or fit.term_tests().wald_test
    if test == "F":
        labels, df = [*labels, "Residuals"], [*df, fit.df_residual]
        statistics.append(math.nan)
    return anova_table(
        f"Analysis of Deviance Table (Type {'I' * kind} tests)\n\nResponse: {fit.response.label}\n"
        f"Standard errors: {describe_covariance(vcov)}",
        labels,
        {"Df": df} | wald_columns(np.array(statistics), np.array(df), test, fit.df_residual),
    )


def _wald_comparison(
    fits: list[RegressionFit], test: str | None, vcov: Vcov, data: Table | None
) -> pd.DataFrame:
    """As R's `lmtest::waldtest`."""
    statistics, residual_df = [math.nan], [math.nan]
    for number, pair in enumerate(pairwise(fits), start=1):
        small, large = sorted(pair, key=lambda each: each.rank)
        _check_unaliased(large)
        added = ~np.isin(large.coefficient_names, small.coefficient_names)
        nested = added.sum() == large.rank - small.rank > 0
        if not nested or small.design.offsets != large.design.offsets:
            raise EnsembleFormulaError(
                f"With vcov=, one of models {number} and {number + 1} must have all the other's "
                "coefficients and offsets, and more coefficients. Otherwise use linear_hypothesis."
            )
        statistics.append(wald(large, large.delta_method(vcov, data), np.eye(large.rank)[added]))
        residual_df.append(large.df_residual)
    df = np.diff([each.rank for each in fits], prepend=math.nan)
    test = test or fits[0].term_tests().wald_test
    models = [f"Model {i}: {fit.design.formula}" for i, fit in enumerate(fits, start=1)]
    return anova_table(
        "\n".join(["Wald test\n", *models, f"Standard errors: {describe_covariance(vcov)}"]),
        range(1, len(fits) + 1),
        {"Res.Df": np.array([each.df_residual for each in fits], dtype=float), "Df": df}
        | wald_columns(np.array(statistics), np.abs(df), test, np.array(residual_df)),
    )


def _check_unaliased(fit: RegressionFit) -> None:
    if fit.rank < len(fit.coefficient_names):
        raise EnsembleFormulaError(
            "With vcov=, terms cannot be tested when coefficients are aliased. Drop the terms that "
            "have NaN coefficients, or use linear_hypothesis."
        )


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
