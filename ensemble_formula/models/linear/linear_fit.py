"""What fits of `lm` and `glm` share: one least-squares solution, and row diagnostics."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...checks import check_choice, check_flag, print_settings
from ...core.coefficients import Vcov
from ...core.distributions import t_quantile
from ...core.level_averaging import mixed_predictions, unseen_factors
from ...core.records import record
from ...core.regression import RegressionFit
from ...core.training import RowValues, Training, row_weights
from ...engines.linear.families import Family
from ...engines.linear.least_squares import Solution
from ...errors import EnsembleFormulaError, warn
from ...formula import Frame
from ...render.summary import Summary, Table
from .covariance import sandwich
from .influence import Influence
from .predictor import LinearPredictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ResidualType = Literal["response", "working", "pearson", "deviance"]
# The arrays of `Influence`: model matrix, weights, scores, and Pearson and deviance residuals.
RowTerms = tuple[Floats, Floats, Floats, Floats, Floats]

_BLOCK_CELLS = 2**22  # of the model matrix, where new rows need one


@record
class LinearFit(RegressionFit):
    """A regression with one coefficient for each column of the model matrix."""

    generalised: ClassVar[bool] = False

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
        self, digits: int | None = None, scipen: int = 0, *, vcov: Vcov = None, data: Any = None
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
        blocks = self._summary_blocks(*print_settings(digits, scipen), vcov, data)
        return Summary(f"\nCall:\n{self.spec.call()}\n", *blocks)

    def fitted(self, data: Any = None) -> pd.Series:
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
        training = self.rows(data)
        return self._per_row(self.family.mean(self._linear_predictor(training.frame)), training)

    def residuals(self, type: ResidualType | None = None, data: Any = None) -> pd.Series:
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
        training = self.rows(data)
        return self._per_row(self._residuals(training, kind), training)

    def hatvalues(self, data: Any = None) -> pd.Series:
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
        training = self.rows(data)
        return self._per_row(self._influence(training).leverage, training)

    def cooks_distance(self, data: Any = None) -> pd.Series:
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
        training = self.rows(data)
        return self._per_row(self._influence(training).cooks_distance(), training)

    def rstandard(
        self, type: Literal["deviance", "pearson"] = "deviance", data: Any = None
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
        kind, training = check_choice("type", type, ("deviance", "pearson")), self.rows(data)
        rows = self._influence(training)
        residuals = rows.deviance if kind == "deviance" else rows.pearson
        return self._per_row(rows.standardized(residuals), training)

    def rstudent(self, data: Any = None) -> pd.Series:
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
        training = self.rows(data)
        values = self._influence(training).studentized(scaled=self.estimates_dispersion)
        return self._per_row(values, training)

    def plot(self, data: Any = None, *, ax: Axes | None = None) -> Figure:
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
        from ...render.regression_plots import Diagnostics, diagnostic_panels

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
            standardized=rows.standardized(rows.pearson)[shown],
            leverage=np.where(rows.leverage < 1, rows.leverage, np.nan)[shown],
            cooks_distance=rows.cooks_distance()[shown],
            rank=self.rank,
            standardized_deviance=rows.standardized(rows.deviance)[shown] if generalised else None,
        )
        return diagnostic_panels(diagnostics, f"{self.spec.name}({self.spec.formula})", ax)

    @abstractmethod
    def to_statsmodels(self, data: Any = None) -> Any:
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

    @abstractmethod
    def _residuals(self, training: Training, kind: str | None = None) -> Floats: ...

    @abstractmethod
    def _row_terms(self, training: Training) -> RowTerms: ...

    def _influence(self, training: Training) -> Influence:
        terms = self._row_terms(training)
        return Influence(self.solution, self.dispersion, self.df_residual, *terms)

    @abstractmethod
    def _summary_blocks(self, digits: int, scipen: int, vcov: Vcov, data: Any) -> list[str | Table]:
        """What `summary` shows after the call."""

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
        """The linear predictor, with a warning for rows where aliasing makes it arbitrary."""
        if self.rank < len(self.solution.coefficients):
            known = np.concatenate([self.solution.estimable(x) for x in _matrix_blocks(frame)])
            if len(unknown := np.unique(frame.rows[~known])):
                aliased = pd.Index(self.coefficient_names)[~self.solution.kept][:3]
                warn(
                    f"The training data do not determine {len(unknown)} of these predictions, "
                    f"first for row {frame.table.index[unknown[0]]}. They take the aliased "
                    f"coefficients ({', '.join(aliased)}) as 0; drop the terms that hold them."
                )
        return self._linear_predictor(frame)

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        if _wants_errors("none", **options):
            return self._interval(frame, kind, "confidence", 0.95, **options)[["fit", "se_fit"]]
        return self._shown(self._checked_predictor(frame), kind)

    def _shown(self, eta: Floats, kind: str) -> pd.Series | pd.DataFrame:
        return pd.Series(eta if kind == "link" else self.family.mean(eta), copy=False)

    def _interval(
        self, frame: Frame, kind: str, interval: str, level: float, **options: Any
    ) -> pd.DataFrame:
        """Limits on the link scale, carried to the response's so that they stay in its range."""
        if kind not in ("link", "response"):
            raise EnsembleFormulaError('Intervals and se_fit need type="link" or type="response".')
        with_errors, eta = _wants_errors(interval, **options), self._checked_predictor(frame)
        variances = [self.solution.prediction_variances(x) for x in _matrix_blocks(frame)]
        errors = spread = np.sqrt(self.dispersion * np.concatenate(variances))
        if interval == "prediction":
            with np.errstate(divide="ignore"):
                noise = self.dispersion / self._weights_for(frame, options.get("weights"))
            spread = np.sqrt(errors**2 + noise)
        margin = t_quantile(level, self.test_df) * spread
        fit, low, high = eta, eta - margin, eta + margin
        if kind == "response":
            fit, errors = self.family.mean(eta), errors * np.abs(self.family.slope(eta))
            low, high = self.family.mean_range(eta, low, high)
        table = {"fit": fit, "lwr": low, "upr": high}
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

    def _robust_covariance(self, vcov: Vcov, data: Any) -> Floats:
        training = self.rows(data)
        rows, linear = self._influence(training), not self.generalised
        return sandwich(vcov, rows, training, self.spec.functions, linear=linear)

    def _per_row(self, values: Floats, training: Training) -> pd.Series:
        return self.align(pd.Series(values), training.frame, training)

    def _added_columns(self, frame: Frame) -> pd.DataFrame:
        def linear(rows: Frame) -> pd.Series:
            return pd.Series(self._checked_predictor(rows))

        unseen = unseen_factors(frame)
        fitted = mixed_predictions(self, frame, linear, 0.95, None) if unseen else linear(frame)
        added = {".fitted": fitted.to_numpy()}
        if self.training is not None and self.is_training(frame):
            rows = self._influence(self.training)
            added |= {
                ".resid": self._residuals(self.training),
                ".hat": rows.leverage,
                ".sigma": rows.sigma_without(),
                ".cooksd": rows.cooks_distance(),
                ".std_resid": rows.standardized(rows.deviance),
            }
        return pd.DataFrame(added)


def _wants_errors(interval: str, se_fit: bool = False, weights: RowValues = None) -> bool:
    """Check the options of `predict`, and say whether they ask for standard errors."""
    if weights is not None and interval != "prediction":
        raise EnsembleFormulaError('weights= applies only with interval="prediction".')
    return check_flag("se_fit", se_fit)


def _matrix_blocks(frame: Frame) -> Iterator[Floats]:
    size = max(1, _BLOCK_CELLS // max(1, len(frame.design.column_names)))
    if len(frame) <= size:
        yield frame.matrix()
        return
    for start in range(0, len(frame), size):
        yield frame.take(np.arange(start, min(start + size, len(frame)))).matrix()
