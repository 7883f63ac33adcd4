"""Generalised linear models, as R's `glm`."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats, Mask
from ...checks import check_count, check_share
from ...core.declaring.records import record
from ...core.fit import Statistic
from ...core.fitting import fitting
from ...core.inference.coefficients import Vcov
from ...core.inference.regression import Refit, Submodel
from ...core.response import Classes, Columns, Numbers, Response
from ...core.spec import Host
from ...core.training import Table, Training
from ...engines.linear.families import FAMILY_LINKS, Family
from ...engines.linear.irls import Outcome, Problem, fit_glm, fit_glm_from, null_deviance
from ...engines.linear.likelihood_profile import Optimum, profile_interval
from ...errors import EnsembleFormulaError, warn
from ...formula import Formula
from ...render.number_format import format_number, format_numbers, significant
from ...render.summary import Summary
from ...runtime import blas
from .family import read_family
from .glm_notes import fitting_notes, warn_if_linear_probability
from .linear_fit import LinearFit, RowTerms
from .linear_spec import LinearSpec, response_and_weights, too_many_columns
from .term_tests import GlmTests

_RATIO_LABELS = {"binomial": "Risk ratio", "poisson": "Rate ratio"}  # under the log link


@record
class Glm(LinearSpec):
    """A generalised linear model to fit later.

    Parameters
    ----------
    family
        "gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian", "quasibinomial",
        "quasipoisson" or "quasi". It may be written as in R: "binomial(link = 'probit')".
    link
        Such as "logit", "probit" or "log"; by default, the family's own.
    variance
        For "quasi": "constant", "mu(1-mu)", "mu", "mu^2" or "mu^3".
    start : array of shape (coefficients,)
        The coefficients to start from.
    epsilon
        The relative change in deviance at which the iterations stop.
    maxit
        The most iterations.

    Examples
    --------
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
        # As in R, another family brings its own link.
        defaults = {"link": None, "variance": None} if "family" in changes else {}
        return super().replace(**(defaults | changes))

    def with_formula(self, formula: Formula) -> Glm:
        return super().with_formula(formula).replace(start=None)

    @property
    def responses(self) -> Collection[type[Response]]:
        binomial = self._family.distribution == "binomial"
        return (Numbers, Classes, Columns) if binomial else (Numbers,)

    def as_member(self, host: Host) -> Glm:
        """One that names no family is logistic for classes."""
        logistic = isinstance(host.kind, Classes) and (self.family, self.link) == ("gaussian", None)
        member = super().as_member(host)
        return member.replace(family="binomial") if logistic else member

    def fit(self, data: Table) -> GlmFit:
        fit = self.fit_training(self.prepare(data))
        for note in fit.notes:
            warn(note)
        return fit

    def fit_training(self, training: Training) -> GlmFit:
        self.check_takes(training)
        problem = self.problem(training).counted_rows()
        with blas.threads_for(problem.x.shape):
            return self._fitted(training, problem, self._solve(problem))

    def _fitted(self, training: Training, problem: Problem, outcome: Outcome) -> GlmFit:
        family, y, weights, mu = problem.family, problem.y, problem.weights, outcome.mu
        likelihood = family.log_likelihood(y, mu, weights, problem.trials, outcome.deviance)
        working = (y - mu) / family.slope(outcome.eta)
        return GlmFit(
            spec=self,
            sample=training.sample(),
            training=training,
            solution=outcome.solution,
            deviance=outcome.deviance,
            df_residual=len(y) - outcome.solution.rank,
            maximum_log_likelihood=likelihood,
            null_deviance=null_deviance(problem, intercept=training.frame.design.intercept),
            pearson_sum=float(outcome.working_weights @ working**2),
            weighted_at=outcome.weighted_at,
            iterations=outcome.iterations if problem.x.shape[1] else 0,
            converged=outcome.converged,
            notes=fitting_notes(training, problem, outcome),
        )

    def problem(self, training: Training) -> Problem:
        """These rows as the arrays that the iterations work on."""
        frame, family = training.frame, self._family
        y, weights = response_and_weights(training, family)
        offset = np.zeros(len(y)) if frame.offset is None else frame.offset
        trials = training.response.sum(axis=1) if isinstance(training.kind, Columns) else None
        return Problem(frame.matrix(), y, weights, offset, family, self.epsilon, self.maxit, trials)

    def submodels(self, training: Training) -> Refit:
        problem = self.problem(training).counted_rows()

        def refit(columns: Mask) -> Submodel:
            outcome = fit_glm(problem.with_columns(columns))
            return Submodel(outcome.deviance, outcome.solution.rank)

        return refit

    @cached_property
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

    def _refusal(self, what: str, training: Training) -> str:
        if isinstance(kind := training.kind, Columns):
            return too_many_columns(kind)
        return (
            f"{kind.label} holds {kind.name}, and the {self.family} family needs numbers. For two "
            'classes, pass family="binomial".'
        )


class _Unnamed(str):
    """The default family, as opposed to the same one asked for."""


_GAUSSIAN = _Unnamed(Glm.family)


