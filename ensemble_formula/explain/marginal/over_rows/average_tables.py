"""The table of averages: marginaleffects' columns, by the delta method."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ....arrays import Floats
from ....checks import check_choice, check_share
from ....core.fit import Fit
from ....core.inference.coefficients import Vcov, describe_covariance
from ....core.inference.delta_method import DeltaMethod, Linearised
from ....core.inference.distributions import t_quantile, t_tails
from ....core.inference.regression import RegressionFit
from ....core.training import Table
from ....errors import EnsembleFormulaError, shown, warn
from ....formula import Design
from ..results import TESTS, DerivedEstimates, ResultTable, row_names, with_errors

Transform: TypeAlias = str | Callable[[Any], Any] | None
COLUMNS = (*TESTS, "s_value", "conf_low", "conf_high", "df")
_NO_ERRORS = (
    "These describe the fitted model, which has no coefficient table to give them standard "
    "errors.\nFor effects with valid intervals and tests, use effects(fit)."
)


class Averages(ResultTable):
    """A DataFrame of average slopes, comparisons or predictions."""

    def __repr__(self) -> str:
        if self._source.inference.delta is not None:
            return repr(self.tidy())
        return f"{self.dropna(axis=1, how='all')!r}\n\n{_NO_ERRORS}"

    def _repr_html_(self) -> str:
        note = f"<p>{escape(_NO_ERRORS)}</p>" * (self._source.inference.delta is None)
        return f"{self.tidy()._repr_html_() or ''}{note}"


@dataclass(frozen=True)
class Inference:
    """The user's choices about tests and intervals. There is no `delta` without coefficients."""

    delta: DeltaMethod | None
    standard_errors: str
    level: float
    df: float
    null: float
    transform: Callable[[Any], Any] | None

    @staticmethod
    def read(
        fit: Fit,
        vcov: Vcov,
        data: Table | None,
        conf_level: float,
        df: float | str,
        hypothesis: float,
        transform: Transform,
    ) -> Inference:
        if not isinstance(fit, Fit):
            raise EnsembleFormulaError(
                f"This needs a fitted model, not a {type(fit).__name__}. Fit it to data first."
            )
        delta = None
        if isinstance(fit, RegressionFit):
            delta = fit.delta_method(vcov, data if fit.training is None else None)
            df = fit.df_residual if isinstance(df, str) and df == "residual" else df
        elif vcov is not None:
            raise EnsembleFormulaError(
                f"A {fit.spec.name} model has no coefficient table, so vcov= does not apply. For "
                "effects with standard errors, use effects(fit)."
            )
        if not (isinstance(df, Real) and df > 0):
            raise EnsembleFormulaError(f'df must be above 0, or "residual", not {shown(df)}.')
        if not (isinstance(hypothesis, Real) and math.isfinite(hypothesis)):
            raise EnsembleFormulaError(
                f"hypothesis must be a number, the value to test against, not {shown(hypothesis)}."
            )
        if transform is not None and not callable(transform):
            named = {"exp": np.exp, "ln": np.log}
            transform = named[check_choice("transform", transform, named)]
        level = check_share("conf_level", conf_level)
        return Inference(
            delta, describe_covariance(vcov), level, float(df), float(hypothesis), transform
        )


@dataclass(frozen=True, eq=False)
class AverageEstimates:
    """A row of `labels` for each of `estimates`. `no_effect` is 1 for a ratio."""

    labels: pd.DataFrame
    estimates: Linearised
    inference: Inference
    nobs: int
    design: Design
    ratio_label: str | None = None
    no_effect: float = 0

    def table(self, always_df: bool = False) -> Averages:
        inference = self.inference
        columns = dict(zip(TESTS, self._tests(inference.null).T, strict=True))
        with np.errstate(divide="ignore"):
            columns["s_value"] = -np.log2(columns["p_value"])
        columns["conf_low"], columns["conf_high"] = self.limits(inference.level).T
        if always_df or inference.df < math.inf:
            columns["df"] = np.full(len(self.labels), inference.df if inference.delta else np.nan)
        if inference.transform is not None:
            del columns["std_error"], columns["statistic"]
        if lost := (np.isnan(self._pair[0]) > np.isnan(self.estimates.values)).sum():
            warn(
                f"The data do not determine {lost} of these averages, which are NaN: they rest on "
                "an aliased coefficient, as from an empty cell. Drop that term, or merge levels."
            )
        result = Averages(pd.concat([self.labels, pd.DataFrame(columns)], axis=1))
        result._source = self
        return result

    def limits(self, level: float) -> Floats:
        values, errors = self._pair
        margins = t_quantile(level, self.inference.df) * errors
        ends = [self._transformed(values - margins), self._transformed(values + margins)]
        return np.sort(np.column_stack(ends))

    def as_coefficients(self) -> DerivedEstimates:
        inference = self.inference
        plain = inference.transform is None
        names, usual = row_names(self.labels, ("term", "contrast")), _usual_names(self.design)
        return DerivedEstimates(
            names=[usual.get(name, name) for name in names],
            tests=self._tests(inference.null or self.no_effect),
            limits=self.limits,
            gradients=self.estimates.gradients,
            delta=inference.delta if plain else None,
            df=inference.df,
            nobs=self.nobs,
            standard_errors=inference.standard_errors,
            ratio=self.ratio_label if plain else None,
        )

    @cached_property
    def _pair(self) -> tuple[Floats, Floats]:
        if self.inference.delta is None:
            return self.estimates.values, np.full(len(self.labels), np.nan)
        values, errors = with_errors(self.estimates, self.inference.delta)
        return values, np.where(errors > 0, errors, np.nan)

    def _tests(self, null: float) -> Floats:
        values, errors = self._pair
        statistics = (values - null) / errors
        p_values = t_tails(statistics, self.inference.df)
        errors = errors if self.inference.transform is None else np.nan * errors
        return np.column_stack([self._transformed(values), errors, statistics, p_values])

    def _transformed(self, values: Floats) -> Floats:
        if (transform := self.inference.transform) is None:
            return values
        try:
            return np.asarray(transform(values), dtype=float).reshape(values.shape)
        except (TypeError, ValueError) as error:
            raise EnsembleFormulaError(
                f"transform must turn an array into one of the same length, as np.exp does: {error}"
            ) from error


def _usual_names(design: Design) -> dict[str, str]:
    """For the rows that are like a coefficient of `lm`, its name, so that the two share a line."""
    names: dict[str, str] = {}
    for variable in design.variables:
        label, levels = variable.label, variable.levels
        if variable.column and not levels:
            names |= {f"{variable.column}{end}": label for end in ("", ": 1 - 0", ": +1")}
        elif levels and not (variable.ordered or variable.contrast):
            for column in design.columns_of(variable):
                names |= {f"{column}: {each} - {levels[0]}": label + each for each in levels}
    return names
