"""What fits of `lm` and `glm` share: one least-squares solution, and row diagnostics."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...checks import check_choice, check_flag, print_settings
from ...core.declaring.records import record
from ...core.inference.coefficients import Block, Vcov, describe_covariance, is_classical
from ...core.inference.delta_method import DeltaMethod
from ...core.inference.distributions import t_quantile
from ...core.inference.regression import RegressionFit
from ...core.sums import TermSum
from ...core.training import RowValues, Table, Training, row_weights
from ...engines.linear.families import Family
from ...engines.linear.least_squares import Solution
from ...errors import EnsembleFormulaError, warn
from ...formula import Frame
from ...render.exhibits import Exhibit, Exhibits
from ...render.summary import Summary
from .covariance import sandwich
from .influence import Influence
from .predictor import LinearPredictor, as_estimates, prediction_errors, warn_if_undetermined

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ResidualType = Literal["response", "working", "pearson", "deviance"]
# The arrays of `Influence`: model matrix, weights, scores, and Pearson and deviance residuals.
RowTerms = tuple[Floats, Floats, Floats, Floats, Floats]

_HEADLINE = ("r_squared", "adj_r_squared", "sigma", "deviance", "aic")


@record
class LinearFit(RegressionFit):
    """A regression with one coefficient for each column of the model matrix."""

    generalised: ClassVar[bool] = False
    _internal = "estimates_dispersion generalised solution"

    solution: Solution

    @cached_property
    def family(self) -> Family:
        """The family's `name` and `link`."""
        return Family("gaussian", "identity")

    @property
    def link(self) -> str:
        return self.family.link

    @property
    def n_parameters(self) -> int:
        return self.rank + self.family.likelihood_has_dispersion

    @property
    def coefficient_names(self) -> list[str]:
        return list(self.design.column_names)

    @property
    def nobs(self) -> int:
        """The rows used, less those of zero weight."""
        return self.df_residual + self.rank

    @property
    def rank(self) -> int:
        return self.solution.rank

    @property
    def estimates_dispersion(self) -> bool:
        """Whether tests use the t and F distributions, and not the normal and chi-squared."""
        return self.family.estimates_dispersion

    @property
    def test_df(self) -> float:
        return self.df_residual if self.estimates_dispersion else super().test_df

    def summary(
        self,
        digits: int | None = None,
        scipen: int = 0,
        *,
        vcov: Vcov = None,
        data: Table | None = None,
    ) -> Summary:
        """The model as R's `summary` prints it, with a note on anything that went wrong.

        Parameters
        ----------
        digits : int, default 4
            Significant digits.
        scipen : int, default 0
            R's penalty on scientific notation.
        vcov : str or array, optional
            A `type` of `vcov()`, or a matrix, for the standard errors and the F test.
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        Summary
            Prints as text, and shows as HTML in a notebook.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> "Residual standard error: 1.449" in str(fit.summary(vcov="HC1"))
        True
        """
        digits, scipen = print_settings(digits, scipen)
        covariance = self._chosen_covariance(vcov, data)
        robust = None if is_classical(vcov) else covariance
        blocks = self._opening(digits, scipen) + self._test_blocks(digits, scipen, covariance)
        if robust is not None and self.coefficient_names:
            blocks.append(f"Standard errors: {describe_covariance(vcov)}")
        closing = "\n".join(self._closing(digits, scipen, robust))
        return Summary(f"\nCall:\n{self.spec.call()}\n", *blocks, closing)

    def fitted(self, data: Table | None = None) -> pd.Series:
        """The fitted means of the training rows.

        Parameters
        ----------
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        Series
            A value for each training row, on the table's index.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> fit.fitted().round(1).tolist()
        [0.9, 2.3, 3.7, 5.1]
        """
        return self._per_row(data, lambda t: self.family.mean(self._linear_predictor(t.frame)))

    def residuals(self, type: ResidualType | None = None, data: Table | None = None) -> pd.Series:
        """The residuals of the training rows.

        Parameters
        ----------
        type : {"response", "deviance", "pearson", "working"}, optional
            By default "response" for `lm`, and "deviance" for `glm`.
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        Series
            A value for each training row, on the table's index.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> fit.residuals().round(1).tolist()
        [0.1, 0.7, -1.7, 0.9]
        """
        kind = None if type is None else check_choice("type", type, get_args(ResidualType))
        return self._per_row(data, lambda training: self._residuals(training, kind))

    def hatvalues(self, data: Table | None = None) -> pd.Series:
        """Each training row's leverage.

        Parameters
        ----------
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        Series
            A value for each training row, on the table's index.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> fit.hatvalues().round(1).tolist()
        [0.7, 0.3, 0.3, 0.7]
        """
        return self._per_row(data, lambda training: self._influence(training).leverage)

    def cooks_distance(self, data: Table | None = None) -> pd.Series:
        """How far leaving out each training row would move the coefficients.

        Parameters
        ----------
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        Series
            A value for each training row, on the table's index.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> fit.cooks_distance().round(2).tolist()
        [0.02, 0.07, 0.42, 1.5]
        """
        return self._per_row(data, lambda training: self._influence(training).cooks_distance())

    def rstandard(
        self, type: Literal["deviance", "pearson"] = "deviance", data: Table | None = None
    ) -> pd.Series:
        """The residuals, each divided by its standard error.

        Parameters
        ----------
        type : {"deviance", "pearson"}, default "deviance"
            The kind of residual. For `lm` they are the same.
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        Series
            A value for each training row, on the table's index.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> fit.rstandard().round(2).tolist()
        [0.13, 0.58, -1.4, 1.13]
        """
        kind = check_choice("type", type, ("deviance", "pearson"))
        return self._per_row(data, lambda training: self._influence(training).standardized(kind))

    def rstudent(self, data: Table | None = None) -> pd.Series:
        """Residuals standardised by the fit that leaves their own row out.

        Parameters
        ----------
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        Series
            A value for each training row, on the table's index.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> fit.rstudent().round(2).tolist()
        [0.09, 0.45, -7.6, 1.34]
        """
        scaled = self.estimates_dispersion
        return self._per_row(data, lambda training: self._influence(training).studentized(scaled))

    def plot(self, data: Table | None = None, *, ax: Axes | None = None) -> Figure:
        """Draw R's four diagnostic panels.

        Parameters
        ----------
        data : table, optional
            Draw actual against predicted values on these rows instead. A model saved without its
            rows draws the four panels when this is its training table.
        ax : Axes, optional
            Where to draw the single panel of actual against predicted values.

        Returns
        -------
        Figure

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> len(fit.plot().axes)
        4
        """
        from ...render.plots.regression_plots import Diagnostics, diagnostic_panels

        training = self.training if data is None else None
        if self.training is None:
            with suppress(EnsembleFormulaError):
                training = self.rows(data)
        if training is None:
            return super().plot(data, ax=ax)
        frame, rows = training.frame, self._influence(training)
        shown = rows.weights > 0
        generalised = self.generalised
        diagnostics = Diagnostics(
            labels=frame.table.index[frame.rows[shown]],
            predicted=self._linear_predictor(frame)[shown],
            residuals=(rows.pearson if generalised else self._residuals(training))[shown],
            standardized=rows.standardized("pearson")[shown],
            leverage=np.where(rows.leverage < 1, rows.leverage, np.nan)[shown],
            cooks_distance=rows.cooks_distance()[shown],
            rank=self.rank,
            standardized_deviance=rows.standardized("deviance")[shown] if generalised else None,
        )
        return diagnostic_panels(diagnostics, f"{self.spec.name}({self.spec.formula})", ax)

    @abstractmethod
    def to_statsmodels(self, data: Table | None = None) -> Any:
        """This fit as statsmodels' results, without aliased columns or rows of zero weight.

        Parameters
        ----------
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        RegressionResults or GLMResults
            With our estimates and covariance. The response of an `lm` is less any offset.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> round(float(fit.to_statsmodels().rsquared), 2)
        0.7
        """

    def estimate(self, frame: Frame) -> Floats:
        return as_estimates(self.kind, self.family.mean(self._linear_predictor(frame)))

    def delta_method(self, vcov: Vcov = None, data: Table | None = None) -> DeltaMethod:
        solution = self.solution
        matrix: Floats | float
        if is_classical(vcov):
            matrix, basis = self.dispersion, solution.inverse_triangle
        else:
            matrix, basis = self._chosen_covariance(vcov, data), None
        lengths = np.linalg.norm(solution.triangle, axis=0)
        return DeltaMethod(solution.kept, matrix, basis, solution.aliases, lengths)

    def as_sum(self) -> TermSum:
        return TermSum(self.solution.coefficients, self.family.link == "identity")

    def exhibits(self) -> Exhibits:
        labels = {key: row.label for key, row in self.footer().items()}
        caption = "Residuals and influence. The most extreme rows are marked."
        drawn = self.training is not None and self.df_residual > 0
        return Exhibits(
            "Generalised linear model" if self.generalised else "Linear model",
            {key: labels[key] for key in _HEADLINE if key in labels},
            [Exhibit("Diagnostics", caption, self.plot, first=True)] if drawn else [],
        )

    @abstractmethod
    def _residuals(self, training: Training, kind: str | None = None) -> Floats: ...

    @abstractmethod
    def _row_terms(self, training: Training) -> RowTerms: ...

    def _influence(self, training: Training) -> Influence:
        terms = self._row_terms(training)
        return Influence(self.solution, self.dispersion, self.df_residual, *terms)

    def _opening(self, digits: int, scipen: int) -> list[Block]:
        """What `summary` shows above the coefficients."""
        return []

    @abstractmethod
    def _closing(self, digits: int, scipen: int, robust: Floats | None) -> list[str]:
        """The lines below them. `robust` is their covariance, unless that is the classical one."""

    @property
    def _estimates(self) -> Floats:
        return self.solution.coefficients

    @property
    def _on_log_scale(self) -> bool:
        logged = self.link == "identity" and self.response.label.startswith(("log(", "log1p("))
        return logged or self.link == "cloglog" or super()._on_log_scale

    @cached_property
    def _linear_predictor(self) -> LinearPredictor:
        return LinearPredictor(self.design, self.solution.coefficients)

    def _checked_predictor(self, frame: Frame) -> Floats:
        warn_if_undetermined(self.solution, frame)
        return self._linear_predictor(frame)

    def _prediction_options(self) -> tuple[str, ...]:
        return ("se_fit", "vcov", "data") + (() if self.generalised else ("weights",))

    def _interval_kinds(self) -> tuple[str, ...]:
        return ("confidence",) if self.generalised else ("confidence", "prediction")

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        if _wants_errors("none", **options):
            return self._interval(frame, kind, "none", 0.95, **options)
        eta = self._checked_predictor(frame)
        if kind in ("link", "response"):
            return pd.Series(eta if kind == "link" else self.family.mean(eta), copy=False)
        return self.kind.present(as_estimates(self.kind, self.family.mean(eta)), kind)

    def _interval(
        self, frame: Frame, kind: str, interval: str, level: float, **options: Any
    ) -> pd.DataFrame:
        """Limits on the link scale, carried to the response's so that they stay in its range."""
        if kind not in ("link", "response"):
            raise EnsembleFormulaError('Intervals and se_fit need type="link" or type="response".')
        with_errors, eta = _wants_errors(interval, **options), self._checked_predictor(frame)
        delta = self.delta_method(options.get("vcov"), options.get("data"))
        errors = spread = prediction_errors(delta, frame)
        if interval == "prediction":
            with np.errstate(divide="ignore"):
                noise = self.dispersion / self._weights_for(frame, options.get("weights"))
            spread = np.sqrt(errors**2 + noise)
        margin = t_quantile(level, self.test_df) * spread
        fit, low, high = eta, eta - margin, eta + margin
        if kind == "response":
            fit, errors = self.family.mean(eta), errors * np.abs(self.family.slope(eta))
            low, high = self.family.mean_range(eta, low, high)
        table = {"fit": fit} | ({} if interval == "none" else {"lwr": low, "upr": high})
        return pd.DataFrame(table | {"se_fit": errors} if with_errors else table)

    def _weights_for(self, frame: Frame, given: RowValues) -> Floats:
        """The weights of the rows to predict, which set the variance of their errors."""
        if given is not None:
            each = np.full(len(frame.table), given) if isinstance(given, int | float) else given
            return row_weights(each, frame.table, self.spec.functions)[frame.rows]
        if self.training is not None and self.is_training(frame):
            return self.training.weights_or_ones
        if self.spec.weights is not None:
            warn(
                "The model is weighted, and these prediction intervals are for rows of weight 1. "
                "Give the new rows' weights with weights=."
            )
        return np.ones(len(frame))

    def _covariance(self) -> Floats:
        return self.dispersion * self.solution.unscaled_covariance()

    def _robust_covariance(self, vcov: Vcov, data: Table | None) -> Floats:
        training = self.rows(data)
        rows, linear = self._influence(training), not self.generalised
        return sandwich(vcov, rows, training, self.spec.functions, linear=linear)

    def _per_row(self, data: Table | None, values: Callable[[Training], Floats]) -> pd.Series:
        training = self.rows(data)
        return self.align(pd.Series(values(training)), training.frame, training)

    def _added_columns(self, frame: Frame) -> pd.DataFrame:
        added = {".fitted": self._checked_predictor(frame)}
        if self.training is not None and self.is_training(frame):
            rows = self._influence(self.training)
            added |= {
                ".resid": self._residuals(self.training),
                ".hat": rows.leverage,
                ".sigma": rows.sigma_without(),
                ".cooksd": rows.cooks_distance(),
                ".std_resid": rows.standardized("deviance"),
            }
        elif not self.generalised and set(self.design.response_columns) <= set(frame.table):
            added[".resid"] = self.observed(frame.table)[frame.rows] - added[".fitted"]
        return pd.DataFrame(added)


def _wants_errors(
    interval: str,
    se_fit: bool = False,
    weights: RowValues = None,
    vcov: Vcov = None,
    data: Table | None = None,
) -> bool:
    """Check the options of `predict`, and say whether they ask for standard errors."""
    if weights is not None and interval != "prediction":
        raise EnsembleFormulaError('weights= applies only with interval="prediction".')
    if data is not None and vcov is None:
        raise EnsembleFormulaError(
            "data= is the training table, for vcov=. Pass the rows to predict as newdata=."
        )
    if vcov is not None and interval == "none" and not se_fit:
        raise EnsembleFormulaError("vcov= applies only with se_fit=True or interval=.")
    return check_flag("se_fit", se_fit)
