"""Regressions: fitted models with a coefficient table, a likelihood and terms to test."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from ...arrays import Floats, Mask, Positions
from ...engines.linear.families import Family
from ...errors import EnsembleFormulaError
from ...formula import Formula, Frame, quote
from ...render.anova_tables import AnovaTable, anova_table
from ..declaring.records import record
from ..fit import Fit, Statistic
from ..spec import Spec
from ..training import Table, Training
from .coefficients import CoefficientTable, Vcov
from .delta_method import DeltaMethod, Linearised
from .distributions import chi_squared_tail, f_tail
from .terms import formula_terms


class Submodel(NamedTuple):
    """How well some of the model matrix's columns fit, and with how many coefficients."""

    deviance: float
    rank: int


Refit = Callable[[Mask], Submodel]


class Reductions(NamedTuple):
    """The deviance that each term removes, and its degrees of freedom. `about` ends the title."""

    about: str
    labels: list[str]
    deviances: Floats
    df: Floats


@record
class RegressionSpec(Spec):
    """A model whose coefficients multiply the columns of the model matrix.

    Parameters
    ----------
    contrasts : str or dict
        "contr.treatment", "contr.sum", "contr.helmert" or "contr.poly", for all factors or by
        factor.

    Examples
    --------
    >>> isinstance(ef.Lm("y ~ g", contrasts="contr.sum"), RegressionSpec)
    True
    """

    takes_offsets = True

    contrasts: str | Mapping[str, Any] | None = None

    def design_options(self) -> dict[str, Any]:
        return {"contrasts": self.contrasts}

    @abstractmethod
    def fit_training(self, training: Training) -> RegressionFit: ...

    @abstractmethod
    def submodels(self, training: Training) -> Refit:
        """A function that fits these rows with a choice of the model matrix's columns."""

    def with_formula(self, formula: Formula) -> Self:
        """The same model on other terms, without the options that named the terms now gone."""
        contrasts = self.contrasts
        if isinstance(contrasts, Mapping):
            kept = {variable for term in formula_terms(formula) for variable in term}
            contrasts = {k: v for k, v in contrasts.items() if {k, quote(k)} & kept} or None
        return self.replace(formula=formula.text, contrasts=contrasts)


