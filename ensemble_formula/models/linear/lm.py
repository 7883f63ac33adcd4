"""Linear regression, as R's `lm`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats, Mask
from ...core.declaring.records import record
from ...core.fit import Statistic
from ...core.fitting import fitting
from ...core.inference.coefficients import Block
from ...core.inference.delta_method import wald_statistic
from ...core.inference.distributions import f_tail
from ...core.inference.regression import Refit, Submodel
from ...core.response import Columns, Numbers
from ...core.training import Table, Training
from ...engines.linear.families import normal_log_likelihood
from ...engines.linear.irls import Problem
from ...engines.linear.least_squares import least_squares, reduce_rows
from ...errors import warn
from ...render import number_format as formats
from ...render.printed_tables import named_cells_block, vector_block
from ...render.summary import Summary
from ...runtime import blas
from .linear_fit import LinearFit, RowTerms
from .linear_spec import LinearSpec
from .term_tests import LmTests

_FEW_RESIDUAL_DF = 5  # with no more than these, R lists every residual
_ROUNDING_NOISE = 1e-30  # the squared relative error of double precision, with some room


@record
class Lm(LinearSpec):
    """A linear model to fit later.

    Parameters
    ----------
    weights : str or array of shape (rows,)
        Inverse variances: a column name, an expression or one value per row. A row of zero weight
        does not count.

    Examples
    --------
    >>> spec = ef.Lm("y ~ x", weights="w")
    >>> spec.fit({"y": [1, 3, 2, 9], "x": [1, 2, 3, 4], "w": [1, 2, 1, 0]}).nobs
    3
    """

    name = "lm"
    responses = (Numbers,)

    def fit(self, data: Table) -> LmFit:
        return self.fit_training(self.prepare(data))

    def fit_training(self, training: Training) -> LmFit:
        self.check_takes(training)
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

    def _refusal(self, what: str, training: Training) -> str:
        kind = training.kind
        if isinstance(kind, Columns):
            return (
                f"lm takes one response, and {kind.label} has {training.response.shape[1]} "
                "columns. Fit each in turn or, for counts of successes and failures, use glm with "
                'family="binomial".'
            )
        return (
            f"lm needs a numeric response, and {kind.label} holds {kind.name}. For two classes, "
            'use glm with family="binomial"; for more, ranger or lightgbm.'
        )


@fitting(Lm)
def lm(formula: str, data: Table, **options: Any) -> LmFit:
    """Fit a linear model by least squares.

    A column that earlier ones determine is aliased: its coefficient is NaN.

    Returns
    -------
    LmFit

    Examples
    --------
    >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 5], "x": [1, 2, 3, 4]})
    >>> fit.coef().round(2).tolist()[1], round(fit.r_squared, 4)
    (1.1, 0.6914)
    """
    return Lm(formula, **options).fit(data)


@record
class LmFit(LinearFit):
    """A fitted linear model.

    `predict` also takes `se_fit=True`, `vcov=` and, for a prediction interval, the new rows'
    `weights`.

    Examples
    --------
    >>> round(ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}).sigma, 3)
    1.449
    """

    _internal = "residual_quartiles unequal_weights"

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

    def to_statsmodels(self, data: Table | None = None) -> Any:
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

    def _overall_test(self, robust: Floats | None = None) -> tuple[float, float]:
        """The F statistic for all coefficients but the intercept, and its p-value."""
        count = self._df_model
        if not (count and self.df_residual):
            return math.nan, math.nan
        with np.errstate(all="ignore"):
            if robust is None:
                statistic = float(np.divide(self._explained / count, self.dispersion))
            else:
                slopes = self.solution.coefficients[self.solution.kept][-count:]
                statistic = wald_statistic(slopes, robust[-count:, -count:]) / count
        return statistic, float(f_tail(statistic, count, self.df_residual))

    def _opening(self, digits: int, scipen: int) -> list[Block]:
        effects = self.solution.effects
        if self.dispersion < _ROUNDING_NOISE * (effects @ effects) / self.nobs:
            warn("The fit is essentially perfect, so its tests reflect only rounding error.")
        title = "Weighted Residuals:" if self.unequal_weights else "Residuals:"
        return [title, self._residual_block(digits, scipen), ""]

    def _closing(self, digits: int, scipen: int, robust: Floats | None) -> list[str]:
        sigma = formats.format_number(formats.significant(self.sigma, digits), scipen=scipen)
        spread = f"{sigma.replace('NA', 'NaN')} on {self.df_residual} degrees of freedom"
        lines = [f"\nResidual standard error: {spread}", *self._dropped_lines()]
        if self._df_model:
            statistic, p_value = self._overall_test(robust)
            values = (self.r_squared, self.adj_r_squared, statistic)
            r_squared, adjusted, f = (formats.format_general(each, digits) for each in values)
            lines += [
                f"Multiple R-squared:  {r_squared},\tAdjusted R-squared:  {adjusted} ",
                f"F-statistic: {f} on {self._df_model} and {self.df_residual} DF,  "
                f"p-value: {formats.format_p_values([p_value], digits, scipen)[0]}",
            ]
        return [*lines, ""]

    def _residual_block(self, digits: int, scipen: int) -> Block:
        if not self.df_residual:
            return f"ALL {self.rank} residuals are 0: no residual degrees of freedom!"
        if self.df_residual <= _FEW_RESIDUAL_DF and self.training is not None:
            frame = self.training.frame
            values = self._residuals(self.training, "pearson")
            return vector_block(pd.Series(values, frame.table.index[frame.rows]), digits, scipen)
        quartiles = formats.zap_small(self.residual_quartiles, digits + 1)
        cells = formats.format_numbers(quartiles, digits, scipen)
        return named_cells_block(["Min", "1Q", "Median", "3Q", "Max"], cells)

    def _printed(self) -> Summary:
        return Summary(f"\nCall:\n{self.spec.call()}\n", *self._estimate_blocks(), "")

    def _goodness_of_fit(self) -> dict[str, Statistic]:
        statistic, p_value = self._overall_test()
        return {
            "r_squared": Statistic("R²", self.r_squared),
            "adj_r_squared": Statistic("Adjusted R²", self.adj_r_squared),
            "sigma": Statistic("Residual std. error", self.sigma),
            "statistic": Statistic("F", statistic, usual=False),
            "p_value": Statistic("p_value", p_value, usual=False),
            "df": Statistic("df", self._df_model or math.nan, usual=False),
        }

    def _residuals(self, training: Training, kind: str | None = None) -> Floats:
        residuals = training.response - self._linear_predictor(training.frame)
        scaled = kind in ("pearson", "deviance")
        return residuals * np.sqrt(training.weights_or_ones) if scaled else residuals

    def _row_terms(self, training: Training) -> RowTerms:
        weights, residuals = training.weights_or_ones, self._residuals(training, "pearson")
        return training.frame.matrix(), weights, np.sqrt(weights) * residuals, residuals, residuals


def _target(training: Training) -> Floats:
    """The response less the offset."""
    offset = training.frame.offset
    return training.response if offset is None else training.response - offset


def _quartiles(values: Floats) -> Floats:
    # One vectorised sort is quicker than np.quantile's five selections, on few rows and on many.
    ordered = np.sort(values)
    positions = np.array([0, 0.25, 0.5, 0.75, 1]) * (len(ordered) - 1)
    below, above = ordered[positions.astype(int)], ordered[np.ceil(positions).astype(int)]
    return below + (positions % 1) * (above - below)
