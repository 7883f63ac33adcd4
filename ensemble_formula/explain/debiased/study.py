"""The rows, response and variables that an analysis reads, from a formula or from a fit."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from ...arrays import Floats, Positions
from ...checks import check_choice
from ...core.declaring.records import record
from ...core.fit import Fit
from ...core.response import Classes, Columns, Numbers
from ...core.spec import Spec
from ...core.training import Functions, RowValues, Table, Training, columns_named
from ...errors import EnsembleFormulaError, did_you_mean, shown, warn
from ...evaluation.copies import find_copies
from ...evaluation.making_folds import row_order
from ...evaluation.preparing import counted_rows, prepare_without_identifiers, without_idle_rows
from ...formula import Design, Frame, Term, Variable, as_table, identifiers
from ...formula.design import check_finite
from ...formula.values.vectors import listing, missing_rows
from .learner.adjuster import Adjuster

LEAST_ROWS = 20
_LEAST_GROUPS = 3
_FEW_GROUPS = 20
# A factor with more levels than this is taken out as fixed effects, which costs less.
_MOST_PLAIN_LEVELS = 30


@record
class _Reader(Spec):
    """Reads a formula's rows as every model does."""

    name: ClassVar[str] = "This analysis"
    na_actions: ClassVar[tuple[str, ...]] = ("learn",)
    takes_offsets = True

    def fit_training(self, training: Training) -> Fit:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Study:
    """`units` are independent of one another: groups, or rows with their copies. None: rows."""

    training: Training
    units: Positions | None
    copies: Positions | None
    clustered_by: str | None
    # Positions in the design's variables, less identifiers.
    variables: tuple[int, ...]
    functions: Functions
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.training)

    @property
    def frame(self) -> Frame:
        return self.training.frame

    @property
    def design(self) -> Design:
        return self.frame.design

    @cached_property
    def weights(self) -> Floats:
        weights = self.training.weights_or_ones
        return weights / weights.mean()

    @property
    def n_units(self) -> int:
        return len(self) if self.units is None else int(self.units.max()) + 1

    @cached_property
    def outcomes(self) -> Floats:
        """(outcomes, rows): the numbers, the second of two classes, or each of several."""
        kind = self.training.kind
        targets = kind.targets(self.training.response).reshape(len(self), -1).T
        return np.array(targets[1:] if len(targets) == 2 else targets, dtype=np.float64)

    @property
    def outcome_label(self) -> str:
        kind = self.training.kind
        if not isinstance(kind, Classes):
            return kind.label
        event = f"{kind.label} = {kind.levels[1]}" if kind.width == 2 else f"each {kind.label}"
        return f"the probability of {event}"

    @property
    def standard_errors(self) -> str:
        return f"clustered by {self.clustered_by}" if self.clustered_by else "robust"

    def take(self, rows: Positions) -> Study:
        units, copies = (
            None if each is None else np.unique_inverse(each[rows])[1]
            for each in (self.units, self.copies)
        )
        return replace(self, training=self.training.take(rows), units=units, copies=copies)

    def columns(self, variables: Iterable[int]) -> set[str]:
        design = self.design
        return {name for i in variables for name in design.columns_of(design.variables[i])}

    def apart_from(self, columns: Collection[str]) -> list[int]:
        """The variables that read none of these columns."""
        return [i for i in self.variables if self.columns([i]).isdisjoint(columns)]

    @cached_property
    def families(self) -> list[list[int]]:
        """Variables that share a column, as x and I(x^2) do: one cannot move without the other."""
        families: list[list[int]] = []
        for i in self.variables:
            own = self.columns([i])
            related = [each for each in families if own & self.columns(each)]
            families = [each for each in families if each not in related]
            families.append(sorted([i, *(j for each in related for j in each)]))
        return sorted(families)

    def family_of(self, name: object) -> list[int]:
        known = {
            key: family
            for family in self.families
            for i in family
            for key in (self.design.variables[i].label, *self.columns([i]))
        }
        if not isinstance(name, str) or name not in known:
            hint = did_you_mean(str(name), known) or f" It has {listing(list(known))}."
            raise EnsembleFormulaError(f"The formula has no variable {shown(name)}.{hint}")
        return known[name]

    def families_of(self, names: Any) -> list[list[int]]:
        """For one name or several, each family once."""
        listed = names if is_list_like(names) else [names]
        return list({each[0]: each for each in map(self.family_of, listed)}.values())

    def name_of(self, variables: Iterable[int]) -> str:
        return ", ".join(self.design.variables[i].name for i in variables)

    def coded(self, variables: Sequence[int]) -> tuple[list[str], Floats]:
        """`lm`'s names and columns, (columns, rows), for these variables' main effects."""
        used = (_without_unused(self.design.variables[i], self.frame.values[i]) for i in variables)
        chosen, values = zip(*used, strict=True)
        terms = tuple(Term(each.label, (k,)) for k, each in enumerate(chosen))
        design = replace(self.design, variables=chosen, terms=terms, intercept=True)
        matrix = replace(self.frame, design=design, values=values).matrix()
        return list(design.column_names[1:]), matrix.T[1:]

    @cached_property
    def inputs(self) -> list[tuple[int, str, NDArray[Any]]]:
        """What the default learner reads: each input's variable, name and values."""
        inputs: list[tuple[int, str, NDArray[Any]]] = []
        for i in self.variables:
            variable, values = self.design.variables[i], self.frame.values[i]
            gaps = missing_rows(values)
            if variable.levels is None:
                columns = values.reshape(len(self), -1).T
                for suffix, column in zip(variable.suffixes or ("",), columns, strict=True):
                    filling = 0 if gaps.all() else np.median(column[~gaps])
                    inputs.append((i, variable.label + suffix, np.where(gaps, filling, column)))
                inputs.append((i, f"is.na({variable.label})", gaps.astype(np.float64)))
            else:
                codes = np.where(gaps, len(variable.levels), values).astype(np.int64)
                is_pair = len(variable.levels) == 2 and not gaps.any()
                name = variable.label + variable.levels[1] if is_pair else variable.label
                inputs.append((i, name, codes.astype(np.float64) if is_pair else codes))
        return [each for each in inputs if np.ptp(each[2])]

    def inputs_of(self, variables: Collection[int]) -> list[int]:
        return [k for k, (i, _, _) in enumerate(self.inputs) if i in variables]

    @cached_property
    def nested(self) -> list[int]:
        """Inputs that are factors with most rows in levels that one group has to itself."""
        if self.clustered_by is None or self.units is None:
            return []
        nested = []
        for k, (_, _, codes) in enumerate(self.inputs):
            if codes.dtype.kind != "f":
                levels = np.unique(codes * self.n_units + self.units) // self.n_units
                if (np.bincount(levels)[codes] == 1).mean() > 0.5:
                    nested.append(k)
        return nested

    @property
    def held_out_units(self) -> Positions | None:
        """A model cannot adjust for a group's own level without seeing the group's other rows."""
        return self.copies if self.nested else self.units

    @cached_property
    def adjuster(self) -> Adjuster:
        return Adjuster([each[2] for each in self.inputs], self.weights, self.held_out_units)

    def absorbed(self, inputs: Iterable[int]) -> list[int]:
        """Those to take out as fixed effects."""
        levels = self.adjuster.levels
        return [k for k in inputs if k in self.nested or levels(k) > _MOST_PLAIN_LEVELS]