@fitting(Glm)
def glm(formula: str, data: Table, family: str = _GAUSSIAN, **options: Any) -> GlmFit:
    """Fit a generalised linear model.

    Separated data and a fit that does not converge give a warning, and a note in the summary.

    Returns
    -------
    GlmFit

    Examples
    --------
    >>> table = {"died": [0, 0, 1, 0, 1, 1], "dose": [1, 2, 3, 4, 5, 6]}
    >>> fit = ef.glm("died ~ dose", table, family="binomial")
    >>> fit.predict({"dose": [5]}, type="response").round(3).tolist()
    [0.861]
    """
    fit = Glm(formula, family=Glm.family if family is _GAUSSIAN else family, **options).fit(data)
    if family is _GAUSSIAN:
        warn_if_linear_probability(fit.rows(), fit.estimate)
    return fit


@record
class GlmFit(LinearFit):
    """A fitted generalised linear model.

    As in R, `predict` gives the linear predictor unless `type="response"`; a model of two classes
    also has "class" and "prob". It takes `se_fit=True`, `interval="confidence"` and `vcov=`.

    Examples
    --------
    >>> ef.glm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}, "poisson").converged
    True
    """

    generalised = True
    _internal = "pearson_sum weighted_at"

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
        return self.spec._family

    @property
    def model_kind(self) -> str:
        return f"glm ({self.family.name}, {self.link})"

    @property
    def ratio_label(self) -> str | None:
        if self.link == "log":
            return _RATIO_LABELS.get(self.family.distribution, "Ratio of means")
        return "Odds ratio" if self.link == "logit" else None

    @property
    def mean_name(self) -> str:
        names = {"binomial": "prob", "poisson": "rate"}
        return names.get(self.family.name.removeprefix("quasi"), super().mean_name)

    @property
    def means_df(self) -> float:
        # R's emmeans gives the other families z tests, even where their summary has t tests.
        return self.test_df if self.family.name in ("gaussian", "Gamma") else math.inf

    @property
    def df_null(self) -> int:
        return self.nobs - self.design.intercept

    @property
    def dispersion(self) -> float:
        if not self.estimates_dispersion:
            return 1.0
        return self.pearson_sum / self.df_residual if self.df_residual else math.nan

    def _closing(self, digits: int, scipen: int, robust: Floats | None) -> list[str]:
        dispersion = format_number(self.dispersion, scipen=scipen)
        deviances = format_numbers([self.null_deviance, self.deviance], max(5, digits + 1), scipen)
        deviances = [text.replace(" NA", "NaN") for text in deviances]
        dfs = format_numbers([self.df_null, self.df_residual], scipen=99)
        return [
            f"\n(Dispersion parameter for {self.family.name} family taken to be {dispersion})\n",
            f"    Null deviance: {deviances[0]}  on {dfs[0]}  degrees of freedom",
            f"Residual deviance: {deviances[1]}  on {dfs[1]}  degrees of freedom",
            *self._dropped_lines(),
            f"AIC: {format_number(self.aic(), max(4, digits + 1), scipen)}\n",
            f"Number of Fisher Scoring iterations: {self.iterations}\n",
            *(f"Note: {note}\n" for note in self.notes),
        ]

    def to_statsmodels(self, data: Table | None = None) -> Any:
        from .to_statsmodels import statsmodels_results

        training, history = self.rows(data), (self.iterations, self.converged)
        return statsmodels_results(self, training, self.spec.problem(training), history)

    def term_tests(self) -> GlmTests:
        return GlmTests(self, self.null_deviance)

    def _printed(self) -> Summary:
        values = (self.null_deviance, self.deviance, self.aic())
        null, residual, aic = (format_number(significant(each, 4)) for each in values)
        lines = [
            f"\nDegrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df_residual} Residual",
            *self._dropped_lines(),
            f"Null Deviance:\t    {null} ",
            f"Residual Deviance: {residual} \tAIC: {aic}",
        ]
        return Summary(f"\nCall:  {self.spec.call()}\n", *self._estimate_blocks(), "\n".join(lines))

    def _goodness_of_fit(self) -> dict[str, Statistic]:
        null = {"null_deviance": self.null_deviance, "df_null": self.df_null}
        return {key: Statistic(key, value, usual=False) for key, value in null.items()}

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

    def _limits(self, positions: list[int], level: float, vcov: Vcov, data: Table | None) -> Floats:
        if vcov is not None or not self.dispersion > 0:
            return super()._limits(positions, level, vcov, data)
        kept, errors = self.solution.kept, self._tests(self._covariance())[:, 1]
        problem = self.spec.problem(self.rows(data)).counted_rows().with_columns(kept)
        optimum = Optimum(self._estimates[kept], errors[kept], self.deviance, self.dispersion)
        limits = np.full((len(positions), 2), np.nan)
        for row, column in enumerate(positions):
            if kept[column]:
                limits[row] = profile_interval(problem, optimum, int(kept[:column].sum()), level)
        return limits

    def _prediction_types(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(("link", "response", *self.kind.prediction_types)))


def _check_start(start: Any) -> tuple[float, ...]:
    values = np.atleast_1d(start)
    if values.ndim > 1 or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise EnsembleFormulaError(f"start must be one number per coefficient, not {start!r}.")
    return tuple(values.astype(float).tolist())
