"""Models side by side, as papers show them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd

from ..checks import check_choice, check_count, check_flag, check_share, known_arguments
from ..core.fit import Fit
from ..core.inference.coefficients import CoefficientTable, Vcov, describe_covariance
from ..core.training import Table
from ..errors import EnsembleFormulaError, did_you_mean
from ..render.side_by_side import RegressionTable
from .tidy_estimates import TESTS, TidyEstimates

_STARS = (0.05, 0.01, 0.001)


@runtime_checkable
class Estimates(Protocol):
    """A result that is not a coefficient table and can stand as one, such as marginal effects."""

    def as_coefficients(self) -> CoefficientTable: ...


Cells: TypeAlias = tuple[str, ...]
Column: TypeAlias = CoefficientTable | Fit
Model: TypeAlias = Column | Estimates | pd.DataFrame


@known_arguments
def regression_table(
    models: Model | Sequence[Model] | Mapping[str, Model],
    *,
    vcov: Vcov | Mapping[str, Vcov] = None,
    digits: int = 3,
    stars: Sequence[float] | None = None,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool | Sequence[bool] = False,
    terms: Sequence[str] | Mapping[str, str] | None = None,
    statistics: Sequence[str] | Mapping[str, str] | None = None,
    data: Table | None = None,
) -> RegressionTable:
    """Coefficients, standard errors and fit statistics, in one column per model.

    Parameters
    ----------
    models : fitted model, list or dict
        A dict names the columns. The results of `effects`, `treatment_effect`, `vimp`, `emmeans`
        and `avg_slopes` and its kin stand as models. A forest or an ensemble itself shows its
        statistics only: `effects(fit)` gives it coefficients.
    vcov : str, array or dict, optional
        The standard errors, as in `tidy`: one choice for all the fitted models, or a dict by name.
    digits : int, default 3
        The number of decimals.
    stars : list of float, optional
        The levels that earn one, two and three stars: by default 0.05, 0.01 and 0.001, and no
        stars beside intervals.
    conf_int : bool, default False
        Show intervals instead of standard errors, as in "1.52 (1.10, 2.09)". They are those of
        `confint`.
    conf_level : float, default 0.95
        Their level.
    exponentiate : bool or list of bool, default False
        True shows ratios for the models that have a log or logit link, and leaves the others as
        they are. A list decides for each model. A note names the columns.
    terms, statistics : list or dict, optional
        The coefficients, and the columns of `glance`, to show, in order. A dict renames them.
        Terms that different models spell differently share a row if given one label.
    data : table, optional
        The training table, for a robust `vcov` of models saved without their rows.

    Returns
    -------
    RegressionTable
        Prints as text, and has `to_markdown()`, `to_latex()`, `to_html()` and `to_word(path)`.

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
    level = check_share("conf_level", conf_level) if check_flag("conf_int", conf_int) else None
    levels = _star_levels((() if level else _STARS) if stars is None else stars)
    flags = _exponentiated(exponentiate, fits)
    regressions = {name: fit for name, fit in fits.items() if isinstance(fit, CoefficientTable)}
    covariances = _covariances(vcov, regressions)
    estimates = {
        name: _cells(
            _estimates(name, fit, covariances[name], data, flags[name], level), digits, levels
        )
        for name, fit in regressions.items()
    }
    present = list(dict.fromkeys(term for cells in estimates.values() for term in cells))
    shown = _chosen("terms", present if terms is None else terms, present, {})
    blank = ("",) if level else ("", "")
    rows = _rows(shown, estimates)
    coefficients = pd.DataFrame(
        {name: [cell for _, row in rows for cell in row.get(name, blank)] for name in fits},
        index=[text for label, _ in rows for text in (label, *blank[1:])],
    )
    notes = [
        _ratio_note(regressions, flags, level) if np.any(exponentiate) else "",
        _spread_note(regressions, covariances, level),
        ", ".join(f"{'*' * count} p < {each:g}" for count, each in enumerate(levels, start=1)),
        *(f"{name}: {note}" for name, fit in regressions.items() for note in _own_notes(fit)),
    ]
    said = tuple(filter(None, notes)) if regressions else ()
    return RegressionTable(coefficients, _statistic_cells(fits, statistics, digits), said)


def _named(models: object) -> dict[str, Column]:
    if isinstance(models, Model):
        models = [models]
    if isinstance(models, list | tuple):
        models = {f"({number})": fit for number, fit in enumerate(models, start=1)}
    if not (isinstance(models, Mapping) and models):
        raise EnsembleFormulaError("models must be a list of fitted models, or a dict by name.")
    return {str(name): _column(name, model) for name, model in models.items()}


def _column(name: object, model: object) -> Column:
    if isinstance(model, Column):
        return model
    if isinstance(model, Estimates):
        return model.as_coefficients()
    needed = ["term", *TESTS]
    if isinstance(model, pd.DataFrame) and set(needed) <= set(model.columns):
        return TidyEstimates(table=model)
    is_table = isinstance(model, pd.DataFrame)
    remedy = f"A table needs the columns {', '.join(needed)}." if is_table else "Fit it first."
    raise EnsembleFormulaError(
        f"Model {name} is of type {type(model).__name__}, not a fitted model. {remedy}"
    )