@record
class RegressionFit(CoefficientTable, Fit):
    """A fitted regression. Methods that need the training rows take `data=` for a saved model.

    `deviance` is minus twice the log-likelihood, up to a constant and at unit `dispersion`.

    Examples
    --------
    >>> isinstance(ef.lm("y ~ x", {"y": [1, 3, 2], "x": [1, 2, 3]}), RegressionFit)
    True
    """

    new_levels = "error"
    _internal = """
        coefficient_terms delta_method linearised maximum_log_likelihood mean_name means_df
        model_kind n_parameters ratio_label term_tests test_df
    """

    spec: RegressionSpec
    deviance: float
    df_residual: int
    maximum_log_likelihood: float

    @property
    def link(self) -> str:
        """The scale of the coefficients. Only those on one scale can be averaged."""
        return "identity"

    @property
    def model_kind(self) -> str:
        """The model without its terms. Only models of one kind are nested in each other."""
        return self.spec.name

    @property
    def dispersion(self) -> float:
        """The error variance of a row of unit weight; 1 where the model fixes it."""
        return 1.0

    @property
    def n_parameters(self) -> int:
        """What AIC counts: the coefficients, and any other parameter of the likelihood."""
        return self.rank

    @property
    def coefficient_terms(self) -> Positions:
        """(p,): the position of each coefficient's term; -1 for an intercept or a threshold."""
        return self.design.assign

    @property
    def mean_name(self) -> str:
        """What `emmeans` calls a mean on the response's scale."""
        return "response"

    @property
    def means_df(self) -> float:
        """The degrees of freedom that `emmeans` takes."""
        return self.test_df

    def log_likelihood(self) -> float:
        """The maximised log-likelihood.

        Returns
        -------
        float
            NaN for a quasi family, which has none.

        Examples
        --------
        >>> round(ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}).log_likelihood(), 2)
        -5.77
        """
        return self.maximum_log_likelihood

    def aic(self, k: float = 2) -> float:
        """Akaike's information criterion.

        Parameters
        ----------
        k : float, default 2
            The penalty for each parameter.

        Returns
        -------
        float

        Examples
        --------
        >>> round(ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}).aic(), 2)
        17.55
        """
        return k * self.n_parameters - 2 * self.maximum_log_likelihood

    def bic(self) -> float:
        """Schwarz's criterion: `aic` with a penalty of log(`nobs`).

        Returns
        -------
        float

        Examples
        --------
        >>> round(ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}).bic(), 2)
        15.71
        """
        return self.aic(math.log(self.nobs))

    def footer(self) -> dict[str, Statistic]:
        return {
            "nobs": Statistic("Observations", self.nobs),
            **self._goodness_of_fit(),
            "log_lik": Statistic("Log-likelihood", self.maximum_log_likelihood),
            "aic": Statistic("AIC", self.aic()),
            "bic": Statistic("BIC", self.bic(), usual=False),
            "deviance": Statistic("Deviance", self.deviance, usual=False),
            "df_residual": Statistic("Residual df", self.df_residual, usual=False),
        }

    def linearised(
        self, frame: Frame, scale: Literal["link", "response"] = "response"
    ) -> Linearised:
        """Predictions for usable rows, with their gradients in the coefficients.

        Marginal effects, adjusted means and confidence bands ask nothing else of a model. The
        shapes are (n,) and (n, p), where two classes give the second one's probability. A model
        that has a value for each class, or other coefficients than the model matrix's columns,
        overrides this, and may give (n, classes) and (n, classes, p).
        """
        x = frame.matrix()
        eta = x @ np.nan_to_num(self._estimates)
        if frame.offset is not None:
            eta += frame.offset
        if scale == "link" or self.link == "identity":
            return Linearised(eta, x)
        link = Family("quasi", self.link)
        x *= link.slope(eta)[:, None]
        return Linearised(link.mean(eta), x)

    def delta_method(self, vcov: Vcov = None, data: Table | None = None) -> DeltaMethod:
        """What gives standard errors to the gradients of `linearised`, and to sums of them."""
        return DeltaMethod(self._estimated, self._chosen_covariance(vcov, data))

    def term_tests(self) -> TermTests:
        """How `anova`, `drop1` and `step` test this model's terms."""
        return TermTests(self)

    def _goodness_of_fit(self) -> dict[str, Statistic]:
        """The model's own statistics, for `glance` and `footer`, such as R squared."""
        return {}

    def _statistics(self) -> dict[str, Any]:
        return {key: row.value for key, row in self.footer().items() if key != "nobs"}

    def _dropped_lines(self) -> list[str]:
        count = self.sample.n_dropped
        rows = "observation" if count == 1 else "observations"
        return [f"  ({count} {rows} deleted due to missingness)"] if count else []


