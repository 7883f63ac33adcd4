"""Generalised linear models, as R's `glm`."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats, Mask
from ...checks import check_count, check_share
from ...core.coefficients import Vcov
from ...core.records import record
from ...core.regression import Refit, RegressionSpec, Submodel
from ...core.training import Training
from ...engines.linear.families import FAMILY_LINKS, Family
from ...engines.linear.irls import Outcome, Problem, fit_glm, fit_glm_from, null_deviance
from ...engines.linear.likelihood_profile import Optimum, profile_interval
from ...errors import EnsembleFormulaError, warn
from ...formula import Formula, Frame
from ...render.number_format import format_number, format_numbers, significant
from ...render.summary import Summary, Table
from ...runtime import blas
from .family import read_family
from .glm_notes import fitting_notes
from .linear_fit import LinearFit, RowTerms
from .response_checks import response_and_weights, with_binary_response
from .term_tests import GlmTests

_RATIO_LABELS = {"binomial": "Risk ratio", "poisson": "Rate ratio"}  # under the log link


def glm(formula: str, data: Any, family: str = "gaussian", **options: Any) -> GlmFit:
    """Fit a generalised linear model. See `Glm` for the families and the options.

    Separated data and a fit that does not converge give a warning, and a note in the summary.

    >>> table = {"died": [0, 0, 1, 0, 1, 1], "dose": [1, 2, 3, 4, 5, 6]}
    >>> fit = ef.glm("died ~ dose", table, family="binomial")
    >>> fit.predict({"dose": [5]}, type="response").round(3).tolist()
    [0.861]
    """
    return Glm(formula, family=family, **options).fit(data)


@record
class Glm(RegressionSpec):
    """A generalised linear model to fit later.

    `family` is "gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian", "quasibinomial",
    "quasipoisson", or "quasi" with a `variance` such as "mu^2". The link is the family's default,
    or `link`, or is written as in R: "binomial(link = 'probit')". `start` holds starting
    coefficients; `epsilon` and `maxit` are R's convergence controls. Other options are `Lm`'s.

    >>> ef.Glm("y ~ x", family="binomial(link = 'probit')")
    Glm('y ~ x', family='binomial', link='probit')
    """

    name = "glm"

    family: str = "gaussian"
    link: str | None = None
    variance: str | None = None
    start: Sequence[float] | None = None
    epsilon: float = 1e-8
    maxit: int = 25

    def __post_init__(self) -> None:
        super().__post_init__()
        family = read_family(self.family, self.link, self.variance)
        self._settle(
            family=family.name,
            link=None if family.link == FAMILY_LINKS[family.name][0] else family.link,
            variance=None if family.quasi_variance == "constant" else family.quasi_variance,
            start=None if self.start is None else _check_start(self.start),
            epsilon=check_share("epsilon", self.epsilon),
            maxit=check_count("maxit", self.maxit),
        )

    def replace(self, **changes: Any) -> Glm:
        """A copy with some options changed. As in R, another family brings its own link."""
        defaults = {"link": None, "variance": None} if "family" in changes else {}
        return super().replace(**(defaults | changes))

    def with_formula(self, formula: Formula) -> Glm:
        return super().with_formula(formula).replace(start=None)

    def prepare(self, data: Any, exclude: Collection[str] = (), **options: Any) -> Training:
        training = super().prepare(data, exclude, **options)
        return with_binary_response(training, as_classes=self._family().distribution == "binomial")

    def fit(self, data: Any) -> GlmFit:
        """Fit the model to a table, with a warning for each thing that went wrong."""
        fit = self.fit_training(self.prepare(data))
        for note in fit.notes:
            warn(note)
        return fit

    def fit_training(self, training: Training) -> GlmFit:
        problem = self.problem(training).counted_rows()
        with blas.threads_for(problem.x.shape):
            return self._fitted(training, problem, self._solve(problem))

    def _fitted(self, training: Training, problem: Problem, outcome: Outcome) -> GlmFit:
        family, y, weights, mu = problem.family, problem.y, problem.weights, outcome.mu
        df_residual = len(y) - outcome.solution.rank
        working = (y - mu) / family.slope(outcome.eta)
        return GlmFit(
            spec=self,
            sample=training.sample(),
            training=training,
            solution=outcome.solution,
            deviance=outcome.deviance,
            df_residual=df_residual,
            maximum_log_likelihood=family.log_likelihood(
                y, mu, weights, problem.trials, outcome.deviance
            ),
            null_deviance=null_deviance(problem, intercept=training.frame.design.intercept),
            pearson_sum=float(outcome.working_weights @ working**2),
            weighted_at=outcome.weighted_at,
            iterations=outcome.iterations if problem.x.shape[1] else 0,
            converged=outcome.converged,
            notes=fitting_notes(training, problem, outcome),
        )

    def problem(self, training: Training) -> Problem:
        """These rows as the arrays that the iterations work on."""
        frame, family = training.frame, self._family()
        y, weights = response_and_weights(training, family)
        offset = np.zeros(len(y)) if frame.offset is None else frame.offset
        trials = training.response.sum(axis=1) if training.response.ndim > 1 else None
        return Problem(frame.matrix(), y, weights, offset, family, self.epsilon, self.maxit, trials)

    def submodels(self, training: Training) -> Refit:
        problem = self.problem(training).counted_rows()

        def refit(columns: Mask) -> Submodel:
            outcome = fit_glm(problem.with_columns(columns))
            return Submodel(outcome.deviance, outcome.solution.rank)

        return refit

    def _family(self) -> Family:
        return read_family(self.family, self.link, self.variance)

    def _solve(self, problem: Problem) -> Outcome:
        if self.start is None:
            return fit_glm(problem)
        if len(self.start) != problem.x.shape[1]:
            raise EnsembleFormulaError(
                f"start has {len(self.start)} values, but the model has {problem.x.shape[1]} "
                "coefficients. Give one for each column of model_matrix(formula, data)."
            )
        return fit_glm_from(problem, np.array(self.start))


@record
class GlmFit(LinearFit):
    """A fitted generalised linear model.

    As in R, `predict` gives the linear predictor unless `type="response"`; a model of two classes
    also has "class" and "prob". It takes `se_fit=True` and `interval="confidence"`.
    """

    generalised = True

    spec: Glm
    null_deviance: float
    pearson_sum: float
    # The coefficients that the last iteration took its weights from; None if it was the first.
    weighted_at: Floats | None
    iterations: int
    converged: bool
    notes: tuple[str, ...]

    @cached_property
    def family(self) -> Family:
        return self.spec._family()

    @property
    def model_kind(self) -> str:
        return f"glm ({self.family.name}, {self.link})"

    @property
    def ratio_label(self) -> str | None:
        if self.link == "log":
            return _RATIO_LABELS.get(self.family.distribution, "Ratio of means")
        return "Odds ratio" if self.link == "logit" else None

    @property
    def df_null(self) -> int:
        return self.nobs - self.design.intercept

    @property
    def dispersion(self) -> float:
        if not self.estimates_dispersion:
            return 1.0
        return self.pearson_sum / self.df_residual if self.df_residual else math.nan

    def estimate(self, frame: Frame) -> Floats:
        return self._estimates_at(self._linear_predictor(frame))

    def _summary_blocks(self, digits: int, scipen: int, vcov: Vcov, data: Any) -> list[str | Table]:
        dispersion = format_number(self.dispersion, scipen=scipen)
        deviances = format_numbers([self.null_deviance, self.deviance], max(5, digits + 1), scipen)
        deviances = [text.replace(" NA", "NaN") for text in deviances]
        dfs = format_numbers([self.df_null, self.df_residual], scipen=99)
        lines = [
            f"\n(Dispersion parameter for {self.family.name} family taken to be {dispersion})\n",
            f"    Null deviance: {deviances[0]}  on {dfs[0]}  degrees of freedom",
            f"Residual deviance: {deviances[1]}  on {dfs[1]}  degrees of freedom",
            *self._dropped_lines(),
            f"AIC: {format_number(self.aic(), max(4, digits + 1), scipen)}\n",
            f"Number of Fisher Scoring iterations: {self.iterations}\n",
            *(f"Note: {note}\n" for note in self.notes),
        ]
        return [*self._test_blocks(digits, scipen, vcov, data), "\n".join(lines)]

    def to_statsmodels(self, data: Any = None) -> Any:
        from .to_statsmodels import statsmodels_results

        training, history = self.rows(data), (self.iterations, self.converged)
        return statsmodels_results(self, training, self.spec.problem(training), history)

    def term_tests(self) -> GlmTests:
        return GlmTests(self, self.null_deviance)

    def _estimates_at(self, eta: Floats) -> Floats:
        mu = self.family.mean(eta)
        if self.classes is None:
            return mu
        mu = np.clip(mu, 0, 1)  # the log and identity links can leave the range on new rows
        return np.column_stack([1 - mu, mu])

    def _printed(self) -> Summary:
        null, residual, aic = (
            format_number(significant(each, 4))
            for each in (self.null_deviance, self.deviance, self.aic())
        )
        lines = [
            f"\nDegrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df_residual} Residual",
            *self._dropped_lines(),
            f"Null Deviance:\t    {null} ",
            f"Residual Deviance: {residual} \tAIC: {aic}",
        ]
        return Summary(f"\nCall:  {self.spec.call()}\n", *self._estimate_blocks(), "\n".join(lines))

    def _statistics(self) -> dict[str, Any]:
        null = {"null_deviance": self.null_deviance, "df_null": self.df_null}
        return null | super()._statistics()

    def _residuals(self, training: Training, kind: str | None = None) -> Floats:
        y, weights = response_and_weights(training, self.family)
        eta = self._linear_predictor(training.frame)
        mu = self.family.mean(eta)
        if kind == "response":
            return y - mu
        if kind == "working":
            return (y - mu) / self.family.slope(eta)
        if kind == "pearson":
            return self.family.pearson_residuals(y, mu, weights)
        return self.family.deviance_residuals(y, mu, weights)

    def _row_terms(self, training: Training) -> RowTerms:
        problem, family = self.spec.problem(training), self.family
        y, weights = problem.y, problem.weights
        eta = self._linear_predictor(training.frame)
        mu = self.family.mean(eta)
        with np.errstate(all="ignore"):
            working_weights = np.where(weights > 0, problem.working_weights(self.weighted_at), 0.0)
            scores = working_weights * (y - mu) / family.slope(eta)
        pearson = family.pearson_residuals(y, mu, weights)
        deviance = family.deviance_residuals(y, mu, weights)
        return problem.x, working_weights, scores, pearson, deviance

    def _limits(self, positions: list[int], level: float, vcov: Vcov, data: Any) -> Floats:
        if vcov is not None or not self.dispersion > 0:
            return super()._limits(positions, level, vcov, data)
        kept, errors = self.solution.kept, self._tests()[:, 1]
        problem = self.spec.problem(self.rows(data)).counted_rows().with_columns(kept)
        optimum = Optimum(self._estimates[kept], errors[kept], self.deviance, self.dispersion)
        limits = np.full((len(positions), 2), np.nan)
        for row, column in enumerate(positions):
            if kept[column]:
                limits[row] = profile_interval(problem, optimum, int(kept[:column].sum()), level)
        return limits

    def _prediction_types(self) -> tuple[str, ...]:
        return ("link", "response", *(("class", "prob") if self.classes else ()))

    def _prediction_options(self) -> tuple[str, ...]:
        return ("se_fit",)

    def _interval_kinds(self) -> tuple[str, ...]:
        return ("confidence",)

    def _shown(self, eta: Floats, kind: str) -> pd.Series | pd.DataFrame:
        if kind in ("link", "response"):
            return super()._shown(eta, kind)
        return self._present(self._estimates_at(eta), kind)


def _check_start(start: Any) -> tuple[float, ...]:
    values = np.atleast_1d(start)
    if values.ndim > 1 or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise EnsembleFormulaError(f"start must be one number per coefficient, not {start!r}.")
    return tuple(values.astype(float).tolist())
