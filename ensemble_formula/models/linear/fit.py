"""What fits of `lm` and `glm` share: coefficients, their uncertainty, and row diagnostics."""

from __future__ import annotations

import math
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...checks import check_choice, check_flag, check_share
from ...engines.linear import Solution
from ...errors import EnsembleFormulaError, EnsembleFormulaWarning, did_you_mean
from ...formula import Frame
from ...render.numbers import format_numbers
from ...render.summary import Table
from ...render.tables import coefficient_block, named_cells_block
from ..fit import Fit
from ..records import record
from ..training import Training
from . import covariance
from .covariance import Vcov
from .distributions import t_quantile, t_tails
from .influence import Influence
from .predictor import LinearPredictor
from .spec import LinearSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLOCK_CELLS = 2**22  # of the model matrix, where new rows need one
_RESIDUAL_TYPES = ("response", "working", "pearson", "deviance")


@record
class LinearFit(Fit):
    """A fitted regression. Methods that need the training rows take `data=` for a saved model."""

    generalised: ClassVar[bool] = False

    spec: LinearSpec
    solution: Solution
    deviance: float
    df_residual: int
    maximum_log_likelihood: float

    @property
    def nobs(self) -> int:
        """The rows used, less those of zero weight."""
        return self.df_residual + self.rank

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self.solution.rank

    @property
    @abstractmethod
    def dispersion(self) -> float:
        """The error variance of a row of unit weight; 1 for binomial and Poisson models."""

    @property
    def estimates_dispersion(self) -> bool:
        """Whether tests use the t and F distributions, and not the normal and chi-squared."""
        return True

    @property
    def test_df(self) -> float:
        """The degrees of freedom of tests and intervals: infinite if the dispersion is fixed."""
        return self.df_residual if self.estimates_dispersion else math.inf

    @property
    def n_parameters(self) -> int:
        """What AIC counts: the coefficients, and the error variance where there is one."""
        return self.rank + 1

    def coef(self) -> pd.Series:
        """The coefficients under R's names, NaN where aliased."""
        return pd.Series(self.solution.coefficients, self._names, name="estimate", copy=True)

    def vcov(self, type: Vcov = None, data: Any = None) -> pd.DataFrame:
        """The coefficients' covariance: classical, "HC0" to "HC3", or clustered, as "~ firm"."""
        kept = self.solution.kept
        matrix = np.full((len(kept), len(kept)), np.nan)
        matrix[np.ix_(kept, kept)] = self._covariance(type, data)
        return pd.DataFrame(matrix, self._names, self._names)

    def confint(
        self,
        parm: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        vcov: Vcov = None,
        data: Any = None,
    ) -> pd.DataFrame:
        """Confidence limits of all coefficients, or of those named in `parm`.

        For `glm` they come from the profile likelihood. Any `vcov`, "classical" included, gives
        the estimate plus and minus a multiple of its standard error.
        """
        level, columns = check_share("level", level), self._positions(parm)
        shares = format_numbers([50 * (1 - level), 50 * (1 + level)], digits=3, scipen=100)
        return pd.DataFrame(
            self._limits(columns, level, vcov, data),
            [self._names[column] for column in columns],
            [f"{share.strip()} %" for share in shares],
        )

    def tidy(
        self,
        conf_int: bool = False,
        conf_level: float = 0.95,
        exponentiate: bool = False,
        *,
        vcov: Vcov = None,
        data: Any = None,
    ) -> pd.DataFrame:
        """One row per coefficient. As in broom, `exponentiate` leaves `std_error` as it is."""
        headings = ("estimate", "std_error", "statistic", "p_value")
        columns = dict(zip(headings, self._tests(vcov, data).T, strict=True))
        level = check_share("conf_level", conf_level)
        if check_flag("conf_int", conf_int):
            limits = self._limits(self._positions(None), level, vcov, data)
            columns["conf_low"], columns["conf_high"] = limits.T
        if check_flag("exponentiate", exponentiate):
            with np.errstate(over="ignore"):
                for name in columns.keys() & {"estimate", "conf_low", "conf_high"}:
                    columns[name] = np.exp(columns[name])
        return pd.DataFrame({"term": self._names, **columns})

    def log_likelihood(self) -> float:
        """The maximised log-likelihood; NaN for a quasi family."""
        return self.maximum_log_likelihood

    def aic(self, k: float = 2) -> float:
        """Akaike's criterion, with a penalty of `k` for each parameter."""
        return k * self.n_parameters - 2 * self.maximum_log_likelihood

    def bic(self) -> float:
        """Schwarz's criterion."""
        return self.aic(math.log(self.nobs))

    def fitted(self, data: Any = None) -> pd.Series:
        """The fitted means of the training rows."""
        training = self.rows(data)
        return self._per_row(self._mean(self._linear_predictor(training.frame)), training)

    def residuals(self, type: str | None = None, data: Any = None) -> pd.Series:
        """The "response" (default of `lm`), "deviance" (of `glm`), "pearson" or "working" kind."""
        kind = None if type is None else check_choice("type", type, _RESIDUAL_TYPES)
        training = self.rows(data)
        return self._per_row(self._residuals(training, kind), training)

    def hatvalues(self, data: Any = None) -> pd.Series:
        """Each training row's leverage."""
        training = self.rows(data)
        return self._per_row(self._influence(training).leverage, training)

    def cooks_distance(self, data: Any = None) -> pd.Series:
        """How far leaving out each training row would move the coefficients."""
        training = self.rows(data)
        return self._per_row(self._influence(training).cooks_distance(), training)

    def rstandard(self, type: str = "deviance", data: Any = None) -> pd.Series:
        """The "deviance" or "pearson" residuals, each divided by its standard error."""
        kind, training = check_choice("type", type, ("deviance", "pearson")), self.rows(data)
        rows = self._influence(training)
        residuals = rows.deviance if kind == "deviance" else rows.pearson
        return self._per_row(rows.standardized(residuals), training)

    def rstudent(self, data: Any = None) -> pd.Series:
        """Residuals standardised by the fit that leaves their own row out."""
        training = self.rows(data)
        values = self._influence(training).studentized(scaled=self.estimates_dispersion)
        return self._per_row(values, training)

    def plot(self, data: Any = None) -> Figure:
        """R's four diagnostic panels. With `data`: actual against predicted values on its rows.

        A model saved without its rows draws the four panels when `data` is its training table.
        """
        from ...render.regression_plots import Diagnostics, diagnostic_panels

        training = self.training if data is None else None
        if self.training is None:
            with suppress(EnsembleFormulaError):
                training = self.rows(data)
        if training is None:
            return super().plot(data)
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
        return diagnostic_panels(diagnostics, f"{self.spec.name}({self.spec.formula})")

    def plot_coefficients(
        self,
        level: float = 0.95,
        *,
        intercept: bool = False,
        exponentiate: bool = False,
        vcov: Vcov = None,
        data: Any = None,
    ) -> Figure:
        """The estimates with their confidence intervals."""
        from ...render.regression_plots import coefficient_plot

        table = self.tidy(True, check_share("level", level), exponentiate, vcov=vcov, data=data)
        if not check_flag("intercept", intercept) and len(table) > 1:
            table = table[self.design.assign >= 0]
        label = f"{'exp(Estimate)' if exponentiate else 'Estimate'} and {100 * level:g}% interval"
        return coefficient_plot(table.dropna(subset="estimate"), label, ratios=exponentiate)

    @abstractmethod
    def to_statsmodels(self, data: Any = None) -> Any:
        """statsmodels' results for this fit, without aliased columns or rows of zero weight."""

    @abstractmethod
    def _residuals(self, training: Training, kind: str | None = None) -> Floats: ...

    @abstractmethod
    def _influence(self, training: Training) -> Influence: ...

    def _mean(self, eta: Floats) -> Floats:
        return eta

    @property
    def _names(self) -> list[str]:
        return list(self.design.column_names)

    @cached_property
    def _linear_predictor(self) -> LinearPredictor:
        return LinearPredictor(self.design, self.solution.coefficients)

    def _checked_predictor(self, frame: Frame) -> Floats:
        """The linear predictor, with a warning for rows where aliasing makes it arbitrary."""
        if self.rank < len(self.solution.coefficients):
            known = np.concatenate([self.solution.estimable(x) for x in _matrix_blocks(frame)])
            if len(unknown := frame.rows[~known]):
                aliased = [self._names[each] for each in np.flatnonzero(~self.solution.kept)[:3]]
                warnings.warn(
                    f"The training data do not determine {len(unknown)} of these predictions, "
                    f"first for row {frame.table.index[unknown[0]]}. They take the aliased "
                    f"coefficients ({', '.join(aliased)}) as 0; drop the terms that hold them.",
                    EnsembleFormulaWarning,
                    stacklevel=5,
                )
        return self._linear_predictor(frame)

    def _standard_errors_of(self, frame: Frame) -> Floats:
        variances = [self.solution.prediction_variances(x) for x in _matrix_blocks(frame)]
        return np.sqrt(self.dispersion * np.concatenate(variances))

    def _covariance(self, vcov: Vcov, data: Any) -> Floats:
        """(rank, rank), for the coefficients that are not aliased."""
        if covariance.is_classical(vcov):
            return self.dispersion * self.solution.unscaled_covariance()
        if np.ndim(vcov) == 2:  # type: ignore[arg-type]
            return covariance.given_matrix(vcov, self._names, self.solution.kept)
        training = self.rows(data)
        rows, linear = self._influence(training), not self.generalised
        return covariance.sandwich(vcov, rows, training, self.spec.functions, linear=linear)

    def _tests(self, vcov: Vcov = None, data: Any = None) -> Floats:
        """(p, 4): each coefficient's estimate, standard error, test statistic and p-value."""
        estimates = self.solution.coefficients
        errors = np.full(len(estimates), np.nan)
        with np.errstate(all="ignore"):
            errors[self.solution.kept] = np.sqrt(self._covariance(vcov, data).diagonal())
            statistics = estimates / errors
        return np.column_stack([estimates, errors, statistics, t_tails(statistics, self.test_df)])

    def _limits(self, columns: list[int], level: float, vcov: Vcov, data: Any) -> Floats:
        estimates, errors = self._tests(vcov, data)[columns, :2].T
        margins = t_quantile(level, self.test_df) * errors
        return np.column_stack([estimates - margins, estimates + margins])

    def _positions(self, parm: str | Sequence[str] | None) -> list[int]:
        names = self._names
        if parm is None:
            return list(range(len(names)))
        wanted = list(parm) if np.ndim(parm) else [str(parm)]
        for name in wanted:
            if name not in names:
                hint = did_you_mean(str(name), names) or " parm takes names; the level is level=."
                raise EnsembleFormulaError(f"The model has no coefficient {name!r}.{hint}")
        return [names.index(name) for name in wanted]

    def _per_row(self, values: Floats, training: Training) -> pd.Series:
        return self.align(pd.Series(values), training.frame, training)

    def _added_columns(self, frame: Frame) -> pd.DataFrame:
        added = {".fitted": self._checked_predictor(frame)}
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

    def _likelihood_statistics(self) -> dict[str, Any]:
        return {
            "log_lik": self.maximum_log_likelihood,
            "aic": self.aic(),
            "bic": self.bic(),
            "deviance": self.deviance,
            "df_residual": self.df_residual,
        }

    def _named_columns(self, training: Training, counted: NDArray[np.bool_]) -> pd.DataFrame:
        """The model matrix as statsmodels needs it: of full rank, under R's names."""
        frame, kept = training.frame, self.solution.kept
        if not self.rank:
            raise EnsembleFormulaError("statsmodels cannot hold a model without coefficients.")
        index = frame.table.index[frame.rows[counted]]
        return pd.DataFrame(frame.matrix()[counted][:, kept], index, pd.Index(self._names)[kept])

    def _estimate_blocks(self) -> list[str | Table]:
        """The coefficients as R's `print` shows them."""
        if not self._names:
            return ["No coefficients"]
        cells = format_numbers(self.solution.coefficients, digits=4)
        return ["Coefficients:", named_cells_block(self._names, cells, gap=2)]

    def _test_blocks(self, digits: int, scipen: int, vcov: Vcov, data: Any) -> list[str | Table]:
        """The coefficients as R's `summary` shows them."""
        if not self._names:
            return ["No Coefficients"]
        letter = "t" if self.estimates_dispersion else "z"
        headings = ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]
        table = coefficient_block(self._names, headings, self._tests(vcov, data), digits, scipen)
        title = "Coefficients:"
        if aliased := len(self._names) - self.rank:
            title += f" ({aliased} not defined because of singularities)"
        blocks: list[str | Table] = [title, table]
        if not covariance.is_classical(vcov):
            blocks.append(f"Standard errors: {covariance.describe(vcov)}")
        return blocks

    def _dropped_lines(self) -> list[str]:
        count = self.sample.n_dropped
        rows = "observation" if count == 1 else "observations"
        return [f"  ({count} {rows} deleted due to missingness)"] if count else []


def _matrix_blocks(frame: Frame) -> Iterator[Floats]:
    size = max(1, _BLOCK_CELLS // max(1, len(frame.design.column_names)))
    if len(frame) <= size:
        yield frame.matrix()
        return
    for start in range(0, len(frame), size):
        yield frame.take(np.arange(start, min(start + size, len(frame)))).matrix()


def regression_of(function: str, fit: object) -> LinearFit:
    if not isinstance(fit, LinearFit):
        given = f"a {fit.spec.name} model" if isinstance(fit, Fit) else type(fit).__name__
        raise EnsembleFormulaError(
            f"{function} takes fits from lm or glm, not {given}. For other models, see compare."
        )
    return fit