@dataclass(frozen=True)
class TermTests:
    """Likelihood-ratio tests, in R's analysis of deviance. Subclasses give other tests and layouts.

    `test` is one of `offered`, or None for the model's usual one.
    """

    offered: ClassVar[tuple[str, ...]] = ("Chisq",)
    # Whether type III tests have a row for the intercept.
    tests_intercept: ClassVar[bool] = False
    # The usual form of a Wald test, and whether it is also a comparison of sums of squares.
    wald_test: ClassVar[Literal["F", "Chisq"]] = "Chisq"
    has_sums_of_squares: ClassVar[bool] = False
    title: ClassVar[str] = "Analysis of Deviance Table"
    comparison_columns: ClassVar[tuple[str, ...]] = ("Resid. Df", "Resid. Dev", "Df", "Deviance")

    fit: RegressionFit

    def sequential(self, test: str | None, data: Table | None) -> AnovaTable:
        """Each term after those before it."""
        fit, design = self.fit, self.fit.design
        refit = fit.spec.submodels(fit.rows(data))
        steps = [self._null_model(refit)]
        steps += [refit(design.assign <= last) for last in range(len(design.terms) - 1)]
        steps += [Submodel(fit.deviance, fit.rank)] if design.terms else []
        deviances, ranks = np.array(steps).T
        df = np.diff(ranks, prepend=np.nan)
        reductions = np.maximum(-np.diff(deviances, prepend=np.nan), 0)
        residual_df = fit.df_residual + fit.rank - ranks
        return anova_table(
            f"{self.title}\n\nModel: {self._model_name()}, link: {fit.link}\n\n"
            f"Response: {fit.response.label}\n\nTerms added sequentially (first to last)\n\n",
            ["NULL", *(term.label for term in design.terms)],
            {"Df": df, "Deviance": reductions, "Resid. Df": residual_df, "Resid. Dev": deviances}
            | self._test_columns(reductions, df, test),
        )

    def marginal(self, terms: Reductions, test: str | None, data: Table | None) -> AnovaTable:
        """Tests of type II or III."""
        about, labels, reductions, df = terms
        scaled = reductions / self.fit.dispersion
        columns = {"LR Chisq": scaled, "Df": df, "Pr(>Chisq)": chi_squared_tail(scaled, df)}
        return anova_table(f"{self.title} {about}", labels, columns)

    def comparison(self, fits: Sequence[RegressionFit], test: str | None) -> AnovaTable:
        """Each fit against the one before it. Ours is the largest of them."""
        residual_df = np.array([fit.df_residual for fit in fits], dtype=float)
        deviances = np.array([fit.deviance for fit in fits])
        df, reductions = -np.diff([residual_df, deviances], prepend=np.nan)
        columns = (residual_df, deviances, df + 0.0, reductions)
        models = [f"Model {i}: {fit.design.formula}" for i, fit in enumerate(fits, start=1)]
        return anova_table(
            "\n".join([f"{self.title}\n", *models]),
            range(1, len(fits) + 1),
            dict(zip(self.comparison_columns, columns, strict=True))
            | self._test_columns(reductions, df, test),
        )

    def criterion(self, k: float) -> float:
        """R's `extractAIC`, which `step` lowers."""
        return self.fit.aic() + (k - 2) * self.fit.rank

    def changes(self, results: list[Submodel], k: float, test: str | None) -> dict[str, Floats]:
        """The columns of `drop1`: a row for the fit, and one for each model a term away from it."""
        fit = self.fit
        deviances, ranks = np.array([(fit.deviance, fit.rank), *results]).T
        df = np.abs(ranks - fit.rank)
        df[0] = np.nan
        # A term that adds no rank changes nothing but rounding error.
        deviances, tested = np.where(df == 0, fit.deviance, deviances), np.where(df > 0, df, np.nan)
        with np.errstate(all="ignore"):
            misfits = self._misfit(deviances)
            columns = {"Df": df} | self._fit_columns(deviances, misfits + k * ranks, k)
            if test == "F":
                rises = np.maximum(deviances - fit.deviance, 0)
                f = rises / tested * fit.df_residual / fit.deviance
                columns |= {"F value": f, "Pr(>F)": f_tail(f, tested, fit.df_residual)}
            elif test == "Chisq":
                rises = np.where(np.isnan(df), np.nan, np.maximum(misfits - misfits[0], 0))
                columns |= self._ratio_column(rises) | {"Pr(>Chi)": chi_squared_tail(rises, tested)}
        return columns

    def _model_name(self) -> str:
        return self.fit.spec.name

    def _null_model(self, refit: Refit) -> Submodel:
        return refit(self.fit.design.assign < 0)

    def _misfit(self, deviances: Floats) -> Floats:
        """Minus twice the log-likelihood at these deviances, up to a constant."""
        return deviances / self.fit.dispersion

    def _fit_columns(self, deviances: Floats, scores: Floats, k: float) -> dict[str, Floats]:
        """`scores` are the AICs, up to a constant."""
        aic = scores - scores[0] + self.criterion(k)
        return {"Deviance": deviances} | ({} if math.isnan(self.criterion(k)) else {"AIC": aic})

    def _ratio_column(self, rises: Floats) -> dict[str, Floats]:
        return {"LRT" if self.fit.test_df == math.inf else "scaled dev.": rises}

    def _test_columns(self, reductions: Floats, df: Floats, test: str | None) -> dict[str, Floats]:
        fit = self.fit
        with np.errstate(all="ignore"):
            # Models in falling order of size give negative differences in both.
            testable = (df != 0) & (reductions * df >= 0)
            reductions, df = np.where(testable, np.abs(reductions), np.nan), np.abs(df)
            if test == "F" or (test is None and fit.test_df < math.inf):
                f = reductions / df / fit.dispersion
                return {"F": f, "Pr(>F)": f_tail(f, df, fit.test_df)}
            return {"Pr(>Chi)": chi_squared_tail(reductions / fit.dispersion, df)}


def regression_of(function: str, fit: object, instead: str = "compare") -> RegressionFit:
    if not isinstance(fit, RegressionFit):
        given = f"a {fit.spec.name} model" if isinstance(fit, Fit) else type(fit).__name__
        raise EnsembleFormulaError(
            f"{function} takes fits from lm or glm, not {given}. For other models, see {instead}."
        )
    return fit
