"""The part of an ensemble that predicts: its members, its combiner and its intervals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..arrays import Floats, Positions
from ..core.fit import Fit
from ..core.folds import Folds
from ..core.level_averaging import average_jointly
from ..core.records import per_row, record
from ..core.training import Table
from ..errors import EnsembleFormulaError
from ..evaluation.extrapolation import Guard, rows_outside
from ..evaluation.held_out import HeldOut, complete_rows
from ..evaluation.members import estimates_once, joint_design
from ..formula import Design, Frame, as_table
from .combining.combiners import Combiner, Evidence
from .combining.methods import Combining
from .conformal import Calibration, calibrate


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

    def _interval_kinds(self) -> tuple[str, ...]:
        return () if self.kind.interval_range is None else ("prediction",)

    def _interval(
        self, frame: Frame, kind: str, interval: str, level: float, **options: Any
    ) -> pd.DataFrame:
        if (calibration := self._calibration) is None:
            raise self._no_held_out_rows()
        fit = self._predict(frame, kind).to_numpy()
        margins = calibration.margins(fit, level)
        if self.ordinary_reach is not None:
            table = frame.table.iloc[frame.rows]
            far = rows_outside(self._asked(), table, self.ordinary_reach)
            margins[far] = calibration.margins(calibration.predictions, level).max()
        lower, upper = self._bounded(fit - margins), self._bounded(fit + margins)
        return pd.DataFrame({"fit": fit, "lwr": lower, "upr": upper})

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
        return calibrate(held_out.outcomes, estimates)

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