def read_study(
    source: object,
    data: Table | None,
    weights: RowValues = None,
    groups: RowValues = None,
    na_action: str | None = None,
    complete: Collection[str] = (),
    exclude: Collection[str] = (),
) -> Study:
    """The study that a formula and a table describe, or that a fit was fitted to.

    The variables labelled `complete` may have no gaps, and `.` does not stand for `exclude`.
    """
    time, functions = None, None
    left_out: list[str] = []
    if isinstance(source, Fit):
        if weights is not None:
            raise EnsembleFormulaError(
                "A fit brings its own weights. Refit it with these, or pass a formula and data."
            )
        training, functions = _rows_of(source, data), source.spec.functions
        own_groups, time = source.spec.dependence()
        groups = own_groups if groups is None else groups
    elif isinstance(source, str):
        if data is None:
            raise EnsembleFormulaError("A formula needs its table. Pass it as data=.")
        table, reader = as_table(data), _Reader(source, weights=weights, na_action="learn")
        exclude = (*exclude, *columns_named(table, groups))
        training, left_out = prepare_without_identifiers(
            reader, table, counted_rows(reader, table), exclude, quiet=True
        )
    else:
        raise EnsembleFormulaError(
            f'Give a fitted model, or a formula such as "y ~ ." and data, not {shown(source)}.'
        )
    training = without_idle_rows(training)
    _check_response(training)
    ids = identifiers(training.frame, training.weights)
    design, notes = training.frame.design, []
    variables = tuple(i for i, each in enumerate(design.variables) if each.name not in ids)
    if left_out := [*left_out, *ids]:
        notes.append(f"Left out, as nearly every row has its own value: {', '.join(left_out)}.")
    needed = [i for i, each in enumerate(design.variables) if each.label in complete]
    training = _without_gaps(training, needed, "omit", notes)
    training = _without_gaps(training, variables, na_action, notes)
    frame = training.frame
    for i in variables:
        check_finite(design.variables[i].label, frame.values[i], frame.table, frame.rows)
    if len(training) < LEAST_ROWS:
        raise EnsembleFormulaError(
            f"Only {len(training)} rows can be used, and a flexible model needs at least "
            f"{LEAST_ROWS}. Use lm."
        )
    if not np.ptp(training.response):
        raise EnsembleFormulaError(
            f"{training.kind.label} is the same in every row used, so there is nothing to explain."
        )
    copies = find_copies(frame)
    units = copies = None if copies is None else np.unique_inverse(copies)[1]
    clustered_by = None
    if groups is not None:
        units = row_order("groups", groups, frame, functions)
        clustered_by = groups if isinstance(groups, str) else "the given groups"
    elif time is not None:
        units, clustered_by = _periods(row_order("time", time, frame, functions)), "period"
    elif copies is not None:
        notes.append(f"Rows that copy another, and count with it: {len(frame) - copies.max() - 1}.")
    if units is not None and (count := units.max() + 1) < _FEW_GROUPS:
        if count < _LEAST_GROUPS:
            raise EnsembleFormulaError(
                f"A standard error needs at least {_LEAST_GROUPS} groups, and there are {count}. "
                "Leave groups out, and put the column in the formula."
            )
        notes.append(f"There are only {count} groups, so the standard errors are rough.")
    return Study(training, units, copies, clustered_by, variables, functions, tuple(notes))


