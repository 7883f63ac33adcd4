"""The table's columns as a model uses them: numbers to move, or levels to switch between."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.fit import Fit
from ...core.training import Training
from ...errors import EnsembleFormulaError, did_you_mean, shown, silently
from ...formula import Variable, learn, quote
from ...formula.values.vectors import Unseen, listing
from .results import check_size

MOST_VALUES = 10_000


@dataclass(frozen=True)
class Levels:
    """Some values of a column, with R's text for each."""

    values: pd.Series
    labels: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: Sequence[int]) -> Levels:
        chosen = self.values.iloc[list(positions)].reset_index(drop=True)
        return Levels(chosen, [self.labels[i] for i in positions])

    def repeated(self, position: int, count: int) -> Any:
        return self.values.array.take(np.full(count, position))

    @staticmethod
    def of_numbers(numbers: Floats) -> Levels:
        return Levels(pd.Series(numbers), [f"{number:.15g}" for number in numbers])


@dataclass(frozen=True, eq=False)
class Predictor:
    """One column. `rows` are the training rows if `trained`, and else the user's."""

    fit: Fit
    name: str
    rows: pd.DataFrame
    trained: bool

    @cached_property
    def readers(self) -> dict[int, Variable]:
        """The variables of the formula that read it, by position."""
        design = self.fit.design
        return {i: v for i, v in enumerate(design.variables) if self.name in design.columns_of(v)}

    @property
    def is_time(self) -> bool:
        return self.fit.design.columns[self.name].kind in ("date", "timestamp")

    @cached_property
    def is_factor(self) -> bool:
        """Whether it has no values between its levels, as `x` has none in `factor(x)`."""
        column = self.fit.design.columns[self.name]
        if column.levels is not None or column.kind in ("text", "boolean"):
            return True
        if self.is_time or all(each.levels is None for each in self.readers.values()):
            return False
        between = np.median(self.numbers) + 1e-6 * np.pi * (np.ptp(self.numbers) or 1)
        unseen: dict[int, list[Unseen]] = {}
        row = self.rows.iloc[:1].assign(**{self.name: between})
        with silently():
            self.fit.design.evaluate(row, unseen=unseen)
        return bool(unseen.keys() & self.readers.keys())

    @cached_property
    def is_binary(self) -> bool:
        numbers = self.numbers
        return self.range == (0, 1) and bool(((numbers == 0) | (numbers == 1)).all())

    @cached_property
    def numbers(self) -> Floats:
        """Its finite values."""
        numbers = as_numbers(self.rows[self.name])
        if not (known := np.isfinite(numbers)).any():
            raise EnsembleFormulaError(f"{self.name} is missing in every row. Pass other data.")
        return numbers[known]

    @cached_property
    def range(self) -> tuple[float, float]:
        saved = {} if self.trained else self.fit.learned("ranges") or {}
        return saved.get(self.name) or (self.numbers.min(), self.numbers.max())

    @cached_property
    def levels(self) -> Levels:
        """Its distinct values, in R's order."""
        if not self.trained and (saved := self._saved_levels()):
            return saved
        if not (self.is_factor or self.is_time) and self.is_binary:
            return Levels.of_numbers(np.array([0.0, 1.0]))
        distinct = self.rows[self.name].dropna().drop_duplicates()
        check_size(len(distinct), MOST_VALUES, f"levels of {self.name}", "Merge some of them.")
        return sorted_levels(distinct)

    def chosen(self, given: object) -> Levels:
        """The values that a user lists, checked."""
        listed = [given] if isinstance(given, str) or not np.iterable(given) else given
        if not isinstance(listed, Collection) or isinstance(listed, Mapping) or not len(listed):
            raise EnsembleFormulaError(f"List the values of {self.name}, not {shown(given)}.")
        check_size(len(listed), MOST_VALUES, f"values of {self.name}", "List fewer.")
        if self.is_factor:
            return self.levels.take([self._position(each) for each in listed])
        try:
            if self.is_time:
                times = pd.Series(pd.to_datetime(list(listed)))
                return Levels(times, times.astype(str).tolist())
            numbers = np.array(list(listed), dtype=float)
        except (TypeError, ValueError):
            numbers = np.array([np.nan])
        if numbers.ndim > 1 or not np.isfinite(numbers).all():
            kind = "dates" if self.is_time else "finite numbers"
            raise EnsembleFormulaError(f"{self.name} takes {kind}, not {shown(given)}.")
        return Levels.of_numbers(numbers)

    def _position(self, value: object) -> int:
        if not np.ndim(value) and not pd.isna(value):  # type: ignore[arg-type]
            for key in (value, str(value)):
                if key in self._positions:
                    return self._positions[key]
        raise EnsembleFormulaError(
            f"{self.name} has no level {shown(value)}. It has {listing(self.levels.labels)}."
        )

    @cached_property
    def _positions(self) -> dict[object, int]:
        keys = (self.levels.labels, self.levels.values.tolist())
        return {key: i for each in keys for i, key in enumerate(each)}

    def _saved_levels(self) -> Levels | None:
        name, shares = quote(self.name), self.fit.learned("shares") or {}
        for i, variable in self.readers.items():
            whole = variable.column or variable.label in (f"factor({name})", f"as.factor({name})")
            if whole and variable.levels:
                levels = Levels(
                    pd.Series(variable.level_values or variable.levels), [*variable.levels]
                )
                return levels.take(np.flatnonzero(shares[i]).tolist()) if i in shares else levels
        return None


def sorted_levels(distinct: pd.Series) -> Levels:
    """Distinct values with no gap, in the order that R's `factor` gives them."""
    frame = learn("~ factor(x)", {"x": distinct.array})
    codes, first = np.unique(frame.values[0], return_index=True)
    labels = frame.design.variables[0].levels or ()
    values = distinct.iloc[frame.rows[first]].reset_index(drop=True)
    return Levels(values, [labels[code] for code in codes])


def predictors_of(fit: Fit, rows: pd.DataFrame, trained: bool) -> dict[str, Predictor]:
    return {name: Predictor(fit, name, rows, trained) for name in fit.design.columns}


def counted_rows(training: Training) -> Any:
    """The positions in the table of the training rows that have any weight."""
    return training.frame.rows[training.weights_or_ones > 0]


def model_columns(fit: Fit, table: pd.DataFrame, positions: Any) -> pd.DataFrame:
    """What the model reads of these rows. Text is coded once, and not in each prediction."""
    rows = table[list(fit.design.columns)].iloc[positions].reset_index(drop=True)
    text = [name for name, column in fit.design.columns.items() if column.kind == "text"]
    return rows.astype({name: "category" for name in text if rows[name].dtype == "str"})


def as_numbers(column: pd.Series) -> Floats:
    return pd.to_numeric(column.astype(object) if column.dtype == "category" else column).to_numpy(
        dtype=float, na_value=np.nan
    )


def column_names(argument: str, given: object, known: Collection[str], owner: str) -> list[str]:
    """One name or several, each among the columns of `owner`."""
    several = isinstance(given, list | tuple | Mapping | pd.Index | np.ndarray)
    names: list[Any] = [] if given is None else list(given) if several else [given]  # type: ignore[call-overload]
    for name in names:
        if not isinstance(name, str):
            raise EnsembleFormulaError(f"{argument} takes names of columns, not {shown(name)}.")
        if name not in known:
            hint = did_you_mean(name, known) or f" It has {listing(list(known)) or 'none'}."
            hint += " Name the column, and not its transform." * ("(" in name)
            raise EnsembleFormulaError(f"{argument}: {owner} has no column {name!r}.{hint}")
    return list(dict.fromkeys(names))
