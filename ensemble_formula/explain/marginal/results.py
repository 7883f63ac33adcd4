"""Tables of estimates that derive from a model, and their place in `regression_table`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.declaring.records import record
from ...core.fit import Statistic
from ...core.inference.coefficients import CoefficientTable, Vcov
from ...core.inference.delta_method import DeltaMethod, Linearised
from ...core.training import Table
from ...errors import EnsembleFormulaError

TESTS = ("estimate", "std_error", "statistic", "p_value")


@record
class DerivedEstimates(CoefficientTable):
    """Functions of a model's coefficients, with tests and limits that are already settled."""

    names: list[str]
    tests: Floats
    """(m, 4): the columns of TESTS."""
    limits: Callable[[float], Floats]
    """From a confidence level to (m, 2)."""
    gradients: Floats
    delta: DeltaMethod | None
    df: float
    nobs: int
    standard_errors: str
    ratio: str | None = None

    @property
    def coefficient_names(self) -> list[str]:
        return self.names

    @property
    def test_df(self) -> float:
        return self.df

    @property
    def ratio_label(self) -> str | None:
        return self.ratio

    def footer(self) -> dict[str, Statistic]:
        return {"nobs": Statistic("Observations", self.nobs)}

    def __repr__(self) -> str:
        return repr(self.tidy())

    @property
    def _estimates(self) -> Floats:
        return self.tests[:, 0]

    def _covariance(self) -> Floats:
        if self.delta is None:
            return np.full((self.rank, self.rank), np.nan)
        return self.delta.covariance(self.gradients[self._estimated])

    def _chosen_covariance(self, vcov: Vcov, data: Table | None) -> Floats:
        if vcov is not None and not (isinstance(vcov, str) and vcov == "classical"):
            raise EnsembleFormulaError(
                "These estimates have their standard errors already. Give vcov= to the function "
                "that made them, such as avg_slopes or emmeans."
            )
        return self._covariance()

    def _tests(self, covariance: Floats) -> Floats:
        return self.tests

    def _limits(self, positions: list[int], level: float, vcov: Vcov, data: Table | None) -> Floats:
        return self.limits(level)[positions]


class ResultTable(pd.DataFrame):
    """A DataFrame that remembers its source. Any table derived from it is a plain DataFrame."""

    _metadata = ["_source"]  # noqa: RUF012
    _source: Any

    def tidy(self) -> pd.DataFrame:
        """The same rows and columns.

        Returns
        -------
        DataFrame
            A plain copy, which prints as pandas prints it.
        """
        return pd.DataFrame(self, copy=True)

    def as_coefficients(self) -> CoefficientTable:
        """These estimates in the form of a model's coefficients, as `regression_table` shows them.

        Returns
        -------
        CoefficientTable
            With `coef()`, `vcov()`, `confint()` and `plot_coefficients()`.
        """
        derived: DerivedEstimates = self._source.as_coefficients()
        return derived


def with_errors(estimates: Linearised, delta: DeltaMethod) -> tuple[Floats, Floats]:
    """Values and their standard errors, both NaN where the data do not determine the value."""
    known = delta.estimable(estimates.gradients) & ~np.isnan(estimates.values)
    errors = delta.errors(estimates.gradients)
    return np.where(known, estimates.values, np.nan), np.where(known, errors, np.nan)


def row_names(labels: pd.DataFrame, bare: Collection[str]) -> list[str]:
    """A name for each row, such as "cyl: 6 - 4, am = 1". The `bare` columns come first."""
    first = [name for name in labels if name in bare]
    rest = [name for name in labels if name not in bare]
    names = []
    for row in labels.to_dict("records") if labels.shape[1] else [{}] * len(labels):
        head = ": ".join(str(row[name]) for name in first if row[name] != "dY/dX")
        parts = [head] * bool(head) + [f"{name} = {_short(row[name])}" for name in rest]
        names.append(", ".join(parts) or "Mean")
    return names


def check_free(names: Iterable[str], taken: Collection[str]) -> None:
    for name in names:
        if name in taken:
            raise EnsembleFormulaError(
                f"The result has a column {name!r} of its own. Rename yours, in the table and in "
                "the formula."
            )


def check_size(count: int, most: int, what: str, remedy: str) -> None:
    if count > most:
        raise EnsembleFormulaError(f"That makes {count:,} {what}; the limit is {most:,}. {remedy}")


def _short(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
