"""Models side by side, as papers show them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import pandas as pd

from ..checks import check_choice, check_count, check_flag, check_share, known_arguments
from ..errors import EnsembleFormulaError, did_you_mean
from ..render.side_by_side import RegressionTable
from .fit import Fit
from .linear.covariance import Vcov, describe, is_classical
from .linear.fit import LinearFit

_LABELS = {
    "nobs": "Observations",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "sigma": "Residual std. error",
    "log_lik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "statistic": "F",
    "deviance": "Deviance",
    "df_residual": "Residual df",
    "prediction_error": "Out-of-bag error (forest)",
    "oob_error": "Out-of-bag error (bagging)",
    "training_error": "Training error",
    "oob_r_squared": "Out-of-bag R²",
    "rmse": "Held-out RMSE",
    "mae": "Held-out MAE",
    "rsq_trad": "Held-out R²",
    "log_loss": "Held-out log loss",
    "accuracy": "Held-out accuracy",
    "auc": "Held-out AUC",
}
_ON_REQUEST = ("bic", "statistic", "deviance", "df_residual")
_DEFAULT_STATISTICS = [key for key in _LABELS if key not in _ON_REQUEST]


@known_arguments
def regression_table(
    models: Fit | Sequence[Fit] | Mapping[str, Fit],
    *,
    vcov: Vcov | Mapping[str, Vcov] = None,
    digits: int = 3,
    stars: Sequence[float] = (0.05, 0.01, 0.001),
    exponentiate: bool = False,
    terms: Sequence[str] | Mapping[str, str] | None = None,
    statistics: Sequence[str] | Mapping[str, str] | None = None,
    data: Any = None,
) -> RegressionTable:
    """Coefficients, standard errors and fit statistics, in one column per model.

    The result prints as text, and has `to_markdown()`, `to_latex()` and `to_html()`. `vcov` is one
    choice for all regressions, or a dict by model name. `stars` are the levels that earn one, two
    and three stars. `terms` and `statistics` (columns of `glance`) choose and order the rows, and
    as dicts rename them. A model that is not a regression shows its statistics only.

    >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 5, 7, 6], "x": [1, 2, 3, 4, 5, 6]})
    >>> ef.regression_table({"Line": fit}, terms={"x": "Dose"}, statistics=["nobs"])
    -----------------------
                    Line
    -----------------------
    Dose           1.143*
                  (0.271)
    -----------------------
    Observations       6
    -----------------------
    Standard errors in parentheses.
    * p < 0.05, ** p < 0.01, *** p < 0.001
    """
    fits, digits = _named(models), check_count("digits", digits, least=0, most=15)
    levels, exponentiate = _star_levels(stars), check_flag("exponentiate", exponentiate)
    regressions = {name: fit for name, fit in fits.items() if isinstance(fit, LinearFit)}
    covariances = _covariances(vcov, list(regressions))
    estimates = {
        name: _estimate_cells(fit, covariances[name], data, digits, levels, exponentiate)
        for name, fit in regressions.items()
    }
    present = list(dict.fromkeys(term for cells in estimates.values() for term in cells))
    shown = _chosen("terms", present if terms is None else terms, present, {})
    coefficients = pd.DataFrame(
        {
            name: [cell for term in shown for cell in estimates.get(name, {}).get(term, ("", ""))]
            for name in fits
        },
        index=[text for label in shown.values() for text in (label, "")],
    )
    notes = _notes(covariances, levels, exponentiate) if regressions else ()
    return RegressionTable(coefficients, _statistic_cells(fits, statistics, digits), notes)


def _named(models: object) -> dict[str, Fit]:
    if isinstance(models, Fit):
        models = [models]
    if isinstance(models, list | tuple):
        models = {f"({number})": fit for number, fit in enumerate(models, start=1)}
    if not (isinstance(models, Mapping) and models):
        raise EnsembleFormulaError("models must be a list of fitted models, or a dict by name.")
    for name, fit in models.items():
        if not isinstance(fit, Fit):
            raise EnsembleFormulaError(
                f"Model {name} is of type {type(fit).__name__}, not a fitted model. Fit it first."
            )
    return {str(name): fit for name, fit in models.items()}


def _star_levels(stars: object) -> list[float]:
    if not isinstance(stars, list | tuple) or len(stars) > 3:
        raise EnsembleFormulaError(
            f"stars must be up to three levels, such as (0.1, 0.05, 0.01) or (), not {stars!r}."
        )
    return sorted((check_share("stars", level) for level in stars), reverse=True)


def _covariances(vcov: Vcov | Mapping[str, Vcov], names: list[str]) -> dict[str, Vcov]:
    if not isinstance(vcov, Mapping):
        return dict.fromkeys(names, vcov)
    given = {check_choice("A key of vcov", str(name), names): each for name, each in vcov.items()}
    return {name: given.get(name) for name in names}


def _estimate_cells(
    fit: LinearFit, vcov: Vcov, data: Any, digits: int, levels: list[float], exponentiate: bool
) -> dict[str, tuple[str, str]]:
    """For each term, the estimate with its stars, and the standard error in parentheses."""
    table = fit.tidy(exponentiate=exponentiate, vcov=vcov, data=data)
    if twins := [term for term, count in Counter(table["term"]).items() if count > 1]:
        raise EnsembleFormulaError(
            f"Two coefficients of {fit.spec.formula} are both named {twins[0]}. Rename a column."
        )
    cells = {}
    for term, estimate, error, _, p_value in table.itertuples(index=False):
        # The error of a ratio is the ratio times the error of its logarithm.
        spread = _decimal(error * estimate if exponentiate else error, digits)
        marks = "*" * sum(p_value < level for level in levels)
        cells[term] = (_decimal(estimate, digits) or "NA") + marks, spread and f"({spread})"
    return cells


def _statistic_cells(fits: dict[str, Fit], wanted: Any, digits: int) -> pd.DataFrame:
    values = {name: _glanced(fit) for name, fit in fits.items()}
    present = list(dict.fromkeys(key for each in values.values() for key in each))
    if wanted is None:
        wanted = [key for key in _DEFAULT_STATISTICS if key in present]
    rows = [
        (label, [_statistic(each.get(key), digits) for each in values.values()])
        for key, label in _chosen("statistics", wanted, present, _LABELS).items()
    ]
    rows = [(label, cells) for label, cells in rows if any(cells)]
    return pd.DataFrame([cells for _, cells in rows], [label for label, _ in rows], list(fits))


def _glanced(fit: Fit) -> dict[str, Any]:
    values = fit.glance().to_dict("records")[0]
    # An R squared from rows out of bag must not share a row with one from the training rows.
    if "prediction_error" in values and "r_squared" in values:
        values["oob_r_squared"] = values.pop("r_squared")
    return values


def _chosen(
    argument: str, wanted: Any, present: list[str], labels: dict[str, str]
) -> dict[str, str]:
    """The rows to show, in order, with their labels."""
    if not isinstance(wanted, Mapping):
        keys = [wanted] if isinstance(wanted, str) else wanted
        if not isinstance(keys, Iterable):
            raise EnsembleFormulaError(f"{argument} must be a list of names, or a dict of labels.")
        wanted = {key: labels.get(key, key) for key in keys}
    known = set(present)
    for key in wanted:
        if key not in known:
            raise EnsembleFormulaError(
                f"{argument} names {key!r}, which no model has.{did_you_mean(str(key), present)}"
            )
    return {key: str(label) for key, label in wanted.items()}


def _statistic(value: object, digits: int) -> str:
    if value is None:
        return ""
    whole = isinstance(value, int) or not isinstance(value, Real)
    return str(value) if whole else _decimal(float(value), digits)  # type: ignore[arg-type]


def _decimal(value: float, digits: int) -> str:
    """`digits` decimals, or more where a number would otherwise show as zero. NaN is blank."""
    if math.isnan(value):
        return ""
    text = f"{value + 0.0:.{digits}f}"
    return f"{value:.2g}" if value and not float(text) else text


def _notes(covariances: dict[str, Vcov], levels: list[float], ratios: bool) -> tuple[str, ...]:
    kinds = {name: describe(vcov) for name, vcov in covariances.items()}
    if all(map(is_classical, covariances.values())):
        detail = ""
    elif len(set(kinds.values())) == 1:
        detail = f": {next(iter(kinds.values()))}"
    else:
        detail = ": " + "; ".join(f"{name} {kind}" for name, kind in kinds.items())
    notes = [
        "Exponentiated coefficients, with delta-method errors." if ratios else "",
        f"Standard errors in parentheses{detail}.",
        ", ".join(f"{'*' * count} p < {level:g}" for count, level in enumerate(levels, start=1)),
    ]
    return tuple(filter(None, notes))
