"""The base of everything that has a coefficient table: named estimates and their covariance."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arrays import Floats, Mask
from ...checks import check_flag, check_share
from ...errors import EnsembleFormulaError, did_you_mean, warn
from ...render.number_format import format_numbers
from ...render.printed_tables import coefficient_block, named_cells_block
from ...render.summary import PrintedTable
from ..declaring.records import record
from ..fit import Statistic
from ..training import Table
from .distributions import t_quantile, t_tails

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# None or "classical"; "HC0" to "HC3"; "~ firm" or "~ firm + year"; one cluster label per row of
# the table; or the covariance matrix itself.
Vcov: TypeAlias = str | ArrayLike | None
Block: TypeAlias = str | PrintedTable


@record
class CoefficientTable(ABC):
    """Estimates with their tests and intervals.

    A subclass gives `coefficient_names`, `_estimates` and `_covariance`. It need not be a fitted
    model, and its coefficients need not match the columns of a model matrix.

    Examples
    --------
    >>> isinstance(ef.lm("y ~ x", {"y": [1, 3, 2], "x": [1, 2, 3]}), CoefficientTable)
    True
    """

    @property
    @abstractmethod
    def coefficient_names(self) -> list[str]:
        """A name for each coefficient, in the table's order."""

    @property
    @abstractmethod
    def _estimates(self) -> Floats:
        """(p,), NaN for a coefficient that is aliased."""

    @abstractmethod
    def _covariance(self) -> Floats:
        """(rank, rank): the model's own covariance of the coefficients that are not aliased."""

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return int(self._estimated.sum())

    @property
    def test_df(self) -> float:
        """The degrees of freedom of tests and intervals: infinite for the normal distribution."""
        return math.inf

    @property
    def ratio_label(self) -> str | None:
        """What an exponentiated coefficient is, such as "Odds ratio"; None if it is no ratio."""
        return None

    def footer(self) -> dict[str, Statistic]:
        """The rows under the coefficients in `regression_table`, by their key in `statistics=`."""
        return {}

    def coef(self) -> pd.Series:
        """The coefficients.

        Returns
        -------
        Series
            The estimates under R's names, NaN where aliased.

        Examples
        --------
        >>> ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}).coef().round(2).to_dict()
        {'(Intercept)': -0.5, 'x': 1.4}
        """
        return pd.Series(self._estimates, self.coefficient_names, name="estimate", copy=True)

    def vcov(self, type: Vcov = None, data: Table | None = None) -> pd.DataFrame:
        """The covariance of the coefficients.

        Parameters
        ----------
        type : str or array, optional
            "classical" (the default), "HC0" to "HC3", or clusters: "~ firm", "~ firm + year" or
            one label for each row of the table.
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        DataFrame
            A row and a column for each coefficient, NaN where aliased.

        Examples
        --------
        >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
        >>> fit.vcov("HC0").round(3)["x"].tolist()
        [-0.149, 0.108]
        """
        names, estimated = self.coefficient_names, self._estimated
        matrix = np.full((len(names), len(names)), np.nan)
        matrix[np.ix_(estimated, estimated)] = self._chosen_covariance(type, data)
        return pd.DataFrame(matrix, names, names)

    def confint(
        self,
        parm: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        vcov: Vcov = None,
        data: Table | None = None,
    ) -> pd.DataFrame:
        """Confidence limits of the coefficients. For `glm`, they profile the likelihood.

        Parameters
        ----------
        parm : str or list of str, optional
            The names of the coefficients; by default, all.
        level : float, default 0.95
            The confidence level.
        vcov : str or array, optional
            A `type` of `vcov()`, or a matrix. Any, "classical" included, gives the estimate plus
            and minus a multiple of its standard error.
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        DataFrame
            A row for each coefficient, with columns such as "2.5 %" and "97.5 %".

        Examples
        --------
        >>> ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}).confint("x").round(2)
           2.5 %  97.5 %
        x  -1.39    4.19
        """
        level, positions = check_share("level", level), self._positions(parm)
        shares = format_numbers([50 * (1 - level), 50 * (1 + level)], digits=3, scipen=100)
        return pd.DataFrame(
            self._limits(positions, level, vcov, data),
            pd.Index(self.coefficient_names)[positions],
            [f"{share.strip()} %" for share in shares],
        )

    def tidy(
        self,
        conf_int: bool = False,
        conf_level: float = 0.95,
        exponentiate: bool = False,
        *,
        vcov: Vcov = None,
        data: Table | None = None,
    ) -> pd.DataFrame:
        """The coefficient table, as broom gives it.

        Parameters
        ----------
        conf_int : bool, default False
            Add the limits of `confint`.
        conf_level : float, default 0.95
            Their confidence level.
        exponentiate : bool, default False
            Give the estimates and limits as ratios. As in broom, `std_error` stays as it is.
        vcov : str or array, optional
            A `type` of `vcov()`, or a matrix.
        data : table, optional
            The training table, if the model was saved without its rows.

        Returns
        -------
        DataFrame
            A row for each coefficient: `term`, `estimate`, `std_error`, `statistic`, `p_value`
            and, on request, `conf_low` and `conf_high`.

        Examples
        --------
        >>> ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}).tidy().round(2)
                  term  estimate  std_error  statistic  p_value
        0  (Intercept)      -0.5       1.77      -0.28     0.80
        1            x       1.4       0.65       2.16     0.16
        """
        headings = ("estimate", "std_error", "statistic", "p_value")
        tests = self._tests(self._chosen_covariance(vcov, data))
        columns = dict(zip(headings, tests.T, strict=True))
        level = check_share("conf_level", conf_level)
        if check_flag("conf_int", conf_int):
            limits = self._limits(self._positions(None), level, vcov, data)
            columns["conf_low"], columns["conf_high"] = limits.T
        if check_flag("exponentiate", exponentiate):
            if not self._on_log_scale:
                warn(
                    "This model has no log or logit link, so its exponentiated coefficients are "
                    "not ratios of odds, risks or means. Leave exponentiate=True out."
                )
            with np.errstate(over="ignore"):
                for name in columns.keys() & {"estimate", "conf_low", "conf_high"}:
                    columns[name] = np.exp(columns[name])
        return pd.DataFrame(self._label_columns() | columns)

    def plot_coefficients(
        self,
        level: float = 0.95,
        *,
        intercept: bool = False,
        exponentiate: bool = False,
        vcov: Vcov = None,
        data: Table | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw the estimates with their confidence intervals.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        intercept : bool, default False
            Show the intercept too.
        exponentiate, vcov, data
            As in `tidy`.
        ax : Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        Figure

        Examples
        --------
        >>> figure = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]}).plot_coefficients()
        """
        from ...render.plots.regression_plots import coefficient_plot

        table = self.tidy(True, check_share("level", level), exponentiate, vcov=vcov, data=data)
        table["term"] = self.coefficient_names
        if not (check_flag("intercept", intercept) or self._intercepts.all()):
            table = table[~self._intercepts]
        shown = (self.ratio_label or "exp(Estimate)") if exponentiate else "Estimate"
        label = f"{shown} and {100 * level:g}% interval"
        return coefficient_plot(table.dropna(subset="estimate"), label, exponentiate, ax)

    @property
    def _estimated(self) -> Mask:
        return ~np.isnan(self._estimates)

    @property
    def _intercepts(self) -> Mask:
        """(p,): the coefficients that belong to no term, such as intercepts and thresholds."""
        return np.array([name == "(Intercept)" for name in self.coefficient_names], dtype=bool)

    @property
    def _on_log_scale(self) -> bool:
        return self.ratio_label is not None

    def _label_columns(self) -> dict[str, Any]:
        """The columns of `tidy` that say which coefficient a row holds."""
        return {"term": self.coefficient_names}

    def _robust_covariance(self, vcov: Vcov, data: Table | None) -> Floats:
        """(rank, rank), for a kind of robust covariance, a formula of clusters or their labels."""
        raise EnsembleFormulaError(
            "This model has no robust or clustered covariance. Leave vcov= out, or give a matrix."
        )

    def _chosen_covariance(self, vcov: Vcov, data: Table | None) -> Floats:
        if is_classical(vcov):
            return self._covariance()
        if np.ndim(vcov) == 2:  # type: ignore[arg-type]
            return _given_covariance(vcov, self.coefficient_names, self._estimated)
        return self._robust_covariance(vcov, data)

    def _tests(self, covariance: Floats) -> Floats:
        """(p, 4): each coefficient's estimate, standard error, test statistic and p-value."""
        estimates = self._estimates
        errors = np.full(len(estimates), np.nan)
        with np.errstate(all="ignore"):
            errors[self._estimated] = np.sqrt(covariance.diagonal())
            statistics = estimates / errors
        return np.column_stack([estimates, errors, statistics, t_tails(statistics, self.test_df)])

    def _limits(self, positions: list[int], level: float, vcov: Vcov, data: Table | None) -> Floats:
        """(positions, 2): Wald limits. A model that profiles its likelihood overrides this."""
        estimates, errors = self._tests(self._chosen_covariance(vcov, data))[positions, :2].T
        margins = t_quantile(level, self.test_df) * errors
        return np.column_stack([estimates - margins, estimates + margins])

    def _positions(self, parm: str | Sequence[str] | None) -> list[int]:
        names = self.coefficient_names
        if parm is None:
            return list(range(len(names)))
        wanted = list(parm) if np.ndim(parm) else [str(parm)]
        for name in wanted:
            if name not in names:
                hint = did_you_mean(str(name), names) or " parm takes names; the level is level=."
                raise EnsembleFormulaError(f"The model has no coefficient {name!r}.{hint}")
        return [names.index(name) for name in wanted]

    def _estimate_blocks(self) -> list[Block]:
        """The coefficients as R's `print` shows them."""
        if not (names := self.coefficient_names):
            return ["No coefficients"]
        cells = format_numbers(self._estimates, digits=4)
        return ["Coefficients:", named_cells_block(names, cells, gap=2)]

    def _test_blocks(self, digits: int, scipen: int, covariance: Floats) -> list[Block]:
        """The coefficients as R's `summary` shows them."""
        if not (names := self.coefficient_names):
            return ["No Coefficients"]
        letter = "z" if self.test_df == math.inf else "t"
        headings = ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]
        table = coefficient_block(names, headings, self._tests(covariance), digits, scipen)
        title = "Coefficients:"
        if aliased := len(names) - self.rank:
            title += f" ({aliased} not defined because of singularities)"
        return [title, table]


