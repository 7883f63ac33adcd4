"""What new rows may hold that training did not: unseen levels, new gaps and far-off numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np

from ..arrays import Floats, Mask
from ..checks import check_choice
from ..errors import EnsembleFormulaError, warn
from ..formula import Design, Frame, impute
from ..formula.profile import numeric_columns
from ..formula.values.vectors import UNSEEN, Array, Unseen, listing, missing_rows, unseen_error
from .response import Response
from .training import Sample

NEW_LEVELS = ("average", "na", "error")
NA_ACTIONS = ("pass", "impute")
# A number is far off when it lies beyond the training range by this many times the range's width.
_FAR = 1.0
_MOST_NAMED = 5


class Predictor(Protocol):
    """What reading new rows, and averaging over their levels, ask of a fit."""

    @property
    def sample(self) -> Sample: ...
    @property
    def kind(self) -> Response: ...
    def learned(self, what: Literal["shares", "ranges", "typical"]) -> Any: ...
    def estimate(self, frame: Frame) -> Floats: ...


@dataclass(frozen=True)
class Averaged:
    """The rows of a table in which a model averaged over a factor, and by what shares."""

    rows: Mask
    levels: tuple[str, ...]
    shares: Floats

    def is_like(self, other: Averaged) -> bool:
        same_rows = self.levels == other.levels and np.array_equal(self.rows, other.rows)
        return same_rows and np.allclose(self.shares, other.shares)


@dataclass
class NewRows:
    """One call's choices, and what it and the models that it asks have met."""

    new_levels: str
    impute: bool
    warns_of_levels: bool
    warns_of_gaps: bool
    warns_of_ranges: bool
    levels: dict[str, list[str]] = field(default_factory=dict)
    equal_shares: bool = False
    gaps: dict[str, None] = field(default_factory=dict)
    far: dict[str, str] = field(default_factory=dict)
    # By row of the table: the variance among the predictions that were averaged over levels.
    level_variance: Floats | None = None

    # For `average_jointly`: by variable, what models averaged over in `table`; and while an
    # ensemble is `asking`, the level that its members are to take in each row instead.
    table: object = None
    averaged: dict[str, list[Averaged]] = field(default_factory=dict)
    asking: bool = False
    chosen: dict[str, Array] = field(default_factory=dict)

    def turn_to(self, table: object) -> None:
        if not self.asking and table is not self.table:
            self.table, self.averaged = table, {}

    def note_variance(self, frame: Frame, variance: Floats) -> None:
        if self.level_variance is None or len(self.level_variance) != len(frame.table):
            self.level_variance = np.zeros(len(frame.table))
        self.level_variance[frame.rows] = np.fmax(self.level_variance[frame.rows], variance)

    def messages(self) -> Iterator[str]:
        if self.levels and (self.warns_of_levels or self.equal_shares):
            named = [
                f"{name} ({listing(new[:_MOST_NAMED])}{', ...' * (len(new) > _MOST_NAMED)})"
                for name, new in self.levels.items()
            ]
            shares = (
                "in equal shares, since the saved model does not hold their training shares"
                if self.equal_shares
                else "by their training shares"
            )
            yield (
                f"Some rows have levels that the model never saw, in {_joined(named)}. They get "
                f"the mean prediction over the known levels, {shares}. In predict, "
                'new_levels="na" leaves them missing and new_levels="error" refuses them.'
            )
        if self.gaps and self.warns_of_gaps:
            remedy = (
                "The formula gives no value there, whatever is filled in."
                if self.impute
                else 'The model met no such gap in training. Pass na_action="impute" to fill in '
                "the training median or commonest level."
            )
            names = _joined(list(self.gaps), ", ")
            yield f"No prediction for rows with missing values in {names}. {remedy}"
        if self.far:
            yield (
                f"Some rows lie far outside the training data: {_joined(list(self.far.values()))}. "
                "Nothing supports those predictions. Check the units, and look for codes that "
                "stand for a missing value."
            )


_current: ContextVar[NewRows | None] = ContextVar("new_rows", default=None)


@contextmanager
def new_rows(
    new_levels: str | None = None,
    na_action: str | None = None,
    *,
    default: str = "average",
    quiet: bool = False,
    check_ranges: bool = True,
) -> Iterator[NewRows]:
    """Within this, all models treat new rows alike, and each kind of warning is given once.

    The outermost call decides, so an ensemble's choices reach its members at any depth. A choice
    that the user spelt out is not warned of. With `quiet`, only unseen levels are.
    """
    if (outer := _current.get()) is not None:
        yield outer
        return
    if new_levels is not None:
        check_choice("new_levels", new_levels, NEW_LEVELS)
    if na_action is not None:
        na_action = check_choice("na_action", str(na_action).removeprefix("na."), NA_ACTIONS)
    call = NewRows(
        new_levels or default,
        impute=na_action == "impute",
        warns_of_levels=new_levels is None,
        warns_of_gaps=not quiet and na_action != "pass",
        warns_of_ranges=check_ranges and not quiet,
    )
    token = _current.set(call)
    try:
        yield call
    finally:
        _current.reset(token)
    for message in call.messages():
        warn(message)


