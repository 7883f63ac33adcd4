"""From influence functions to a coefficient table."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...arrays import Floats, Positions
from ...checks import print_settings
from ...core.declaring.records import record
from ...core.fit import Statistic
from ...core.inference.coefficients import Block, CoefficientTable, Vcov
from ...core.training import Table
from ...errors import EnsembleFormulaError
from ...render.summary import Summary
from .learner.ridge import unit_sums
from .study import Study


class Estimate(NamedTuple):
    """Estimates, (p,), whose errors are about the sums of the rows' `influence`, (p, rows)."""

    values: Floats
    influence: Floats


def stacked(estimates: Iterable[Estimate]) -> Estimate:
    return Estimate(*map(np.concatenate, zip(*estimates, strict=True)))


def pooled(splits: Sequence[Estimate], units: Positions | None) -> tuple[Floats, Floats]:
    """The mean over splits, and its covariance, which counts the spread among them."""
    values = np.array([split.values for split in splits])
    spread = values - values.mean(axis=0)
    covariance = spread.T @ spread
    for split in splits:
        sums = unit_sums(split.influence, units)
        covariance += sums @ sums.T
    return values.mean(axis=0), covariance / len(splits)


@record
class InfluenceTable(CoefficientTable):
    """What `Effects` and `TreatmentEffect` share. `notes` are the sentences under the table."""

    names: tuple[str, ...]
    estimates: Floats
    covariance: Floats
    df: float
    nobs: int
    n_dropped: int
    n_groups: int | None
    standard_errors: str
    heading: str
    notes: tuple[str, ...]

    @property
    def coefficient_names(self) -> list[str]:
        return list(self.names)

    @property
    def test_df(self) -> float:
        return self.df

    def footer(self) -> dict[str, Statistic]:
        return {"nobs": Statistic("Observations", self.nobs)}

    def glance(self) -> pd.DataFrame:
        """One row that describes the analysis.

        Returns
        -------
        DataFrame
            `df`, the degrees of freedom of the tests, and `nobs`.
        """
        return pd.DataFrame([{"df": self.df, "nobs": self.nobs}])

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The table as `summary(lm)` prints it, with how it was made.

        Parameters
        ----------
        digits : int, optional
            The significant digits to show; by default, 4.
        scipen : int, default 0
            As R's option: the larger, the more rarely numbers are in scientific notation.

        Returns
        -------
        Summary
            It prints as text, and shows as tables in a notebook.
        """
        digits, scipen = print_settings(digits, scipen)
        rows = f"Rows: {self.nobs}"
        if self.n_groups:
            rows += f" in {self.n_groups} groups"
        if self.n_dropped:
            rows += f" ({self.n_dropped} deleted due to missingness)"
        lines = (f"{rows}. Standard errors: {self.standard_errors}.", *self.notes)
        return Summary(
            textwrap.fill(self.heading, 80),
            "",
            *self._body(digits, scipen),
            "",
            "\n".join(textwrap.fill(line, 80) for line in lines),
        )

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _body(self, digits: int, scipen: int) -> list[Block]:
        return ["Coefficients:", self._test_blocks(digits, scipen, self._covariance())[-1]]

    @property
    def _estimates(self) -> Floats:
        return self.estimates

    def _covariance(self) -> Floats:
        return self.covariance[np.ix_(self._estimated, self._estimated)]

    def _robust_covariance(self, vcov: Vcov, data: Table | None) -> Floats:
        """A table that asks all its columns for robust errors finds these robust already."""
        if isinstance(vcov, str) and (
            vcov in ("HC0", "HC1", "HC2", "HC3")
            or self.standard_errors == f"clustered by {vcov.strip(' ~')}"
        ):
            return self._covariance()
        raise EnsembleFormulaError(
            f"These standard errors are {self.standard_errors} already. For other clusters, "
            "estimate again with groups=, since the models must keep them apart too."
        )


def described(study: Study) -> dict[str, Any]:
    """The fields of a table that describe its rows."""
    return {
        "df": study.n_units - 1,
        "nobs": len(study),
        "n_dropped": len(study.training.dropped),
        "n_groups": study.n_units if study.clustered_by else None,
        "standard_errors": study.standard_errors,
    }
