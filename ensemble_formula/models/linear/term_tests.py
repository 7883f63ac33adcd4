"""Where the tests of `lm` and `glm` depart from plain likelihood ratios: F, and R's layouts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Floats
from ...core.distributions import f_tail
from ...core.regression import Refit, Submodel, TermTests
from ...errors import EnsembleFormulaError
from ...render.anova_tables import AnovaTable, anova_table
from .linear_fit import LinearFit


@dataclass(frozen=True)
class GlmTests(TermTests):
    offered = ("F", "Chisq")

    fit: LinearFit
    family: str
    null_deviance: float

    def marginal(
        self, about: str, terms: list[str], falls: Floats, df: Floats, test: str | None, data: Any
    ) -> AnovaTable:
        if test != "F":
            return super().marginal(about, terms, falls, df, test, data)
        # As in car, F measures the dispersion from the residuals even where the family fixes it.
        residual_sum = (self.fit.residuals("pearson", data) ** 2).sum()
        return _f_table(f"{self.title} {about}", terms, falls, df, residual_sum, self.fit)

    def _model_name(self) -> str:
        return self.family

    def _null_model(self, refit: Refit) -> Submodel:
        return Submodel(self.null_deviance, int(self.fit.design.intercept))

    def _misfit(self, deviances: Floats) -> Floats:
        if self.family == "gaussian":
            return _normal_misfit(deviances, self.fit.nobs)
        return super()._misfit(deviances)


@dataclass(frozen=True)
class LmTests(TermTests):
    offered = ("F", "Chisq")
    tests_intercept = True
    title = "Analysis of Variance Table"
    comparison_columns = ("Res.Df", "RSS", "Df", "Sum of Sq")

    fit: LinearFit

    def sequential(self, test: str | None, data: Any) -> AnovaTable:
        _check_f(test)
        fit, terms = self.fit, self.fit.design.terms
        owners = fit.design.assign[fit.solution.kept] + 1
        df = np.bincount(owners, minlength=len(terms) + 1)[1:]
        sums = np.bincount(owners, fit.solution.effects**2, minlength=len(terms) + 1)[1:]
        labels = [term.label for term, count in zip(terms, df, strict=True) if count]
        sums, df = sums[df > 0], df[df > 0]
        statistics, p_values = self._test_columns(np.asarray(sums), np.asarray(df), "F").values()
        return anova_table(
            f"{self.title}\n\nResponse: {fit.response.label}",
            [*labels, "Residuals"],
            {
                "Df": [*df, fit.df_residual],
                "Sum Sq": [*sums, fit.deviance],
                "Mean Sq": [*sums / df, fit.dispersion],
                "F value": [*statistics, math.nan],
                "Pr(>F)": [*p_values, math.nan],
            },
        )

    def marginal(
        self, about: str, terms: list[str], falls: Floats, df: Floats, test: str | None, data: Any
    ) -> AnovaTable:
        _check_f(test)
        return _f_table(f"Anova Table {about}", terms, falls, df, self.fit.deviance, self.fit)

    def criterion(self, k: float) -> float:
        return float(self._misfit(np.array(self.fit.deviance))) + k * self.fit.rank

    def _misfit(self, deviances: Floats) -> Floats:
        return _normal_misfit(deviances, self.fit.nobs)

    def _fit_columns(self, deviances: Floats, scores: Floats, k: float) -> dict[str, Floats]:
        sums = np.abs(deviances - self.fit.deviance)
        sums[0] = np.nan
        return {"Sum of Sq": sums, "RSS": deviances, "AIC": scores}

    def _ratio_column(self, rises: Floats) -> dict[str, Floats]:
        return {}


def _normal_misfit(residual_sums: Floats, n_rows: int) -> Floats:
    with np.errstate(all="ignore"):
        return n_rows * np.log(residual_sums / n_rows)


def _check_f(test: str | None) -> None:
    if test == "Chisq":
        raise EnsembleFormulaError('The terms of an lm are tested by F. Leave test="Chisq" out.')


def _f_table(
    heading: str, terms: list[str], falls: Floats, df: Floats, residual_sum: float, fit: LinearFit
) -> AnovaTable:
    with np.errstate(all="ignore"):
        statistics = falls / df * fit.df_residual / residual_sum
    return anova_table(
        heading,
        [*terms, "Residuals"],
        {
            "Sum Sq": [*falls, residual_sum],
            "Df": [*df, fit.df_residual],
            "F value": [*statistics, math.nan],
            "Pr(>F)": [*f_tail(statistics, df, fit.df_residual), math.nan],
        },
    )
