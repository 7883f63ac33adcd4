"""Linear regression, as R's `lm`."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats, Mask
from ...core.coefficients import Statistic, Vcov, is_classical
from ...core.distributions import f_tail
from ...core.records import record
from ...core.regression import Refit, RegressionSpec, Submodel
from ...core.training import Training
from ...engines.linear.families import normal_log_likelihood
from ...engines.linear.irls import Problem
from ...engines.linear.least_squares import least_squares, reduce_rows
from ...errors import EnsembleFormulaError, warn
from ...formula import Frame
from ...render import number_format as formats
from ...render.printed_tables import named_cells_block, vector_block
from ...render.summary import Summary, Table
from ...runtime import blas
from .linear_fit import LinearFit, RowTerms
from .response_checks import with_binary_response
from .term_tests import LmTests

_FEW_RESIDUAL_DF = 5  # with no more than these, R lists every residual
_ROUNDING_NOISE = 1e-30  # the squared relative error of double precision, with some room


def lm(formula: str, data: Any, **options: Any) -> LmFit:
    """Fit a linear model by least squares.

    The options are `weights`, `subset`, `na_action`, `contrasts` and `functions`; see `Lm`.
    A column that earlier ones determine is aliased: its coefficient is NaN.

    >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 5], "x": [1, 2, 3, 4]})
    >>> fit.coef().round(2).tolist()[1], round(fit.r_squared, 4)
    (1.1, 0.6914)
    """
    return Lm(formula, **options).fit(data)


@record
class Lm(RegressionSpec):
    """A linear model to fit later.

    `weights` are inverse variances, and a row of zero weight does not count. `contrasts` maps a
    factor to "contr.treatment", "contr.sum", "contr.helmert" or "contr.poly".

    >>> spec = ef.Lm("y ~ x", weights="w")
    >>> spec.fit({"y": [1, 3, 2, 9], "x": [1, 2, 3, 4], "w": [1, 2, 1, 0]}).nobs
    3
    """

    name = "lm"

    def prepare(self, data: Any, exclude: Collection[str] = (), **options: Any) -> Training:
        return with_binary_response(super().prepare(data, exclude, **options), as_classes=False)

    def fit(self, data: Any) -> LmFit:
        return self.fit_training(self.prepare(data))

    def fit_training(self, training: Training) -> LmFit:
        x, y, weights = training.frame.matrix(), _target(training), training.weights
        with blas.threads_for(x.shape):
            solution = least_squares(x, y, weights)
            residuals = y - solution.predict(x)
        if weights is not None:
            residuals *= np.sqrt(weights)
        n_rows = len(y) if weights is None else int(np.count_nonzero(weights))
        deviance = solution.residual_sum if n_rows > solution.rank else 0.0
        return LmFit(
            spec=self,
            sample=training.sample(),
            training=training,
            solution=solution,
            deviance=deviance,
            df_residual=n_rows - solution.rank,
            maximum_log_likelihood=normal_log_likelihood(deviance, training.weights_or_ones),
            residual_quartiles=_quartiles(residuals),
            unequal_weights=weights is not None and bool(np.ptp(weights) > 0),
        )

    def submodels(self, training: Training) -> Refit:
        x = training.frame.matrix()
        with blas.threads_for(x.shape):
            reduced = reduce_rows(x, _target(training), training.weights)

        def refit(columns: Mask) -> Submodel:
            solution = least_squares(reduced[:, :-1][:, columns], reduced[:, -1])
            return Submodel(solution.residual_sum, solution.rank)

        return refit


@record
class LmFit(LinearFit):
    """A fitted linear model.

    `predict` also takes `se_fit=True` and, for a prediction interval, the new rows' `weights`.
    """

    spec: Lm
    residual_quartiles: Floats
    unequal_weights: bool

    @property
    def dispersion(self) -> float:
        return self.deviance / self.df_residual if self.df_residual else math.nan

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    @property
    def r_squared(self) -> float:
        """The share of variance explained: about the mean, or about 0 without an intercept."""
        if not self._df_model:
            return 0.0
        total = self._explained + self.deviance
        return self._explained / total if total else math.nan

    @property
    def adj_r_squared(self) -> float:
        """R squared, less what as many columns of noise would reach."""
        if not self.df_residual:
            return math.nan
        return 1 - (1 - self.r_squared) * (self.df_residual + self._df_model) / self.df_residual

    def estimate(self, frame: Frame) -> Floats:
        return self._linear_predictor(frame)

    def _summary_blocks(self, digits: int, scipen: int, vcov: Vcov, data: Any) -> list[str | Table]:
        effects = self.solution.effects
        if self.dispersion < _ROUNDING_NOISE * (effects @ effects) / self.nobs:
            warn("The fit is essentially perfect, so its tests reflect only rounding error.")
        sigma = formats.format_number(
            formats.significant(self.sigma, digits), scipen=scipen
        ).replace("NA", "NaN")
        lines = [
            f"\nResidual standard error: {sigma} on {self.df_residual} degrees of freedom",
            *self._dropped_lines(),
            *self._overall_lines(digits, scipen, vcov, data),
        ]
        title = "Weighted Residuals:" if self.unequal_weights else "Residuals:"
        tests = self._test_blocks(digits, scipen, vcov, data)
        return [title, self._residual_block(digits, scipen), "", *tests, "\n".join([*lines, ""])]

    def to_statsmodels(self, data: Any = None) -> Any:
        from .to_statsmodels import statsmodels_results

        training = self.rows(data)
        x, y, weights = training.frame.matrix(), _target(training), training.weights_or_ones
        return statsmodels_results(self, training, Problem(x, y, weights, 0 * y, self.family))

    def term_tests(self) -> LmTests:
        return LmTests(self)

    @property
    def _df_model(self) -> int:
        return self.rank - self.design.intercept

    @property
    def _explained(self) -> float:
        effects = self.solution.effects[self.rank - self._df_model :]
        return float(effects @ effects)

    def _overall_test(self, vcov: Vcov = None, data: Any = None) -> tuple[float, float]:
        """The F statistic for all coefficients but the intercept, and its p-value."""
        count = self._df_model
        if not (count and self.df_residual):
            return math.nan, math.nan
        with np.errstate(all="ignore"):
            if is_classical(vcov):
                statistic = float(np.divide(self._explained / count, self.dispersion))
            else:
                slopes = self.solution.coefficients[self.solution.kept][-count:]
                covariance = self._chosen_covariance(vcov, data)[-count:, -count:]
                statistic = _wald(slopes, covariance) / count
        return statistic, float(f_tail(statistic, count, self.df_residual))

    def _overall_lines(self, digits: int, scipen: int, vcov: Vcov, data: Any) -> list[str]:
        if not self._df_model:
            return []
        statistic, p_value = self._overall_test(vcov, data)
        r_squared, adjusted, f = (
            formats.format_general(each, digits)
            for each in (self.r_squared, self.adj_r_squared, statistic)
        )
        return [
            f"Multiple R-squared:  {r_squared},\tAdjusted R-squared:  {adjusted} ",
            f"F-statistic: {f} on {self._df_model} and {self.df_residual} DF,  "
            f"p-value: {formats.format_p_values([p_value], digits, scipen)[0]}",
        ]

    def _residual_block(self, digits: int, scipen: int) -> str | Table:
        if not self.df_residual:
            return f"ALL {self.rank} residuals are 0: no residual degrees of freedom!"
        if self.df_residual <= _FEW_RESIDUAL_DF and self.training is not None:
            frame = self.training.frame
            values = self._residuals(self.training, "pearson")
            return vector_block(pd.Series(values, frame.table.index[frame.rows]), digits, scipen)
        cells = formats.format_numbers(
            formats.zap_small(self.residual_quartiles, digits + 1), digits, scipen
        )
        return named_cells_block(["Min", "1Q", "Median", "3Q", "Max"], cells)

    def _printed(self) -> Summary:
        return Summary(f"\nCall:\n{self.spec.call()}\n", *self._estimate_blocks(), "")

    def _goodness_of_fit(self) -> dict[str, Statistic]:
        return {
            "r_squared": Statistic("R²", self.r_squared),
            "adj_r_squared": Statistic("Adjusted R²", self.adj_r_squared),
            "sigma": Statistic("Residual std. error", self.sigma),
            "statistic": Statistic("F", self._overall_test()[0], usual=False),
        }

    def _statistics(self) -> dict[str, Any]:
        statistic, p_value = self._overall_test()
        return {
            "r_squared": self.r_squared,
            "adj_r_squared": self.adj_r_squared,
            "sigma": self.sigma,
            "statistic": statistic,
            "p_value": p_value,
            "df": self._df_model or math.nan,
            **super()._statistics(),
        }

    def _residuals(self, training: Training, kind: str | None = None) -> Floats:
        residuals = training.response - self._linear_predictor(training.frame)
        scaled = kind in ("pearson", "deviance")
        return residuals * np.sqrt(training.weights_or_ones) if scaled else residuals

    def _row_terms(self, training: Training) -> RowTerms:
        weights, residuals = training.weights_or_ones, self._residuals(training, "pearson")
        return training.frame.matrix(), weights, np.sqrt(weights) * residuals, residuals, residuals

    def _added_columns(self, frame: Frame) -> pd.DataFrame:
        added = super()._added_columns(frame)
        has_response = all(name in frame.table for name in self.design.response_columns)
        if has_response and not self.is_training(frame):
            added[".resid"] = self.observed(frame.table)[frame.rows] - added[".fitted"]
        return added

    def _prediction_options(self) -> tuple[str, ...]:
        return ("se_fit", "weights")

    def _interval_kinds(self) -> tuple[str, ...]:
        return ("confidence", "prediction")


def _target(training: Training) -> Floats:
    """The response less the offset."""
    frame, y = training.frame, training.response
    response = frame.design.response
    assert response is not None
    if response.levels is not None:
        raise EnsembleFormulaError(
            f"lm needs a numeric response, and {response.label} holds classes. For two classes, "
            'use glm with family="binomial"; for more, ranger or lightgbm.'
        )
    if y.ndim > 1:
        raise EnsembleFormulaError(
            f"lm takes one response, and {response.label} has {y.shape[1]} columns. Fit each in "
            'turn or, for counts of successes and failures, use glm with family="binomial".'
        )
    return y if frame.offset is None else y - frame.offset


def _quartiles(values: Floats) -> Floats:
    # One vectorised sort is quicker than np.quantile's five selections, on few rows and on many.
    ordered = np.sort(values)
    positions = np.array([0, 0.25, 0.5, 0.75, 1]) * (len(ordered) - 1)
    below, above = ordered[positions.astype(int)], ordered[np.ceil(positions).astype(int)]
    return below + (positions % 1) * (above - below)


def _wald(estimates: Floats, covariance: Floats) -> float:
    """The Wald statistic; NaN where the covariance is singular, as it is with few clusters."""
    errors = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(errors, errors)
    if not np.isfinite(correlation).all():
        return math.nan
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < 1e-13 * values[-1]:
        return math.nan
    return float(((estimates / errors) @ vectors) ** 2 @ (1 / values))