def _star_levels(stars: object) -> list[float]:
    if not isinstance(stars, list | tuple) or len(stars) > 3:
        raise EnsembleFormulaError(
            f"stars must be up to three levels, such as (0.1, 0.05, 0.01) or (), not {stars!r}."
        )
    return sorted((check_share("stars", level) for level in stars), reverse=True)


def _exponentiated(exponentiate: Any, fits: dict[str, Column]) -> dict[str, bool]:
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


def _covariances(
    vcov: Vcov | Mapping[str, Vcov], tables: Mapping[str, CoefficientTable]
) -> dict[str, Vcov]:
    """One choice for all is for the fitted models. Other results came with their own."""
    names, fitted = list(tables), [name for name, each in tables.items() if isinstance(each, Fit)]
    if not isinstance(vcov, Mapping):
        return dict.fromkeys(names) | dict.fromkeys(fitted or names, vcov)
    given = {check_choice("A key of vcov", str(name), names): each for name, each in vcov.items()}
    return {name: given.get(name) for name in names}


def _estimates(
    name: str,
    fit: CoefficientTable,
    vcov: Vcov,
    data: Table | None,
    ratios: bool,
    level: float | None,
) -> pd.DataFrame:
    if twins := [term for term, count in Counter(fit.coefficient_names).items() if count > 1]:
        raise EnsembleFormulaError(
            f"Two coefficients of model {name} are both named {twins[0]}. Rename a column."
        )
    table = fit.tidy(bool(level), level or 0.95, vcov=vcov, data=data)
    spread = ["conf_low", "conf_high"] if level else ["std_error"]
    table = table[["estimate", "p_value", *spread]].set_axis(fit.coefficient_names)
    if ratios:
        scaled = ["estimate", *spread] if level else ["estimate"]
        with np.errstate(over="ignore"):
            table[scaled] = np.exp(table[scaled])
        if not level:
            # The error of a ratio is the ratio times the error of its logarithm.
            table["std_error"] *= table["estimate"]
    return table


def _cells(estimates: pd.DataFrame, digits: int, levels: list[float]) -> dict[Any, Cells]:
    """For each term, the estimate with its stars: above its error, or beside its limits."""
    cells: dict[Any, Cells] = {}
    for term, estimate, p_value, *spread in estimates.itertuples():
        first = (_decimal(estimate, digits) or "NA") + "*" * sum(p_value < x for x in levels)
        texts = [_decimal(each, digits) for each in spread]
        second = f"({', '.join(text or 'NA' for text in texts)})" if any(texts) else ""
        cells[term] = (first, second) if len(spread) == 1 else (f"{first} {second}".rstrip(),)
    return cells


def _rows(
    labels: Mapping[str, str], estimates: Mapping[str, Mapping[str, Cells]]
) -> list[tuple[str, dict[str, Cells]]]:
    """Each row's label and its cells by model. Terms of one label join, unless a model has both."""
    rows: list[tuple[str, dict[str, Cells]]] = []
    latest: dict[str, dict[str, Cells]] = {}
    for term, label in labels.items():
        row = {name: cells[term] for name, cells in estimates.items() if term in cells}
        if label in latest and latest[label].keys().isdisjoint(row):
            latest[label].update(row)
        else:
            latest[label] = row
            rows.append((label, row))
    return rows


def _statistic_cells(fits: dict[str, Column], wanted: Any, digits: int) -> pd.DataFrame:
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


def _ratio_note(
    regressions: dict[str, CoefficientTable], flags: dict[str, bool], level: float | None
) -> str:
    columns = [
        f"{name} ({fit.ratio_label.lower()})" if fit.ratio_label else name
        for name, fit in regressions.items()
        if flags[name]
    ]
    if not columns:
        return "No model has a log or logit link, so none is exponentiated."
    how = "" if level else ", with delta-method errors"
    return f"Exponentiated coefficients{how}: {', '.join(columns)}."


def _spread_note(
    tables: Mapping[str, CoefficientTable], covariances: Mapping[str, Vcov], level: float | None
) -> str:
    kinds = {
        name: getattr(tables[name], "standard_errors", "classical")
        if vcov is None
        else describe_covariance(vcov)
        for name, vcov in covariances.items()
    }
    columns: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        columns.setdefault(kind, []).append(name)
    detail = "; ".join(f"{' and '.join(names)} {kind}" for kind, names in columns.items())
    if len(columns) == 1:
        (detail,) = columns
    what = f"{100 * level:g}% confidence intervals" if level else "Standard errors"
    return f"{what} in parentheses" + ("." if detail == "classical" else f": {detail}.")


def _own_notes(table: CoefficientTable) -> Sequence[str]:
    """What an estimator says of a result in which an estimate is missing."""
    whole = isinstance(table, Fit) or table.rank == len(table.coefficient_names)
    return () if whole else getattr(table, "notes", ())
