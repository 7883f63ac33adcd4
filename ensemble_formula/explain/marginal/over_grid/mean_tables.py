"""Adjusted means or their contrasts, in families: their tests, limits and R's notes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ....arrays import Floats
from ....core.inference.delta_method import DeltaMethod, Linearised
from ....render.marginal.tables import means_summary
from ....render.summary import Summary
from ..results import TESTS, DerivedEstimates, row_names, with_errors
from .multiplicity import STEPWISE, Multiplicity
from .scales import Scale

COLUMNS = ("estimate", "std_error", "df", "statistic", "p_value", "conf_low", "conf_high")


@dataclass(frozen=True, eq=False)
class MeanEstimates:
    """Estimates on the link scale, with a row of `labels` each. `names` are one family's."""

    labels: pd.DataFrame
    by: list[str]
    names: list[str]
    estimates: Linearised
    delta: DeltaMethod
    standard_errors: str
    df: float
    nobs: int
    level: float
    adjust: str
    averaged_over: list[str]
    scale: Scale
    # Whether to show the estimates on the response's scale, and under what heading.
    undone: bool
    heading: str
    axis_label: str
    # Whether they are contrasts that have no meaning on the response's scale.
    stranded: bool = False
    all_pairs: bool = False

    @property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def tests(self) -> Floats:
        """(m, 4): the columns of TESTS. The tests are on the link scale."""
        values, errors = self._pair
        with np.errstate(all="ignore"):
            statistics = values / errors
        p_values = np.full(len(values), np.nan)
        for rows, family in self._families:
            p_values[rows] = family.p_values(statistics[rows])
        shown, slopes = self._shown_scale.undo(values)
        return np.column_stack([shown, errors * np.abs(slopes), statistics, p_values])

    def limits(self, level: float) -> Floats:
        values, errors = self._pair
        margins, known = np.full(len(values), np.nan), dict[int, float]()
        for rows, family in self._families:
            if family.count not in known or self.adjust in ("mvt", "scheffe"):
                known[family.count] = family.critical_value(level)
            margins[rows] = known[family.count] * errors[rows]
        return self._shown_scale.undo_limits(values, values - margins, values + margins)

    @cached_property
    def table(self) -> pd.DataFrame:
        numbers = dict(zip(TESTS, self.tests.T, strict=True))
        numbers["conf_low"], numbers["conf_high"] = self.limits(self.level).T
        numbers["df"] = np.where(np.isnan(self._pair[0]), np.nan, self.df)
        labels = {name: column.array for name, column in self.labels.items()}
        return pd.DataFrame(labels | {name: numbers[name] for name in COLUMNS})

    def as_coefficients(self) -> DerivedEstimates:
        slopes = self._shown_scale.undo(self._pair[0])[1]
        return DerivedEstimates(
            names=row_names(self.labels, ("contrast", "1")),
            tests=self.tests,
            limits=self.limits,
            gradients=self.estimates.gradients * slopes[:, None],
            delta=self.delta,
            df=self.df,
            nobs=self.nobs,
            standard_errors=self.standard_errors,
        )

    def summary(self, intervals: bool, tests: bool) -> Summary:
        table, normal = self.table, self.df == math.inf
        columns = {self.heading: "estimate", "SE": "std_error", "df": "df"}
        if intervals:
            names = ("asymp.LCL", "asymp.UCL") if normal else ("lower.CL", "upper.CL")
            columns |= dict(zip(names, ("conf_low", "conf_high"), strict=True))
        numbers = {heading: table[name].to_numpy() for heading, name in columns.items()}
        if tests:
            if self.undone:
                numbers["null"] = self.scale.undo(np.zeros(len(table)))[0]
            numbers["z.ratio" if normal else "t.ratio"] = self.tests[:, 2]
            numbers["p.value"] = self.tests[:, 3]
        return means_summary(
            self.labels, self.by, self.size, numbers, self._notes(intervals, tests)
        )

    @property
    def _shown_scale(self) -> Scale:
        return self.scale if self.undone else Scale()

    @cached_property
    def _pair(self) -> tuple[Floats, Floats]:
        return with_errors(self.estimates, self.delta)

    @cached_property
    def _families(self) -> list[tuple[np.ndarray, Multiplicity]]:
        """As in R, a family counts only its estimable members."""
        known = ~np.isnan(self._pair[0])
        size = len(known) if self.adjust == "none" else self.size
        groups = [each[known[each]] for each in np.arange(len(known)).reshape(-1, size)]
        gradients = self.estimates.gradients
        return [
            (rows, Multiplicity(self.adjust, self.df, gradients[rows], self.delta))
            for rows in groups
            if len(rows)
        ]

    def _notes(self, intervals: bool, tests: bool) -> list[str]:
        notes, name = [], self.scale.name
        if self.averaged_over:
            notes.append(
                f"Results are averaged over the levels of: {', '.join(self.averaged_over)}"
            )
        if self.stranded:
            notes.append(
                f"Note: contrasts are still on the {name} scale. Consider using\n      "
                "avg_comparisons() if you want contrasts on the response scale."
            )
        elif name and not self.undone:
            notes.append(f"Results are given on the {name} (not the response) scale.")
        adjusted = self.adjust != "none" and self.size > 1 and bool(self._families)
        if intervals:
            notes.append(f"Confidence level used: {self.level:.15g}")
            if adjusted:
                method = "bonferroni" if self.adjust in STEPWISE else self.adjust
                notes.append(f"Conf-level adjustment: {self._described(method, 'estimates')}")
            if self.undone:
                notes.append(f"Intervals are back-transformed from the {name} scale")
        if tests and adjusted:
            notes.append(f"P value adjustment: {self._described(self.adjust, 'tests')}")
        if tests and self.undone:
            notes.append(f"Tests are performed on the {name} scale")
        return notes

    def _described(self, method: str, members: str) -> str:
        first = self._families[0][1]
        counts = (~np.isnan(self._pair[0])).reshape(-1, self.size).sum(axis=1)
        alike = (counts == first.count).all()
        if method == "scheffe":
            return f"scheffe method with {f'rank {first.rank}' if alike else 'varying rank'}"
        if method == "tukey":
            family = f"comparing a family of {round(first.n_means, 2):g} estimates"
            return f"tukey method for {family if alike else 'varying family sizes'}"
        return f"{method} method for {first.count if alike else 'varying numbers of'} {members}"
