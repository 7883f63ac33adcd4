"""Models side by side, as papers show them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..checks import check_choice, check_count, check_flag, check_share, known_arguments
from ..core.coefficients import CoefficientTable, Vcov, describe_covariance
from ..core.fit import Fit
from ..core.training import Table
from ..errors import EnsembleFormulaError, did_you_mean
from ..render.side_by_side import RegressionTable

Model: TypeAlias = CoefficientTable | Fit


@known_arguments
def regression_table(
    models: Model | Sequence[Model] | Mapping[str, Model],
    *,
    vcov: Vcov | Mapping[str, Vcov] = None,
    digits: int = 3,
    stars: Sequence[float] = (0.05, 0.01, 0.001),
    exponentiate: bool | Sequence[bool] = False,
    terms: Sequence[str] | Mapping[str, str] | None = None,
    statistics: Sequence[str] | Mapping[str, str] | None = None,
    data: Table | None = None,
) -> RegressionTable:
    """Coefficients, standard errors and fit statistics, in one column per model.

    Parameters
    ----------
    models : fitted model, list or dict
        A dict names the columns. A model without coefficients shows its statistics only.
    vcov : str, array or dict, optional
        The standard errors, as in `tidy`: one choice for all models, or a dict by model name.
    digits : int, default 3
        The number of decimals.
    stars : list of float, default (0.05, 0.01, 0.001)
        The levels that earn one, two and three stars.
    exponentiate : bool or list of bool, default False
        True shows ratios for the models that have a log or logit link, and leaves the others as
        they are. A list decides for each model. A note names the columns.
    terms, statistics : list or dict, optional
        The coefficients, and the columns of `glance`, to show, in order. A dict renames them.
    data : table, optional
        The training table, for a robust `vcov` of models saved without their rows.

    Returns
    -------
    RegressionTable
        Prints as text, and has `to_markdown()`, `to_latex()` and `to_html()`.

    Examples
    --------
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
    levels, flags = _star_levels(stars), _exponentiated(exponentiate, fits)
    regressions = {name: fit for name, fit in fits.items() if isinstance(fit, CoefficientTable)}
    covariances = _covariances(vcov, list(regressions))
    estimates = {
        name: _cells(_estimates(name, fit, covariances[name], data, flags[name]), digits, levels)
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
    ratios = _ratio_note(regressions, flags) if np.any(exponentiate) else ""
    notes = _notes(ratios, covariances, levels) if regressions else ()
    return RegressionTable(coefficients, _statistic_cells(fits, statistics, digits), notes)


def _named(models: object) -> dict[str, Model]:
    if isinstance(models, Model):
        models = [models]
    if isinstance(models, list | tuple):
        models = {f"({number})": fit for number, fit in enumerate(models, start=1)}
    if not (isinstance(models, Mapping) and models):
        raise EnsembleFormulaError("models must be a list of fitted models, or a dict by name.")
    for name, fit in models.items():
        if not isinstance(fit, Model):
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


def _exponentiated(exponentiate: Any, fits: dict[str, Model]) -> dict[str, bool]:
    if np.ndim(exponentiate) == 0:
        wanted = check_flag("exponentiate", exponentiate)
        return {
            name: wanted and isinstance(fit, CoefficientTable) and fit.ratio_label is not None
            for name, fit in fits.items()
        }
    if len(exponentiate) != len(fits):
        raise EnsembleFormulaError(
            f"exponentiate has {len(exponentiate)} flags for {len(fits)} models. Give one for each."
        )
    flags = [check_flag("exponentiate", flag) for flag in exponentiate]
    return dict(zip(fits, flags, strict=True))


def _covariances(vcov: Vcov | Mapping[str, Vcov], names: list[str]) -> dict[str, Vcov]:
    if not isinstance(vcov, Mapping):
        return dict.fromkeys(names, vcov)
    given = {check_choice("A key of vcov", str(name), names): each for name, each in vcov.items()}
    return {name: given.get(name) for name in names}


def _estimates(
    name: str, fit: CoefficientTable, vcov: Vcov, data: Table | None, ratios: bool
) -> pd.DataFrame:
    if twins := [term for term, count in Counter(fit.coefficient_names).items() if count > 1]:
        raise EnsembleFormulaError(
            f"Two coefficients of model {name} are both named {twins[0]}. Rename a column."
        )
    table = fit.tidy(vcov=vcov, data=data).set_axis(fit.coefficient_names)
    if ratios:
        with np.errstate(over="ignore"):
            table["estimate"] = np.exp(table["estimate"])
        # The error of a ratio is the ratio times the error of its logarithm.
        table["std_error"] *= table["estimate"]
    return table[["estimate", "std_error", "p_value"]]


def _cells(estimates: pd.DataFrame, digits: int, levels: list[float]) -> dict[Any, tuple[str, str]]:
    """For each term, the estimate with its stars, and the standard error in parentheses."""
    cells = {}
    for term, estimate, error, p_value in estimates.itertuples():
        spread = _decimal(error, digits)
        marks = "*" * sum(p_value < level for level in levels)
        cells[term] = (_decimal(estimate, digits) or "NA") + marks, spread and f"({spread})"
    return cells


def _statistic_cells(fits: dict[str, Model], wanted: Any, digits: int) -> pd.DataFrame:
    footers = [fit.footer() for fit in fits.values()]
    present = list(dict.fromkeys(key for footer in footers for key in footer))
    labels = {key: row.label for each in footers for key, row in each.items() if row.label != key}
    if wanted is None:
        wanted = _merged([key for key, row in footer.items() if row.usual] for footer in footers)
    rows = [
        (label, [_statistic(each[key].value, digits) if key in each else "" for each in footers])
        for key, label in _chosen("statistics", wanted, present, labels).items()
    ]
    rows = [(label, cells) for label, cells in rows if any(cells)]
    return pd.DataFrame([cells for _, cells in rows], [label for label, _ in rows], list(fits))


def _merged(footers: Iterable[list[str]]) -> list[str]:
    """The keys of all the footers, each new one ahead of those that follow it in its own."""
    merged: list[str] = []
    for keys in footers:
        place = len(merged)
        for key in reversed(keys):
            if key not in merged:
                merged.insert(place, key)
            place = merged.index(key)
    return merged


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
    if isinstance(value, float | np.floating):
        return _decimal(float(value), digits)
    return "" if value is None else str(value)


def _decimal(value: float, digits: int) -> str:
    """`digits` decimals, or more where a number would otherwise show as zero. NaN is blank."""
    if math.isnan(value):
        return ""
    text = f"{value + 0.0:.{digits}f}"
    return f"{value:.2g}" if value and not float(text) else text


def _ratio_note(regressions: dict[str, CoefficientTable], flags: dict[str, bool]) -> str:
    columns = [
        f"{name} ({fit.ratio_label.lower()})" if fit.ratio_label else name
        for name, fit in regressions.items()
        if flags[name]
    ]
    if not columns:
        return "No model has a log or logit link, so none is exponentiated."
    return f"Exponentiated coefficients, with delta-method errors: {', '.join(columns)}."


def _notes(ratios: str, covariances: dict[str, Vcov], levels: list[float]) -> tuple[str, ...]:
    kinds = {name: describe_covariance(vcov) for name, vcov in covariances.items()}
    detail = "; ".join(f"{name} {kind}" for name, kind in kinds.items())
    if len(distinct := set(kinds.values())) == 1:
        (detail,) = distinct
    notes = [
        ratios,
        "Standard errors in parentheses" + ("." if detail == "classical" else f": {detail}."),
        ", ".join(f"{'*' * count} p < {level:g}" for count, level in enumerate(levels, start=1)),
    ]
    return tuple(filter(None, notes))
