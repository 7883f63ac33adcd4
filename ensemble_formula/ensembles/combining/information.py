"""Weights from information criteria, and model-averaged coefficients as MuMIn gives them."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.fit import Fit
from ...core.inference.regression import RegressionFit
from ...errors import EnsembleFormulaError

CRITERIA = ("aic", "aicc", "bic")


def criteria(members: Mapping[str, Fit], criterion: str) -> Floats:
    models = _likelihood_models(members, criterion)
    values = np.array([_criterion(model, criterion) for model in models.values()])
    for name, value in zip(models, values, strict=True):
        if not np.isfinite(value):
            raise EnsembleFormulaError(
                f"{name} has no finite {criterion.upper()}: it is a quasi model, fits perfectly "
                "or has too few rows for its parameters. Leave it out."
            )
    return values


def criterion_weights(members: Mapping[str, Fit], criterion: str) -> Floats:
    values = criteria(members, criterion)
    likelihoods = np.exp((values.min() - values) / 2)
    return likelihoods / likelihoods.sum()


def averaged_coefficients(members: Mapping[str, Fit], weights: Floats, full: bool) -> pd.DataFrame:
    """With `full`, a model without a term counts it as 0; otherwise that model does not count.

    The standard errors add the spread between models to the variance within them. The adjusted
    ones widen each model's own by its t quantile, and give the tests.
    """
    from scipy.special import ndtr, ndtri, stdtrit

    models = list(_likelihood_models(members, "aic").values())
    if not shares_a_scale(members):
        raise EnsembleFormulaError(
            "The members differ in their link or in how a factor is coded, so their coefficients "
            "cannot be averaged. Their predictions can."
        )
    spelling: dict[tuple[str, ...], str] = {}
    tables = []
    for model in models:
        table = model.tidy().set_axis(list(model.coefficient_names)).dropna(subset="estimate")
        # a:b in one model is b:a in another.
        terms = [spelling.setdefault(tuple(sorted(t.split(":"))), t) for t in table.index]
        tables.append(table.set_axis(terms))
    terms = list(spelling.values())
    estimates, errors = (
        np.array([table[column].reindex(terms) for table in tables])
        for column in ("estimate", "std_error")
    )
    shares = weights[:, None] * (full | ~np.isnan(estimates))
    with np.errstate(invalid="ignore"):
        shares = shares / shares.sum(axis=0)
    estimates, errors = np.nan_to_num(estimates), np.nan_to_num(errors)
    mean = (shares * estimates).sum(axis=0)
    widening = stdtrit([[model.df_residual] for model in models], 0.975) / ndtri(0.975)
    plain, adjusted = (
        np.sqrt((shares * (each**2 + (estimates - mean) ** 2)).sum(axis=0))
        for each in (errors, errors * widening)
    )
    with np.errstate(invalid="ignore"):
        statistic = np.abs(mean) / adjusted
    columns = {"estimate": mean, "std_error": plain, "adjusted_se": adjusted}
    tests = {"statistic": statistic, "p_value": 2 * ndtr(-statistic)}
    return pd.DataFrame({"term": terms} | columns | tests)


def shares_a_scale(members: Mapping[str, Fit]) -> bool:
    """Whether equal names mean equal things in all the members, so that they can be averaged."""
    links = {model.link for model in _likelihood_models(members, "aic").values()}
    codings: dict[str, object] = {}
    return len(links) == 1 and all(
        codings.setdefault(variable.label, (variable.levels, repr(variable.contrast)))
        == (variable.levels, repr(variable.contrast))
        for member in members.values()
        for variable in member.design.variables
    )


def _criterion(model: RegressionFit, criterion: str) -> float:
    if criterion != "aicc":
        return model.aic() if criterion == "aic" else model.bic()
    count = model.n_parameters
    spare = model.nobs - count - 1
    return model.aic() + 2 * count * (count + 1) / spare if spare > 0 else math.inf


def _likelihood_models(members: Mapping[str, Fit], criterion: str) -> dict[str, RegressionFit]:
    models = {}
    for name, member in members.items():
        if not isinstance(member, RegressionFit):
            raise EnsembleFormulaError(
                f"method={criterion!r} needs lm or glm members, and {name} is a "
                f'{member.spec.name} model, with no likelihood. Use method="simplex".'
            )
        models[name] = member
    first, *others = models
    for name in others:
        if not _same_rows(models[first], models[name]):
            raise EnsembleFormulaError(
                f"{first} ({models[first].nobs} rows) and {name} ({models[name].nobs} rows) were "
                f"fitted to different rows, so their {criterion.upper()}s cannot be compared. "
                "Drop incomplete rows first, and fit every member to the same table."
            )
    return models


def _same_rows(one: Fit, other: Fit) -> bool:
    if one.nobs != other.nobs or one.training is None or other.training is None:
        return one.nobs == other.nobs
    return np.array_equal(np.sort(one.training.response), np.sort(other.training.response))
