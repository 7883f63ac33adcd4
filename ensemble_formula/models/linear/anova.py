"""Analysis of variance and of deviance: the terms of one model, or several models in turn."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ...arrays import Floats
from ...checks import check_choice, known_arguments
from ...errors import EnsembleFormulaError
from ...render.summary import Summary
from ...render.tables import anova_block, frame_block
from .distributions import chi_squared_tail, f_tail
from .fit import LinearFit, regression_of
from .glm import GlmFit
from .terms import design_terms

_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


class AnovaTable(pd.DataFrame):
    """A DataFrame that prints as R prints it. Any table derived from it is a plain DataFrame."""

    def __repr__(self) -> str:
        return str(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def _summary(self) -> Summary:
        if not all(map(pd.api.types.is_numeric_dtype, self.dtypes)):  # the user has added to it
            return Summary(frame_block(self))
        return Summary(self.attrs.get("heading", ""), anova_block(self))


def anova_table(
    heading: str, rows: Sequence[object], columns: Mapping[str, ArrayLike]
) -> AnovaTable:
    table = AnovaTable(columns, index=list(rows), dtype=float)
    table.attrs["heading"] = heading
    return table


def check_test(test: object) -> str:
    """R's name for a test, "F" or "Chisq"; "LRT" is the same as the latter."""
    return "F" if check_choice("test", test, ("F", "Chisq", "LRT")) == "F" else "Chisq"


@known_arguments
def anova(
    fit: LinearFit,
    *more: LinearFit,
    type: int | str = 1,
    test: str | None = None,
    data: Any = None,
) -> pd.DataFrame:
    """Test the terms of an `lm` or `glm` fit, or the differences between several nested fits.

    `type=1` adds terms in order. Types 2 and 3 are those of R's `car::Anova`: each term after all
    that do not contain it, and each term after all others. `test` is "F" or "Chisq"; by default,
    F wherever the dispersion is estimated.

    >>> table = {"y": [1, 3, 2, 5, 7, 6], "x": [1, 2, 3, 4, 5, 6]}
    >>> ef.anova(ef.lm("y ~ x", table))["F value"].round(2).tolist()
    [17.78, nan]
    """
    fits = [regression_of("anova", each) for each in (fit, *more)]
    kind = _TYPES[check_choice("type", str(type), _TYPES)]
    chosen = None if test is None else check_test(test)
    if more:
        if kind != 1:
            raise EnsembleFormulaError("type= applies to the terms of one model. Pass one fit.")
        return _comparison(fits, chosen)
    if not fit.generalised and chosen == "Chisq":
        raise EnsembleFormulaError('The terms of an lm are tested by F. Leave test="Chisq" out.')
    if kind > 1:
        return _marginal(fit, kind, chosen, data)
    return _sequential_glm(fit, chosen, data) if isinstance(fit, GlmFit) else _sequential_lm(fit)


def _sequential_lm(fit: LinearFit) -> AnovaTable:
    owners = fit.design.assign[fit.solution.kept] + 1
    size = len(fit.design.terms) + 1
    df = np.bincount(owners, minlength=size)[1:]
    sums = np.bincount(owners, fit.solution.effects**2, minlength=size)[1:]
    labels = [term.label for term, count in zip(fit.design.terms, df, strict=True) if count]
    df, sums = df[df > 0], sums[df > 0]
    statistics, p_values = _f_test(sums, df, fit)
    return anova_table(
        f"Analysis of Variance Table\n\nResponse: {fit.response.label}",
        [*labels, "Residuals"],
        {
            "Df": [*df, fit.df_residual],
            "Sum Sq": [*sums, fit.deviance],
            "Mean Sq": [*sums / df, fit.dispersion],
            "F value": [*statistics, math.nan],
            "Pr(>F)": [*p_values, math.nan],
        },
    )


def _sequential_glm(fit: GlmFit, test: str | None, data: Any) -> AnovaTable:
    design, refit = fit.design, fit.spec.submodels(fit.rows(data))
    steps = [(fit.null_deviance, int(design.intercept))]
    steps += [refit(design.assign <= last) for last in range(len(design.terms) - 1)]
    steps += [(fit.deviance, fit.rank)] if design.terms else []
    deviances, ranks = np.array(steps).T
    df, falls = np.diff(ranks, prepend=np.nan), np.maximum(-np.diff(deviances, prepend=np.nan), 0)
    return anova_table(
        f"Analysis of Deviance Table\n\nModel: {fit.family.name}, link: {fit.family.link}\n\n"
        f"Response: {fit.response.label}\n\nTerms added sequentially (first to last)\n\n",
        ["NULL", *(term.label for term in design.terms)],
        {"Df": df, "Deviance": falls, "Resid. Df": fit.nobs - ranks, "Resid. Dev": deviances}
        | _test_columns(falls, df, fit, test),
    )