def read_new_rows(fit: Predictor, table: object) -> Frame:
    """The rows that the model can predict. A level to average over has the code UNSEEN."""
    call = _current.get() or NewRows("error", False, False, False, False)
    call.turn_to(table)
    design = fit.sample.design
    unseen: dict[int, list[Unseen]] | None = None if call.new_levels == "error" else {}
    frame = design.evaluate(table, unseen=unseen)
    if call.warns_of_ranges:
        _note_far_values(call, frame, fit.learned("ranges") or {})
    marked = _unseen_rows(call, fit, frame, unseen or {})
    if fit.sample.fillings:
        frame = impute(frame, fit.sample.fillings)
    gaps = frame.missing()
    if not marked and frame.offset is None and not gaps.any():
        return frame
    for i in fit.sample.learned_missing:
        gaps[:, i] = False
    # A number made from a level, as by as.numeric(g), cannot be averaged, and is imputed.
    from_levels = {i: rows for i, rows in marked.items() if design.variables[i].levels is None}
    for i, rows in marked.items():
        gaps[rows, i] = False
    wanted = dict(enumerate(gaps.T)) if call.impute and gaps.any() else {}
    if call.new_levels == "average":
        wanted |= {i: rows | wanted.get(i, False) for i, rows in from_levels.items()}
    offset_gaps = np.zeros(len(frame), bool) if frame.offset is None else np.isnan(frame.offset)
    if wanted or (call.impute and offset_gaps.any()):
        frame = _imputed(fit, frame, wanted, offset_gaps & call.impute)
        gaps &= frame.missing()
        offset_gaps = offset_gaps if frame.offset is None else np.isnan(frame.offset)
    unusable = gaps.any(axis=1) | offset_gaps
    if unusable.any():
        named = [design.variables[i].name for i in np.flatnonzero(gaps.any(axis=0))]
        named += [each.label for each in design.offsets if offset_gaps.any()]
        call.gaps |= dict.fromkeys(named)
    values = list(frame.values)
    for i, rows in marked.items():
        if call.new_levels == "na":
            unusable |= rows
        elif i not in from_levels:
            label, levels = design.variables[i].label, design.variables[i].levels or ()
            values[i] = np.where(rows, call.chosen.get(label, UNSEEN), values[i])
            call.averaged.setdefault(label, []).append(Averaged(rows, levels, shares_of(fit, i)))
    frame = replace(frame, values=tuple(values)) if marked else frame
    return frame.take(np.flatnonzero(~unusable)) if unusable.any() else frame


def shares_of(fit: Predictor, i: int) -> Floats:
    """The training shares of a factor's levels; equal ones if the model does not hold them."""
    known, size = fit.learned("shares"), len(fit.sample.design.variables[i].levels or ())
    return np.full(size, 1 / size) if known is None else np.asarray(known[i])


def _unseen_rows(
    call: NewRows, fit: Predictor, frame: Frame, unseen: Mapping[int, list[Unseen]]
) -> dict[int, Mask]:
    """By variable, the rows whose level had no training row, or none with any weight."""
    found = {i: list(each) for i, each in unseen.items()}
    shares = fit.learned("shares")
    for i, share in (shares or {}).items():
        variable = frame.design.variables[i]
        # R takes both booleans for known, whichever occurred.
        if np.count_nonzero(share) == len(share) or (
            call.new_levels == "error" and variable.levels == ("FALSE", "TRUE")
        ):
            continue
        if (rows := np.append(share == 0, False)[frame.values[i]]).any():
            levels = np.array(variable.levels, dtype=object)
            new = levels[np.unique(frame.values[i][rows])].tolist()
            if call.new_levels == "error":
                raise unseen_error(variable.label, new, levels[share > 0].tolist())
            found.setdefault(i, []).append(Unseen(rows, new))
    marked = {}
    for i, parts in found.items():
        variable = frame.design.variables[i]
        rows = np.logical_or.reduce([part.rows for part in parts])
        marked[i] = rows if variable.levels is not None else rows & missing_rows(frame.values[i])
        if call.new_levels == "average":
            call.equal_shares |= shares is None
            new = [label for part in parts for label in part.labels]
            met = dict.fromkeys(call.levels.get(variable.name, []) + new)
            call.levels[variable.name] = list(met)[: _MOST_NAMED + 1]
    return marked


def _imputed(fit: Predictor, frame: Frame, wanted: Mapping[int, Mask], offset_rows: Mask) -> Frame:
    """Columns are filled, not variables, so that x and I(x^2) stay in step."""
    fillings = fit.learned("typical")
    if fillings is None:
        raise EnsembleFormulaError(
            "This model was saved by an earlier version, without its training medians, so it "
            "cannot fill in a value. Fill it in yourself, or refit with update(data=...)."
        )
    filled = frame.design.evaluate(frame.table, unseen={}, fillings=fillings)
    values = list(frame.values)
    for i, rows in wanted.items():
        values[i] = np.where(rows, filled.values[i].T, values[i].T).T
    offset = filled.offset if offset_rows.any() else frame.offset
    return replace(frame, values=tuple(values), offset=offset)


def _note_far_values(
    call: NewRows, frame: Frame, ranges: Mapping[str, tuple[float, float]]
) -> None:
    if not len(frame):
        return
    for name, values in numeric_columns(frame).items():
        if name not in ranges:
            continue
        low, high = ranges[name]
        margin = _FAR * (high - low)
        few = len(values) < 9  # for which a loop is quicker than NumPy
        for value in values.tolist() if few else (np.fmin.reduce(values), np.fmax.reduce(values)):
            if value < low - margin or value > high + margin:
                shown = [_written(frame.design, name, each) for each in (value, low, high)]
                call.far[name] = "{} reaches {}, and its training range is {} to {}".format(
                    name, *shown
                )


def _written(design: Design, name: str, value: float) -> str:
    kind = design.columns[name].kind
    if kind in ("date", "timestamp") and np.isfinite(value):
        return str(np.datetime64(int(value), "D" if kind == "date" else "s"))
    return f"{value:.6g}"


def _joined(parts: list[str], mark: str = "; ") -> str:
    more = len(parts) - _MOST_NAMED
    return mark.join(parts[:_MOST_NAMED]) + (f"{mark}and {more:,} more" if more > 0 else "")
