"""How far a member follows a trend beyond its training rows.

A line that meets one wild value, such as 99999 for "unknown", predicts wildly, and that one row
decides the held-out error. Yet a far-out value can also be true, and the line right. So wherever a
fold holds one, the member predicts both ways, and keeps the way that did better.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..arrays import Floats, Mask, Positions
from ..core.fit import Fit
from ..core.outcomes import Outcomes
from ..core.training import Training
from ..formula import Frame
from ..formula.profile import numeric_columns

# Distances past the ends of a variable's training range, in widths of that range.
NEAR = 0.25
FAR = 1.0


@dataclass(frozen=True, eq=False)
class Guard:
    """Holds a member's inputs and its estimates within `reach` widths of their training ranges."""

    # Shape (2, numeric columns of the frame): the least and the greatest finite value.
    ranges: Floats
    # The same for the table's columns that enter an expression, and for a numeric response.
    sources: dict[str, Floats]
    response: Floats | None
    reach: float = math.inf
    # Whether the member takes infinite values. If not, they stand at the ends of the range.
    takes_infinite: bool = False

    @classmethod
    def of(cls, training: Training, takes_infinite: bool = False) -> Guard:
        design, counted = training.frame.design, training.weights_or_ones > 0
        computed = [each for each in design.variables if each.column is None and not each.levels]
        sources = {
            name: np.array(training.ranges[name])
            for variable in computed
            for name in design.columns_of(variable)
            if design.columns[name].kind == "number" and name in training.ranges
        }
        has_range = training.kind.interval_range is not None
        response = _ranges(training.response[:, None], counted)[:, 0] if has_range else None
        ranges = _ranges(_numbers(training.frame), counted)
        return cls(ranges, sources, response, takes_infinite=takes_infinite)

    def hold(self, frame: Frame) -> Frame:
        held = numbers = _numbers(frame)
        if not self.takes_infinite:
            held = np.where(np.isinf(held), np.clip(held, *self.ranges), held)
        held = _within(held, self.ranges, self.reach)
        if np.array_equal(held, numbers, equal_nan=True):
            return frame
        if self.sources and self.reach < math.inf:
            # Terms such as x and I(x^2) offset each other only while they stay in step.
            table = frame.table.iloc[frame.rows]
            columns = {
                name: _within(table[name].to_numpy(float, na_value=np.nan), ends, self.reach)
                for name, ends in self.sources.items()
            }
            anew = _numbers(frame.design.evaluate(table.assign(**columns), unseen={}))
            held = np.where(np.isfinite(anew) & ~np.isclose(anew, numbers, 1e-9, 0), anew, held)
        return _with_numbers(frame, held)

    def bound(self, estimates: Floats) -> Floats:
        return estimates if self.response is None else _within(estimates, self.response, self.reach)

    def beyond(self, frame: Frame) -> Mask:
        """The rows that have a value out of reach."""
        numbers = _numbers(frame)
        moved = _within(numbers, self.ranges, self.reach) != numbers
        return np.asarray((moved & ~np.isnan(numbers)).any(axis=1))

    def estimates(self, member: Fit, table: pd.DataFrame) -> Floats:
        """Like `member.estimates(table)`."""
        frame = member.usable_rows(table)
        everywhere = member.kind.blank(len(table))
        everywhere[frame.rows] = self.bound(member.averaged_estimate(self.hold(frame)))
        return everywhere


def _ranges(numbers: Floats, counted: Mask) -> Floats:
    known = np.isfinite(numbers) & counted[:, None]
    low = numbers.min(axis=0, where=known, initial=np.inf)
    high = numbers.max(axis=0, where=known, initial=-np.inf)
    return np.where(low <= high, [low, high], 0.0)


def _within(values: Floats, ranges: Floats, reach: float) -> Floats:
    if reach == math.inf:
        return values
    low, high = ranges
    return np.clip(values, low - reach * (high - low), high + reach * (high - low))


def _numbers(frame: Frame) -> Floats:
    """The numeric variables side by side."""
    numeric = [each for each in frame.values if each.dtype.kind == "f"]
    return np.column_stack(numeric) if numeric else np.empty((len(frame), 0))


def _with_numbers(frame: Frame, numbers: Floats) -> Frame:
    values, start = list(frame.values), 0
    for position, each in enumerate(values):
        if each.dtype.kind == "f":
            stop = start + math.prod(each.shape[1:])
            values[position], start = numbers[:, start:stop].reshape(each.shape).copy(), stop
    return replace(frame, values=tuple(values))


@dataclass(frozen=True, eq=False)
class Trial:
    """A member's held-out estimates, `free` and `held` near the range, and which rows were far."""

    free: Floats
    held: Floats
    far: Mask

    @classmethod
    def blank(cls, training: Training) -> Trial:
        free, held = training.kind.blank(2, len(training))
        return cls(free, held, np.zeros(len(training), dtype=bool))

    @classmethod
    def of(cls, fit: Fit, guard: Guard | None, frame: Frame) -> Trial:
        # A log link can overflow, which only shows that the values should be held.
        with np.errstate(over="ignore"):
            free = fit.estimate(frame if guard is None else guard.hold(frame))
        if guard is None:
            return cls(free, free, np.zeros(len(frame), dtype=bool))
        near, far = replace(guard, reach=NEAR), replace(guard, reach=FAR)
        held = free.copy()
        if len(outside := np.flatnonzero(near.beyond(frame))):
            held[outside] = fit.estimate(near.hold(frame.take(outside)))
        # Values that are each in range can still be far from every row, as the estimate shows.
        ran_away = guard.response is not None and (far.bound(free) != free) & ~np.isnan(free)
        return cls(free, near.bound(held), far.beyond(frame) | ran_away)

    def record(self, rows: Positions, part: Trial) -> None:
        self.free[rows], self.held[rows], self.far[rows] = part.free, part.held, part.far

    def best_reach(self, outcomes: Outcomes) -> float | None:
        """NEAR or no limit, by the errors on the far rows; None if those tell nothing."""
        far = outcomes.take(self.far)
        with np.errstate(over="ignore", invalid="ignore"):
            free, held = (far.weights @ far.losses(e[self.far]) for e in (self.free, self.held))
        if math.isclose(free, held):
            return None
        return math.inf if free < held else NEAR


def rows_outside(models: list[Fit], table: pd.DataFrame, reach: float) -> Mask:
    """The rows that lie more than `reach` beyond the range of a column that a model reads."""
    outside, checked = np.zeros(len(table), dtype=bool), set[str]()
    for model in models:
        ranges = model.learned("ranges") or {}
        if ranges.keys() <= checked:
            continue
        checked |= ranges.keys()
        for name, values in numeric_columns(model.design.evaluate(table, unseen={})).items():
            if name in ranges:
                low, high = ranges[name]
                margin = reach * (high - low)
                outside |= (values < low - margin) | (values > high + margin)
    return outside