def is_classical(vcov: Vcov) -> bool:
    return vcov is None or (isinstance(vcov, str) and vcov == "classical")


def describe_covariance(vcov: Vcov) -> str:
    """What kind of standard errors these are, to follow "Standard errors: "."""
    if vcov is None:
        return "classical"
    if isinstance(vcov, str):
        return f"clustered by {vcov.strip(' ~')}" if "~" in vcov else vcov
    return "clustered" if np.ndim(vcov) == 1 else "from the given covariance"


def _given_covariance(vcov: Any, names: list[str], kept: Mask) -> Floats:
    """(rank, rank): a user's covariance, with or without rows for the aliased coefficients."""
    estimated = [name for name, keep in zip(names, kept, strict=True) if keep]
    if isinstance(vcov, pd.DataFrame) and vcov.index.tolist() != names:
        if not set(estimated) <= set(vcov.index) & set(vcov.columns):
            raise EnsembleFormulaError(
                "The rows and columns of vcov must be named after the coefficients, as in "
                'fit.vcov(). For clusters, name their columns: vcov="~ firm + year".'
            )
        vcov = vcov.loc[estimated, estimated]
    matrix = np.asarray(vcov, dtype=float)
    if matrix.shape == (len(names), len(names)):
        return matrix[np.ix_(kept, kept)]
    if matrix.shape != (len(estimated), len(estimated)):
        raise EnsembleFormulaError(
            f"vcov has shape {matrix.shape}, but the model has {len(names)} coefficients."
        )
    return matrix
