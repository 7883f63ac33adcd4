"""One set of folds for all members: random, stratified, by group, forward in time, or given."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Positions
from ..checks import check_count
from ..core.folds import Folds
from ..core.response import Response
from ..core.training import Functions, RowValues, Training, row_values
from ..errors import EnsembleFormulaError
from ..formula import Frame
from ..runtime import rng
from .copies import find_copies


class Splitter(Protocol):
    """A scikit-learn splitter, such as `KFold`."""

    def get_n_splits(self) -> int: ...


class Division(NamedTuple):
    folds: Folds
    # What counts as one observation in a standard error: a group, or a row with its copies.
    units: Positions | None
    copies: Positions | None


def make_folds(
    training: Training,
    folds: int | RowValues | Splitter,
    groups: RowValues,
    time: RowValues,
    stream: rng.Stream,
    functions: Functions,
) -> Division:
    """The folds that the options of `ensemble` describe. No row is predicted from its copies."""
    codes = None if groups is None else row_order("groups", groups, training.frame, functions)
    copies = find_copies(training.frame)
    units = copies if codes is None else codes
    dealt = time is None and isinstance(folds, Real)
    made = _chosen_folds(training, folds, units if dealt else codes, time, stream, functions)
    # Dealing keeps copies together only when they are what is dealt.
    if copies is not None and not (dealt and codes is None):
        made = _without_copies(made, copies)
    return Division(made, units, copies)


def _without_copies(folds: Folds, copies: Positions) -> Folds:
    """The same held-out rows, each fold fitted without their copies."""
    training = np.array([rest & ~np.isin(copies, copies[test]) for rest, test in folds])
    if np.array_equal(training, [rest for rest, _ in folds]):
        return folds
    if not training.any(axis=1).all():
        raise EnsembleFormulaError(
            "In one fold, every row to learn from is a copy of a held-out row. Drop the copies "
            "with drop_duplicates(), or give folds as a number, without groups and time."
        )
    return replace(folds, training=training)


def _chosen_folds(
    training: Training,
    folds: Any,
    groups: Positions | None,
    time: RowValues,
    stream: rng.Stream,
    functions: Functions,
) -> Folds:
    if isinstance(folds, Real):
        count = check_count("folds", folds, least=2)
        if time is not None:
            times = row_order("time", time, training.frame, functions)
            return _forward(times, count, groups)
        return random_folds(training.kind, training.response, count, groups, stream)
    if time is not None:
        raise EnsembleFormulaError("time= makes its own folds. Give folds as a number with it.")
    if hasattr(folds, "get_n_splits"):
        made = _from_splitter(folds, training, groups, stream)
    else:
        numbers = row_order("folds", folds, training.frame, functions) + 1
        if numbers.max() < 2:
            raise EnsembleFormulaError("folds puts every row in one fold. It needs at least two.")
        made = Folds(numbers, f"{numbers.max()} given folds")
    if groups is not None and any(np.isin(groups[test], groups[rest]).any() for rest, test in made):
        raise EnsembleFormulaError(
            "These folds put a group on both sides of a split. Give folds as a number, so that "
            "groups are dealt whole."
        )
    return made


def random_folds(
    kind: Response, response: NDArray[Any], count: int, groups: Positions | None, stream: rng.Stream
) -> Folds:
    """Rows or whole groups dealt in turn, class by class; never more folds than there are units."""
    units = np.arange(len(response)) if groups is None else np.unique_inverse(groups)[1]
    sizes = np.bincount(units)
    dealt = "rows" if groups is None else "groups"
    if len(sizes) < 2:
        raise EnsembleFormulaError(f"Cross-validation needs at least two {dealt}. Add more.")
    count = min(count, len(sizes))
    strata = kind.strata(response)
    classes = np.zeros(len(sizes)) if strata is None else np.bincount(units, strata) / sizes
    # Groups of like size are neighbours, so that dealing in turn gives folds of like size.
    order = np.lexsort((stream.uniform(len(sizes)), np.frexp(sizes)[1], classes.round()))
    numbers = np.empty(len(sizes), dtype=np.int64)
    numbers[order] = np.arange(len(sizes)) % count + 1
    description = f"{count} {'random' if strata is None else 'stratified'} folds"
    if groups is not None:
        description += f" of {len(sizes)} groups"
    return Folds(numbers[units], description, independent=groups is None)


def units_of_scoring(
    groups: RowValues, frame: Frame, functions: Functions = None
) -> Positions | None:
    """What counts as one observation in a standard error: a group, or a row with its copies."""
    return find_copies(frame) if groups is None else row_order("groups", groups, frame, functions)


def row_order(name: str, given: RowValues, frame: Frame, functions: Functions) -> Positions:
    """The rank of each of a frame's rows among an argument's distinct values."""
    values = row_values(name, given, frame.table, functions).iloc[frame.rows]
    codes = pd.factorize(_as_times(values) if name == "time" else values, sort=True)[0]
    if (codes < 0).any():
        label = frame.table.index[frame.rows[codes.argmin()]]
        raise EnsembleFormulaError(
            f"{name} is missing in row {label}. Fill it in, or drop the row."
        )
    return codes


def _as_times(values: pd.Series) -> pd.Series:
    """Values that sort in the order of time. Of text, only ISO dates can be known to."""
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        return values
    if values.dtype.kind in "fiubmM":
        return values
    values = values.astype(object)
    if not any(isinstance(each, str | bytes) for each in values.unique()):
        return values.infer_objects()
    try:
        return pd.to_datetime(values, format="ISO8601", utc=True)
    except (ValueError, TypeError) as error:
        raise EnsembleFormulaError(
            "time holds text that is not a date such as 2024-01-31, so its order is unknown. "
            "Convert it to dates, as with pd.to_datetime(column, format=...), to numbers, or to "
            "an ordered categorical."
        ) from error


def _forward(times: Positions, count: int, groups: Positions | None) -> Folds:
    """Periods of like size, each predicted from those before. Equal times stay together."""
    sizes = np.bincount(times)
    starts = (sizes.cumsum() - sizes) * (count + 1) // len(times)
    numbers = np.unique_inverse(starts)[1][times]
    if not numbers.any():
        raise EnsembleFormulaError("time has too few distinct values to predict from the past.")
    made = Folds(numbers, f"{numbers.max()} folds forward in time", forward=True)
    if groups is None:
        return made
    training = np.array([past & ~np.isin(groups, groups[test]) for past, test in made])
    if not training.any(axis=1).all():
        raise EnsembleFormulaError(
            "Every group of the past goes on into a later period, so a fold cannot both keep "
            "groups apart and run forward. Pass time= to forecast known groups, or groups= to "
            "predict new ones."
        )
    return Folds(numbers, made.description, forward=True, training=training)


def _from_splitter(
    splitter: Any, training: Training, groups: Positions | None, stream: rng.Stream
) -> Folds:
    name, size = type(splitter).__name__, len(training)
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy(splitter)
        splitter.random_state = stream.seed()
    try:
        splits = list(splitter.split(np.empty((size, 0)), training.response, groups))
    except ValueError as error:
        raise EnsembleFormulaError(f"{name} could not make folds: {error}") from error
    numbers, masks = np.zeros(size, dtype=np.int64), np.zeros((len(splits), size), dtype=bool)
    for fold, (rest, test) in enumerate(splits):
        masks[fold, rest] = True
        if numbers[test].any() or masks[fold, test].any():
            raise EnsembleFormulaError(
                f"{name} holds a row out more than once, or trains on it too. Use a splitter "
                "that does neither, such as KFold, GroupKFold or TimeSeriesSplit."
            )
        numbers[test] = fold + 1
    return Folds(numbers, f"{len(splits)} folds of {name}", training=masks)
