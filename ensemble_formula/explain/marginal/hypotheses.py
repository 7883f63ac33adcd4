"""Wald tests of linear hypotheses about coefficients, as in R's car package."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arrays import Floats
from ...checks import check_choice, known_arguments
from ...core.inference.coefficients import Vcov, is_classical
from ...core.inference.delta_method import DeltaMethod, wald_statistic
from ...core.inference.distributions import chi_squared_tail, f_tail
from ...core.inference.regression import RegressionFit, regression_of
from ...core.training import Table
from ...errors import EnsembleFormulaError, did_you_mean, shown, warn
from ...render.anova_tables import anova_table
from .results import check_size

_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_MOST_CHARACTERS = 100_000


@known_arguments
def linear_hypothesis(
    fit: RegressionFit,
    hypotheses: str | Sequence[str] | ArrayLike,
    vcov: Vcov = None,
    *,
    rhs: ArrayLike | None = None,
    test: Literal["F", "Chisq"] | None = None,
    data: Table | None = None,
) -> pd.DataFrame:
    """Test that some linear equations among the coefficients all hold.

    Parameters
    ----------
    fit : fitted regression
        A model with a coefficient table.
    hypotheses : str, list of str or matrix
        Equations in the coefficients' names, such as "x = 2 * z + 1"; a name alone means "= 0".
        A matrix has a row for each equation, and a column for each coefficient.
    vcov : str or array, optional
        "HC0" to "HC3", clusters such as "~ firm", or a matrix, as in `fit.tidy`.
    rhs : array, optional
        The right sides of a matrix's equations; by default, 0.
    test : {"F", "Chisq"}, optional
        As in car, the default is F for `lm` and chi-squared for other models.
    data : table, optional
        The training table, for a robust `vcov` of a model saved without its rows.

    Returns
    -------
    DataFrame
        car's table, under its column names. The second row holds the test.

    Examples
    --------
    >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 5, 7, 6], "x": [1, 2, 3, 4, 5, 6]})
    >>> ef.linear_hypothesis(fit, "x = 1")["F"].round(3).tolist()
    [nan, 0.278]
    """
    fit = regression_of("linear_hypothesis", fit, instead="effects")
    names, tests = fit.coefficient_names, fit.term_tests()
    weights, right = _equations(hypotheses, rhs, names)
    form = tests.wald_test if test is None else check_choice("test", test, ("F", "Chisq"))
    delta, count = fit.delta_method(vcov, data), len(weights)
    texts = [_written(row, value, names) for row, value in zip(weights, right, strict=True)]
    if not (known := delta.estimable(weights)).all():
        raise EnsembleFormulaError(
            f"{texts[known.argmin()]} cannot be tested: it rests on an aliased coefficient, which "
            "is NaN in coef(). Leave that coefficient out, or drop its term."
        )
    lengths = np.linalg.norm(weights, axis=0)
    if np.linalg.matrix_rank(weights / np.where(lengths > 0, lengths, 1)) < count:
        raise EnsembleFormulaError(
            "One of these equations repeats or contradicts the others, or names no coefficient. "
            "Leave it out."
        )
    statistic = wald(fit, delta, weights, right)
    columns: dict[str, Any] = {"Res.Df": [fit.df_residual + count, fit.df_residual]}
    sums = tests.has_sums_of_squares and is_classical(vcov)
    if sums:
        columns["RSS"] = [fit.deviance + statistic * fit.dispersion, fit.deviance]
    columns["Df"] = [math.nan, count]
    if sums:
        columns["Sum of Sq"] = [math.nan, statistic * fit.dispersion]
    results = wald_columns(np.array([math.nan, statistic]), count, form, fit.df_residual)
    lines = ["", "Linear hypothesis test:", *texts, "", "Model 1: restricted model"]
    lines += [f"Model 2: {fit.design.formula}", ""]
    lines += [] if is_classical(vcov) else ["Note: Coefficient covariance matrix supplied.", ""]
    return anova_table("\n".join(lines), [1, 2], columns | results)


def wald(fit: RegressionFit, delta: DeltaMethod, weights: Floats, right: Any = 0) -> float:
    """Chi-squared for the equations `weights @ coefficients = right`."""
    misses = weights @ np.nan_to_num(fit.coef().to_numpy()) - right
    statistic = wald_statistic(misses, delta.covariance(weights))
    if math.isnan(statistic):
        warn(
            f"The covariance is singular for {len(weights)} equations at once, so their test is "
            "NaN. With clusters, a test needs fewer equations than there are clusters."
        )
    return statistic


def wald_columns(statistics: Floats, df: Any, test: str, df_residual: Any) -> dict[str, Floats]:
    if test == "F":
        return {"F": statistics / df, "Pr(>F)": f_tail(statistics / df, df, df_residual)}
    return {"Chisq": statistics, "Pr(>Chisq)": chi_squared_tail(statistics, df)}


def _equations(given: Any, rhs: Any, names: list[str]) -> tuple[Floats, Floats]:
    """(equations, p) and (equations,)."""
    listed = [given] if isinstance(given, str) else given
    if isinstance(listed, pd.DataFrame) and set(listed.columns) <= set(names):
        listed = listed.reindex(columns=names, fill_value=0).to_numpy()
    if np.iterable(listed) and (listed := list(listed)) and all(isinstance(h, str) for h in listed):
        if rhs is not None:
            raise EnsembleFormulaError('rhs= goes with a matrix. In text, write "x = 1".')
        check_size(len(listed), len(names), "equations", "There is one for each coefficient.")
        rows = np.array([_read(text, names) for text in listed])
        return rows[:, :-1], -rows[:, -1]
    try:
        weights = np.array(listed, dtype=float, ndmin=2)
        right = np.broadcast_to(np.array(0 if rhs is None else rhs, dtype=float), len(weights))
    except (TypeError, ValueError):
        weights = right = np.empty(0)
    if weights.shape[1:] != (len(names),) or not np.isfinite(weights.sum() + right.sum()):
        raise EnsembleFormulaError(
            f'hypotheses must be text such as "x = 0", or a matrix of {len(names)} columns with a '
            f"number in rhs for each row, not {shown(given)}."
        )
    return weights, right


def _read(text: str, names: list[str]) -> Floats:
    """(p + 1,): the left side less the right, with the constant last.

    A name may hold any character, so the longest one that ends at an operator is taken.
    """
    check_size(len(text), _MOST_CHARACTERS, "characters in one equation", "Give a matrix.")
    squeezed = {re.sub(r"\s", "", name): i for i, name in enumerate(names)}
    listed = "|".join(map(re.escape, sorted(squeezed, key=len, reverse=True))) or "(?!)"
    number = _NUMBER.pattern
    term = re.compile(
        rf"(==?)?([-+]*)(?:(?:({number})\*?)??({listed})(?:([*/])({number}))?|({number}))(?=[-+=]|$)"
    )
    rest, row = re.sub(r"\s", "", text), np.zeros(len(names) + 1)
    side, place = 1, 0
    while place < len(rest) or not place:
        found = term.match(rest, place)
        if not found or (found[1] and (side < 0 or not place)):
            raise _unreadable(text, rest[place:], names)
        equals, signs, multiple, name, operator, after, constant = found.groups()
        side, place = -1 if equals else side, found.end()
        value = side * (-1) ** signs.count("-") * float(multiple or constant or 1)
        with np.errstate(all="ignore"):
            value *= np.float64(after or 1) ** (-1 if operator == "/" else 1)
        row[squeezed.get(name, -1)] += value
    if not np.isfinite(row).all():
        raise _unreadable(text, rest, names)
    return row


def _unreadable(text: str, rest: str, names: list[str]) -> EnsembleFormulaError:
    word = re.split(r"[-+=]", rest.lstrip("-+="))[0].rpartition("*")[2]
    listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
    return EnsembleFormulaError(
        f"Cannot read the hypothesis {shown(text)} at {shown(rest)}.{did_you_mean(word, names)} "
        f'Write one equation, such as "a = 2 * b + 1", or a list of them, in the names {listed}.'
    )


def _written(weights: Floats, right: float, names: list[str]) -> str:
    terms = [
        ("- " if w < 0 else "+ ") + ("" if abs(w) == 1 else f"{abs(w):.15g} ") + name
        for w, name in zip(weights, names, strict=True)
        if w
    ]
    return f"{' '.join(terms).removeprefix('+ ') or 0} = {'- ' * int(right < 0)}{abs(right):.15g}"