def _without_unused(variable: Variable, codes: NDArray[Any]) -> tuple[Variable, NDArray[Any]]:
    """Less the levels whose rows were all dropped. As in R, the contrasts then start afresh."""
    if variable.levels is None:
        return variable, codes
    used, recoded = np.unique_inverse(codes)
    if len(used) in (1, len(variable.levels)):
        return variable, codes
    levels = tuple(variable.levels[code] for code in used)
    return replace(variable, levels=levels, level_values=None, contrast=None), recoded


def _rows_of(fit: Fit, data: Table | None) -> Training:
    """With every variable that it reads. A combination's own rows may hold only the response."""
    training = fit.rows(data)
    frame = training.frame
    if len(frame.values) == len(fit.design.variables):
        return training
    whole = fit.design.evaluate(frame.table, response=True, unseen={})
    return replace(training, frame=whole.take(frame.rows))


def _check_response(training: Training) -> None:
    kind = training.kind
    kind.pick({Numbers: None, Classes: None}, "This analysis")
    if isinstance(kind, Columns):
        raise EnsembleFormulaError(
            f"The response {kind.label} has several columns. Use the share of successes, with "
            "the number of trials as weights."
        )
    if training.frame.design.has_offset:
        raise EnsembleFormulaError(
            "This analysis cannot use offset(). Write the response as a rate or a difference, as "
            "in I(count / exposure) ~ x with the exposure as weights."
        )


def _without_gaps(
    training: Training, variables: Sequence[int], na_action: str | None, notes: list[str]
) -> Training:
    """A value that is missing cannot be held fixed, so its row goes, unless most rows would."""
    gaps = training.frame.missing()[:, list(variables)]
    incomplete = gaps.any(axis=1)
    if na_action is not None:
        check_choice("na_action", na_action, ("omit", "learn"))
    if not incomplete.any():
        return training
    if na_action == "learn" or (na_action is None and incomplete.mean() > 0.5):
        every = training.frame.design.variables
        names = [every[i].name for i, own in zip(variables, gaps.T, strict=True) if own.any()]
        notes.append(
            f"{incomplete.sum()} of {len(gaps)} rows have gaps, in {listing(names)}. They are "
            "kept, and in them the missing values are not held fixed."
        )
        if na_action is None:
            warn(f'{notes[-1]} Pass na_action="omit" to drop them, or "learn" to accept this.')
        return training
    dropped = np.union1d(training.dropped, training.frame.rows[incomplete])
    return replace(training.take(np.flatnonzero(~incomplete)), dropped=dropped)


def _periods(times: Positions) -> Positions:
    """Runs of neighbouring times, long enough to be nearly independent, and many enough."""
    sizes = np.bincount(times)
    count = max(_FEW_GROUPS, round(math.sqrt(len(sizes))))
    return np.unique_inverse((sizes.cumsum() - sizes) * count // len(times))[1][times]
