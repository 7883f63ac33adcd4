"""Average slopes, comparisons and predictions, as in R's marginaleffects."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from ...checks import check_choice, known_arguments
from ...core.fit import Fit
from ...core.inference.coefficients import Vcov
from ...core.inference.delta_method import Linearised
from ...core.new_rows import new_rows
from ...core.training import RowValues, Table
from ...errors import EnsembleFormulaError, shown, warn
from .over_rows.average_tables import COLUMNS, AverageEstimates, Averages, Inference, Transform
from .over_rows.averaging import Population, population_of
from .over_rows.changes import (
    COMPARISONS,
    SLOPES,
    Labelled,
    compared,
    count_settings,
    has_levels,
    mean_at,
    sloped,
)
from .predictors import Levels, Predictor, column_names
from .results import check_free

Names: TypeAlias = str | Sequence[str] | None
F = TypeVar("F", bound=Callable[..., Any])

_SHARED = """\
    data : table, optional
        The rows to average over; by default, the training rows. A model saved without its rows
        takes its training table here.
    vcov : str or array, optional
        "HC0" to "HC3", clusters such as "~ firm", or a matrix, as in `fit.tidy`.
    newdata : table, optional
        The rows to average over, where `data` is needed for the training table.
    wts : str, array or bool, optional
        Weights for the average: a column, one value for each row, or True for the model's own.
        As in R, the default is equal weights, even for a weighted model.
    type : {"response", "link"}, default "response"
        The scale of the predictions.
    conf_level : float, default 0.95
        The confidence level.
    df : float or "residual", default infinite
        The degrees of freedom of tests and intervals. As in R, the default gives z tests.
    hypothesis : float, default 0
        The value to test against.
    transform : "exp", "ln" or function, optional
        Applied to the estimates and their limits, after the tests."""


def _with_shared_parameters(function: F) -> F:
    text = function.__doc__ or ""
    # Python 3.13 and later remove a docstring's indentation.
    shared = _SHARED if "\n    (shared)" in text else _SHARED.replace("\n    ", "\n")
    function.__doc__ = text.replace("(shared)", shared.lstrip())
    return known_arguments(function)  # type: ignore[return-value]


@_with_shared_parameters
def avg_slopes(
    fit: Fit,
    variables: Names = None,
    by: Names = None,
    data: Table | None = None,
    vcov: Vcov = None,
    *,
    newdata: Table | None = None,
    wts: RowValues | bool = None,
    type: Literal["response", "link"] = "response",
    conf_level: float = 0.95,
    df: float | Literal["residual"] = math.inf,
    hypothesis: float = 0,
    transform: Transform = None,
    slope: Literal["dydx", "eyex", "eydx", "dyex"] = "dydx",
    eps: float | None = None,
) -> Averages:
    """Average marginal effects: the slope of the prediction in each column, averaged over rows.

    A factor, or a column of 0 and 1, gets the difference of each level from the first. A model
    without a coefficient table gets no standard errors: see `effects`.

    Parameters
    ----------
    fit : Fit
        Any fitted model.
    variables : str or list of str, optional
        Columns of the table, such as "age" for `poly(age, 2)`; by default, all that the model uses.
    by : str or list of str, optional
        Columns of the table, in the model or not, within whose groups to average.
    (shared)
    slope : {"dydx", "eyex", "eydx", "dyex"}, default "dydx"
        The plain slope, the elasticity, or a semi-elasticity.
    eps : float, optional
        The width of the central difference. By default it is 0.0001 of the column's range or,
        without a coefficient table, half its standard deviation.

    Returns
    -------
    DataFrame
        `term`, `contrast`, any `by` columns, `estimate`, `std_error`, `statistic`, `p_value`,
        `s_value`, `conf_low` and `conf_high`. More than two classes add a column `group`.

    Examples
    --------
    >>> fit = ef.lm("y ~ x + I(x^2)", {"y": [1, 5, 9, 15, 26], "x": [1, 2, 3, 4, 5]})
    >>> ef.avg_slopes(fit)[["term", "estimate", "std_error"]].round(2)
      term  estimate  std_error
    0    x       6.0       0.35
    """
    inference = Inference.read(fit, vcov, data, conf_level, df, hypothesis, transform)
    check_choice("slope", slope, SLOPES)
    if eps is not None and not (isinstance(eps, Real) and 0 < eps < math.inf):
        raise EnsembleFormulaError(f"eps must be a number above 0, not {shown(eps)}.")
    if isinstance(variables, Mapping):
        raise EnsembleFormulaError(
            "avg_slopes takes names. For chosen values, see avg_comparisons."
        )
    with new_rows(default=fit.new_levels, quiet=True):
        population = population_of(fit, by=by, data=data, newdata=newdata, wts=wts, type=type)

        def changes(predictor: Predictor, _: object) -> Labelled:
            if has_levels(predictor):
                return compared(population, predictor, None, COMPARISONS["difference"])
            return sloped(population, predictor, slope, eps)

        labels, estimates = _by_term(population, variables, changes)
    return AverageEstimates(labels, estimates, inference, len(population.rows), fit.design).table()


@_with_shared_parameters
def avg_comparisons(
    fit: Fit,
    variables: Names | Mapping[str, Any] = None,
    by: Names = None,
    data: Table | None = None,
    vcov: Vcov = None,
    *,
    newdata: Table | None = None,
    wts: RowValues | bool = None,
    type: Literal["response", "link"] = "response",
    conf_level: float = 0.95,
    df: float | Literal["residual"] = math.inf,
    hypothesis: float = 0,
    transform: Transform = None,
    comparison: str = "difference",
) -> Averages:
    """Compare the mean predictions with every row at one value of a column, and at another.

    A model without a coefficient table gets no standard errors: see `effects`.

    Parameters
    ----------
    fit : Fit
        Any fitted model.
    variables : str, list of str or dict, optional
        The columns to change; by default, all that the model uses. A number rises by 1, and each
        level is compared with the first. A dict chooses otherwise. For a number: a step, two
        values, "sd", "2sd", "iqr" or "minmax". For a factor: two levels, "reference",
        "sequential" or "pairwise", each of which may start with "rev".
    by : str or list of str, optional
        Columns of the table, in the model or not, within whose groups to average.
    (shared)
    comparison : {"difference", "ratio", "lnratio", "lnor"}, default "difference"
        How the two means are compared. For an odds ratio, use "lnor" with `transform="exp"`. As
        in R, "ratio" is tested against 0 unless `hypothesis=1`.

    Returns
    -------
    DataFrame
        With the columns of `avg_slopes`.

    Examples
    --------
    >>> fit = ef.lm("y ~ x + I(x^2)", {"y": [1, 5, 9, 15, 26], "x": [1, 2, 3, 4, 5]})
    >>> ef.avg_comparisons(fit, {"x": [2, 4]})[["contrast", "estimate"]].round(2)
      contrast  estimate
    0    4 - 2      12.0
    """
    inference = Inference.read(fit, vcov, data, conf_level, df, hypothesis, transform)
    # R also has each under a name that ends in "avg", and in these functions they are the same.
    named = comparison.removesuffix("avg") if isinstance(comparison, str) else comparison
    how = COMPARISONS[check_choice("comparison", named, COMPARISONS)]
    with new_rows(default=fit.new_levels, quiet=True):
        population = population_of(fit, by=by, data=data, newdata=newdata, wts=wts, type=type)
        labels, estimates = _by_term(
            population, variables, lambda each, choice: compared(population, each, choice, how)
        )
    nobs, no_effect = len(population.rows), float(how.divides)
    return AverageEstimates(
        labels, estimates, inference, nobs, fit.design, how.ratio_label, no_effect
    ).table()


@_with_shared_parameters
def avg_predictions(
    fit: Fit,
    by: Names = None,
    variables: Names | Mapping[str, Any] = None,
    data: Table | None = None,
    vcov: Vcov = None,
    *,
    newdata: Table | None = None,
    wts: RowValues | bool = None,
    type: Literal["response", "link"] = "response",
    conf_level: float = 0.95,
    df: float | Literal["residual"] = math.inf,
    hypothesis: float = 0,
    transform: Transform = None,
) -> Averages:
    """The mean prediction: for the rows as they are, or with every row given the same values.

    A model without a coefficient table gets no standard errors: see `effects`.

    Parameters
    ----------
    fit : Fit
        Any fitted model.
    by : str or list of str, optional
        Columns of the table, in the model or not, within whose groups to average.
    variables : str, list of str or dict, optional
        Columns to set in every row: to each level, or to a number's five-number summary. A dict
        lists the values. Unless `by` is given, each combination has a row of the result.
    (shared)

    Returns
    -------
    DataFrame
        The `by` columns, then `estimate`, `std_error`, `statistic`, `p_value`, `s_value`,
        `conf_low`, `conf_high` and `df`. More than two classes add a column `group`.

    Examples
    --------
    >>> fit = ef.lm("y ~ g", {"y": [1, 3, 6, 8], "g": ["a", "a", "b", "b"]})
    >>> ef.avg_predictions(fit, by="g")[["g", "estimate", "std_error"]].round(2)
       g  estimate  std_error
    0  a       2.0        1.0
    1  b       7.0        1.0
    """
    inference = Inference.read(fit, vcov, data, conf_level, df, hypothesis, transform)
    choices = _choices(variables, fit)
    by = list(choices) if by is None else by
    with new_rows(default=fit.new_levels, quiet=True):
        population = population_of(
            fit, by=by, data=data, newdata=newdata, wts=wts, type=type, set_=tuple(choices)
        )
        grid = {name: _settings(population.predictors[name], c) for name, c in choices.items()}
        population.check_work(math.prod(map(len, grid.values())))
        shown_by = [by] if isinstance(by, str) else list(dict.fromkeys(by))
        labels, estimates = _by_setting(population, grid, shown_by)
    return AverageEstimates(labels, estimates, inference, len(population.rows), fit.design).table(
        True
    )


def _choices(variables: object, fit: Fit) -> dict[str, Any]:
    names = column_names("variables", variables, fit.design.columns, "the model")
    return dict(variables) if isinstance(variables, Mapping) else dict.fromkeys(names)


def _by_term(
    population: Population, variables: object, changes: Callable[[Predictor, object], Labelled]
) -> tuple[pd.DataFrame, Linearised]:
    predictors = population.predictors
    choices = _choices(list(predictors) if variables is None else variables, population.fit)
    if times := [name for name in choices if predictors[name].is_time]:
        message = (
            f"Dates and times ({', '.join(times)}) get no row. Make a column of days or years."
        )
        if len(times) == len(choices):
            raise EnsembleFormulaError(message)
        warn(message)
    names = sorted(choices.keys() - times)
    check_free(population.groups, (*COLUMNS, "term", "contrast"))
    population.check_work(sum(count_settings(predictors[name]) for name in names))
    found = [
        (name, *each)
        for name in names
        for each in sorted(changes(predictors[name], choices[name]), key=lambda pair: pair[0])
    ]
    if not found:
        raise EnsembleFormulaError("There is no variable to change. Name one that the model uses.")
    terms, contrasts, parts = zip(*found, strict=True)
    part, group = np.divmod(np.arange(len(found) * len(population.groups)), len(population.groups))
    order = np.lexsort((part, group, pd.factorize(np.array(terms))[0][part]))
    labels = pd.DataFrame({"term": terms, "contrast": contrasts}).iloc[part[order]]
    labels = labels.reset_index(drop=True).join(
        population.groups.iloc[group[order]].reset_index(drop=True)
    )
    return _flattened(population, labels, parts, order)


def _settings(predictor: Predictor, choice: object) -> Levels:
    if choice is not None:
        levels = predictor.chosen(choice)
        ranked = predictor.levels.labels.index if predictor.is_factor else None
        keys = levels.values if ranked is None else [ranked(each) for each in levels.labels]
        return levels.take(np.unique(keys, return_index=True)[1].tolist())
    if predictor.is_time:
        raise EnsembleFormulaError(
            f"List the dates to try: variables={{'{predictor.name}': [...]}}."
        )
    if has_levels(predictor):
        return predictor.levels
    # Tukey's five numbers: the hinges are the medians of the halves, which share the middle value.
    x = np.sort(predictor.numbers)
    halves = np.median(x[: (len(x) + 1) // 2]), np.median(x[len(x) // 2 :])
    return Levels.of_numbers(np.unique([x[0], x[-1], np.median(x), *halves]))


def _by_setting(
    population: Population, grid: dict[str, Levels], by: list[str]
) -> tuple[pd.DataFrame, Linearised]:
    check_free(by, COLUMNS)
    groups, kept = population.groups, [name for name in grid if name in by]
    pooled = [name for name in grid if name not in by]

    def settings(names: list[str]) -> list[dict[str, tuple[Levels, int]]]:
        places = product(*(range(len(grid[name])) for name in names))
        return [{n: (grid[n], i) for n, i in zip(names, each, strict=True)} for each in places]

    shown_settings, parts = settings(kept), []
    for setting in shown_settings:
        means = [mean_at(population, setting | more) for more in settings(pooled)]
        parts.append(Linearised(*(np.mean(each, axis=0) for each in zip(*means, strict=True))))
    part, group = np.divmod(np.arange(len(parts) * len(groups)), len(groups))
    columns, keys = {}, [np.zeros(len(part))]
    for name in by:
        if name in grid:
            keys.append(np.array([each[name][1] for each in shown_settings])[part])
            columns[name] = grid[name].values.array.take(keys[-1])
        else:
            # The groups are sorted, so this ranks them by their columns up to this one.
            keys.append((~groups.loc[:, :name].duplicated()).cumsum().to_numpy()[group])
            columns[name] = groups[name].array.take(group)
    order = np.lexsort(keys[::-1])
    labels = pd.DataFrame(columns, index=range(len(part))).iloc[order].reset_index(drop=True)
    return _flattened(population, labels, parts, order)


def _flattened(
    population: Population, labels: pd.DataFrame, parts: Sequence[Linearised], order: Any
) -> tuple[pd.DataFrame, Linearised]:
    """One row for each estimate. As in R, classes run within each term and group, if any."""
    values, gradients = (np.concatenate(each)[order] for each in zip(*parts, strict=True))
    if (classes := population.outputs) is None:
        return labels, Linearised(values[:, 0], gradients[:, 0])
    check_free(labels, ("group",))
    output, row = np.divmod(np.arange(values.size), len(values))
    has_terms = "term" not in population.groups and "term" in labels
    if has_terms:
        blocks = (~labels.drop(columns="contrast").duplicated()).cumsum().to_numpy()
        within = np.argsort(blocks[row], kind="stable")
        output, row = output[within], row[within]
    labels = labels.iloc[row].reset_index(drop=True)
    labels.insert(int(has_terms), "group", pd.Series(classes).array.take(output))
    return labels, Linearised(values[row, output], gradients[row, output])
