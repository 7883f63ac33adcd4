"""Where the tests of `lm` and `glm` depart from plain likelihood ratios: F, and R's layouts."""

import math
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...core.inference.distributions import f_tail
from ...core.inference.regression import Reductions, Refit, Submodel, TermTests
from ...core.training import Table
from ...errors import EnsembleFormulaError
from ...render.anova_tables import AnovaTable, anova_table
from .linear_fit import LinearFit


@dataclass(frozen=True)
class _LinearTests(TermTests):
    offered = ("F", "Chisq")

    fit: LinearFit

    def _misfit(self, deviances: Floats) -> Floats:
        if self.fit.family.name != "gaussian":
            return super()._misfit(deviances)
        with np.errstate(all="ignore"):
            return self.fit.nobs * np.log(deviances / self.fit.nobs)

    def _f_table(self, title: str, terms: Reductions, residual_sum: float) -> AnovaTable:
        about, labels, sums, df = terms
        with np.errstate(all="ignore"):
            statistics = sums / df * self.fit.df_residual / residual_sum
        columns = {"Sum Sq": [*sums, residual_sum], "Df": [*df, self.fit.df_residual]}
        tests = _f_columns(statistics, f_tail(statistics, df, self.fit.df_residual))
        return anova_table(f"{title} {about}", [*labels, "Residuals"], columns | tests)


@dataclass(frozen=True)
class GlmTests(_LinearTests):
    null_deviance: float

    def marginal(self, terms: Reductions, test: str | None, data: Table | None) -> AnovaTable:
        if test != "F":
            return super().marginal(terms, test, data)
        # As in car, F measures the dispersion from the residuals even where the family fixes it.
        residual_sum = (self.fit.residuals("pearson", data) ** 2).sum()
        return self._f_table(self.title, terms, residual_sum)

    def _model_name(self) -> str:
        return self.fit.family.name

    def _null_model(self, refit: Refit) -> Submodel:
        return Submodel(self.null_deviance, int(self.fit.design.intercept))


@dataclass(frozen=True)
class LmTests(_LinearTests):
    tests_intercept = True
    wald_test = "F"
    has_sums_of_squares = True
    title = "Analysis of Variance Table"
    comparison_columns = ("Res.Df", "RSS", "Df", "Sum of Sq")

    def sequential(self, test: str | None, data: Table | None) -> AnovaTable:
        _check_f(test)
        fit, terms = self.fit, self.fit.design.terms
        owners = fit.design.assign[fit.solution.kept] + 1
        df = np.bincount(owners, minlength=len(terms) + 1)[1:]
        sums = np.bincount(owners, fit.solution.effects**2, minlength=len(terms) + 1)[1:]
        labels = [term.label for term, count in zip(terms, df, strict=True) if count]
        sums, df = sums[df > 0], df[df > 0]
        tests = self._test_columns(np.asarray(sums), np.asarray(df), "F")
        columns = {
            "Df": [*df, fit.df_residual],
            "Sum Sq": [*sums, fit.deviance],
            "Mean Sq": [*sums / df, fit.dispersion],
        } | _f_columns(*tests.values())
        heading = f"{self.title}\n\nResponse: {fit.response.label}"
        return anova_table(heading, [*labels, "Residuals"], columns)

    def marginal(self, terms: Reductions, test: str | None, data: Table | None) -> AnovaTable:
        _check_f(test)
        return self._f_table("Anova Table", terms, self.fit.deviance)

    def criterion(self, k: float) -> float:
        return float(self._misfit(np.array(self.fit.deviance))) + k * self.fit.rank

    def _fit_columns(self, deviances: Floats, scores: Floats, k: float) -> dict[str, Floats]:
        sums = np.abs(deviances - self.fit.deviance)
        sums[0] = np.nan
        return {"Sum of Sq": sums, "RSS": deviances, "AIC": scores}

    def _ratio_column(self, rises: Floats) -> dict[str, Floats]:
        return {}


def _check_f(test: str | None) -> None:
    if test == "Chisq":
        raise EnsembleFormulaError('The terms of an lm are tested by F. Leave test="Chisq" out.')


def _f_columns(statistics: Floats, p_values: Floats) -> dict[str, list[float]]:
    """With an empty cell in the row of the residuals."""
    return {"F value": [*statistics, math.nan], "Pr(>F)": [*p_values, math.nan]}
