"""The part of an ensemble that predicts: its members, its combiner and its intervals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Positions
from ..core.declaring.records import per_row, record
from ..core.fit import QUANTILES, Fit
from ..core.folds import Folds
from ..core.level_averaging import average_jointly
from ..core.new_rows import new_rows
from ..core.outcomes import Outcomes
from ..core.quantiles import checked_shares, quantile_names
from ..core.sums import Addend, MemberSum
from ..core.training import Table
from ..errors import EnsembleFormulaError
from ..evaluation.extrapolation import Guard, rows_outside
from ..evaluation.held_out import HeldOut, complete_rows
from ..evaluation.members import estimates_once, joint_design
from ..formula import Design, Frame, as_table
from ..formula.profile import numeric_columns
from .combining.combiners import Combiner, Evidence, Weighted
from .combining.methods import Combining
from .conformal import Calibration, calibrate, calibrate_as_version_1, forecast_of, support_of


@record
class CombinedFit(Fit):
    """The Fit that holds Fits. Every field here is read by prediction, or holds rows."""

    _internal: ClassVar[str] = """
        bounds calibration combiner folds groups guards ordinary_reach own_members predictions
    """

    spec: Combining
    combiner: Combiner
    # The members that `ensemble` fitted. Those of `average` and `stack` are in the spec.
    own_members: dict[str, Fit] | None = None
    # For the members whose inputs are held in range.
    guards: dict[str, Guard] = field(default_factory=dict)
    # Further than this beyond a training range, in its widths, a row gets the widest interval.
    # Version 1 had no such rule, and its symmetric intervals are kept.
    ordinary_reach: float | None = None
    # The least and the most that can be predicted.
    bounds: tuple[float, float] | None = None
    # Of the intervals. It is worked out on first use, and filled in when the rows are dropped.
    calibration: Calibration | None = None
    # Held-out predictions, shape (members, training rows, *shape of an estimate).
    predictions: Floats | None = per_row()
    groups: Positions | None = per_row()
    folds: Folds | None = per_row()

    @property
    def members(self) -> dict[str, Fit]:
        """The fitted members, by name."""
        return dict(self.own_members or self.given_members)

    @property
    def given_members(self) -> Mapping[str, Fit]:
        return self.spec.fitted_members

    @property
    def learned_from_rows(self) -> bool:
        return self.own_members is not None or self.spec.learns

    @cached_property
    def design(self) -> Design:
        """With every column that prediction reads, a stacker's own included."""
        design = joint_design(self.sample.design, self.members)
        return replace(design, columns=design.columns | self.combiner.columns)

    def estimate(self, frame: Frame) -> Floats:
        return self.shared_estimates(frame.table.iloc[frame.rows], {})

    def shared_estimates(self, table: pd.DataFrame, known: dict[int, Floats]) -> Floats:
        def combined(rows: pd.DataFrame) -> Floats:
            asked = known if rows is table else {}
            parts = [
                self.guards[name].estimates(member, rows)
                if name in self.guards
                else estimates_once(member, rows, asked)
                for name, member in compress(self.members.items(), self.combiner.used)
            ]
            return self._bounded(self.combiner.combine(np.array(parts), self.kind, rows))

        # Combiners are not linear, so unseen levels are averaged over after combining.
        return average_jointly(combined, table)

    def usable_rows(self, data: Table) -> Frame:
        """Every row: each member that is asked decides what it can predict."""
        return self.design.evaluate(as_table(data), predictors=False)

    def _bounded(self, estimates: Floats) -> Floats:
        return estimates if self.bounds is None else np.clip(estimates, *self.bounds)

    def _estimate_own(self, frame: Frame) -> Floats:
        if self.predictions is None:
            return self.estimate(frame)
        estimates, table = self.predictions[self.combiner.used], frame.table.iloc[frame.rows]
        return self._bounded(self.combiner.combine(estimates, self.kind, table))

    def as_sum(self) -> MemberSum | None:
        rule = self.combiner
        if type(rule) is not Weighted or self.bounds is not None or (rule.weights < 0).any():
            return None
        weighted = compress(zip(rule.weights, self.members.items(), strict=True), rule.used)
        return MemberSum(
            [
                Addend(w, partial(self.guards[name].estimates, fit) if name in self.guards else fit)
                for w, (name, fit) in weighted
            ]
        )

    def held_out_estimates(self) -> tuple[Outcomes, Floats] | None:
        if self.predictions is None:
            return None
        held_out, estimates = self._cross_validated
        return held_out.outcomes, estimates

    def _interval_kinds(self) -> tuple[str, ...]:
        return () if self.kind.interval_range is None else ("prediction",)

    def _prediction_types(self) -> tuple[str, ...]:
        return (*self.kind.prediction_types, *["quantiles"] * bool(self._interval_kinds()))

    def _prediction_options(self) -> tuple[str, ...]:
        return ("quantiles",) * bool(self._interval_kinds())

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        if kind != "quantiles":
            if "quantiles" in options:
                raise EnsembleFormulaError('quantiles= needs type="quantiles".')
            return super()._predict(frame, kind)
        shares = checked_shares(options.get("quantiles", QUANTILES))
        limits = self._limits(frame, 2 * shares - 1)[1]
        return pd.DataFrame(limits, columns=quantile_names(shares))

    def _interval(
        self, frame: Frame, kind: str, interval: str, level: float, **options: Any
    ) -> pd.DataFrame:
        if kind == "quantiles" or options:
            raise EnsembleFormulaError("Ask for either an interval or quantiles, not both.")
        fit, limits = self._limits(frame, np.array([-level, level]))
        return pd.DataFrame({"fit": fit, "lwr": limits[:, 0], "upr": limits[:, 1]})

    def _limits(self, frame: Frame, levels: Floats) -> tuple[Floats, Floats]:
        """The estimates, and `Calibration.limits` around them."""
        if (calibration := self._calibration) is None:
            raise self._no_held_out_rows()
        with new_rows(quiet=True) as call:
            call.level_variance = None
            fit = self._estimate_own(frame) if self.is_training(frame) else self.estimate(frame)
            # Members that averaged over unseen levels leave word of their spread.
            variance, call.level_variance = call.level_variance, None
        if variance is not None and len(variance) != len(frame):
            variance = None
        table, far = frame.table.iloc[frame.rows], np.zeros(len(frame), dtype=bool)
        if self.ordinary_reach is not None:
            far = rows_outside(self._asked(), table, self.ordinary_reach)
        variables, columns = self._predictors(table) if calibration.reads_rows else ({}, {})
        limits = calibration.limits(fit, columns | variables, levels, far, variance)
        return fit, self._bounded(limits)

    def _predictors(self, table: pd.DataFrame) -> tuple[dict[str, NDArray[Any]], dict[str, Floats]]:
        """The variables that the models read, and the numeric columns that those are made of."""
        variables: dict[str, NDArray[Any]] = {}
        columns: dict[str, Floats] = {}
        read = set[str]()
        for design in (model.design for model in self._asked()):
            if (labels := {each.label for each in design.variables}) <= read:
                continue
            read |= labels
            frame = design.evaluate(table, unseen={})
            columns = numeric_columns(frame) | columns
            for variable, values in zip(design.variables, frame.values, strict=True):
                parts = values.T if variable.suffixes else [values]
                for suffix, part in zip(variable.suffixes or [""], parts, strict=True):
                    variables.setdefault(variable.name + suffix, part)
        return variables, columns

    def _asked(self) -> list[Fit]:
        """The models that read new rows, at any depth."""
        used = compress(self.members.values(), self.combiner.used)
        return [
            model
            for member in used
            for model in (member._asked() if isinstance(member, CombinedFit) else [member])
        ]

    @cached_property
    def _calibration(self) -> Calibration | None:
        if self.predictions is None or not self._interval_kinds():
            return self.calibration
        held_out, estimates = self._cross_validated
        if self.ordinary_reach is None:
            return calibrate_as_version_1(held_out.outcomes, estimates)
        training, rows, forecast = self.rows(), held_out.rows, None
        variables, columns = self._predictors(training.frame.table.iloc[training.frame.rows])
        if self.folds is not None and self.folds.forward:
            forecast = forecast_of(self.folds.numbers, columns, self.spec.dependence()[1], rows)
        every_row = Outcomes(self.kind, training.response, training.weights_or_ones, self.groups)
        return calibrate(
            held_out.outcomes,
            estimates,
            {name: values[rows] for name, values in variables.items()},
            self._evidence.folds().numbers[np.searchsorted(self._evidence.held_out.rows, rows)],
            support_of(every_row.take(every_row.weights > 0)),
            forecast,
        )

    @cached_property
    def _evidence(self) -> Evidence:
        if self.predictions is None or self.training is None:
            raise self._no_held_out_rows()
        held_out, spec = complete_rows(self.predictions, self.training, self.groups), self.spec
        learn = spec.learn_weights if spec.learns else None
        return Evidence(held_out, self.members, self.training, self.folds, learn, spec.threads)

    @cached_property
    def _cross_validated(self) -> tuple[HeldOut, Floats]:
        """The rows that have an estimate from a combiner that never saw them, and those."""
        estimates = self._bounded(self.combiner.cross_validated(self._evidence))
        held_out, known = self._evidence.held_out, self.kind.estimated(estimates)
        return held_out if known.all() else held_out.take(known), estimates[known]

    def _no_held_out_rows(self) -> EnsembleFormulaError:
        return EnsembleFormulaError(
            "This needs held-out rows, and the average has none. Pass rows that the members did "
            "not see: average(members, data)."
        )