def _marginal(fit: LinearFit, kind: int, test: str | None, data: Any) -> AnovaTable:
    design, generalised = fit.design, fit.generalised
    if kind == 3 and not fit.solution.kept.all():
        raise EnsembleFormulaError(
            "Type III tests are not defined when coefficients are aliased. Use type=2, or drop "
            "the terms that have NaN coefficients."
        )
    refit, terms = fit.spec.submodels(fit.rows(data)), design_terms(design)
    tested = {position: term.label for position, term in enumerate(design.terms)}
    if kind == 3 and design.intercept and not generalised:
        tested = {-1: "(Intercept)"} | tested
    falls, df = np.empty(len(tested)), np.empty(len(tested))
    for row, position in enumerate(tested):
        above = [i for i, term in enumerate(terms) if kind == 2 and terms[position] < term]
        columns: NDArray[np.bool_] = ~np.isin(design.assign, above)
        deviance, rank = refit(columns) if above else (fit.deviance, fit.rank)
        without = refit(columns & (design.assign != position))
        df[row] = rank - without.rank
        falls[row] = max(without.deviance - deviance, 0) if df[row] else math.nan
    title = "Analysis of Deviance Table" if generalised else "Anova Table"
    heading = f"{title} (Type {'I' * kind} tests)\n\nResponse: {fit.response.label}"
    if generalised and test != "F":
        scaled = falls / fit.dispersion
        tests = {"LR Chisq": scaled, "Df": df, "Pr(>Chisq)": chi_squared_tail(scaled, df)}
        return anova_table(heading, list(tested.values()), tests)
    # As in car, F measures the dispersion from the residuals even where the family fixes it.
    residual_sum = (fit.residuals("pearson", data) ** 2).sum() if generalised else fit.deviance
    with np.errstate(all="ignore"):
        statistics = falls / df * fit.df_residual / residual_sum
    return anova_table(
        heading,
        [*tested.values(), "Residuals"],
        {
            "Sum Sq": [*falls, residual_sum],
            "Df": [*df, fit.df_residual],
            "F value": [*statistics, math.nan],
            "Pr(>F)": [*f_tail(statistics, df, fit.df_residual), math.nan],
        },
    )


def _comparison(fits: list[LinearFit], test: str | None) -> AnovaTable:
    for number, other in enumerate(fits[1:], start=2):
        _check_comparable(fits[0], other, number)
    residual_df = np.array([fit.df_residual for fit in fits], dtype=float)
    deviances = np.array([fit.deviance for fit in fits])
    df, falls = -np.diff(residual_df, prepend=np.nan), -np.diff(deviances, prepend=np.nan)
    if fits[0].generalised:
        title, names = "Deviance", ("Resid. Df", "Resid. Dev", "Df", "Deviance")
    else:
        title, names = "Variance", ("Res.Df", "RSS", "Df", "Sum of Sq")
    models = [f"Model {i}: {fit.design.formula}" for i, fit in enumerate(fits, start=1)]
    return anova_table(
        "\n".join([f"Analysis of {title} Table\n", *models]),
        range(1, len(fits) + 1),
        dict(zip(names, (residual_df, deviances, df + 0.0, falls), strict=True))
        | _test_columns(falls, df, fits[int(residual_df.argmin())], test),
    )


def _check_comparable(first: LinearFit, other: LinearFit, number: int) -> None:
    pair = f"Models 1 and {number}"
    if _kind(first) != _kind(other):
        raise EnsembleFormulaError(
            f"{pair} are of different kinds, {_kind(first)} and {_kind(other)}. Compare their AIC."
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


def _kind(fit: LinearFit) -> str:
    return f"glm ({fit.family.name}, {fit.family.link})" if isinstance(fit, GlmFit) else "lm"


def _test_columns(
    falls: Floats, df: Floats, largest: LinearFit, test: str | None
) -> dict[str, Any]:
    """Test each fall in deviance against the largest model's dispersion."""
    # Models in falling order of size give negative differences in both.
    with np.errstate(invalid="ignore"):
        testable = (df != 0) & (falls * df >= 0)
    falls, df = np.where(testable, np.abs(falls), np.nan), np.abs(df)
    if test == "F" or (test is None and largest.estimates_dispersion):
        return dict(zip(("F", "Pr(>F)"), _f_test(falls, df, largest), strict=True))
    return {"Pr(>Chi)": chi_squared_tail(falls / largest.dispersion, df)}


def _f_test(falls: NDArray[Any], df: NDArray[Any], fit: LinearFit) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):
        statistics = falls / df / fit.dispersion
    return statistics, f_tail(statistics, df, fit.test_df)
