"""The rows that a model is fitted to, and what a fit remembers of them."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..errors import EnsembleFormulaError, shown
from ..formula import Design, Frame, evaluate, impute, names_in, profile
from ..formula.imputation import typical
from ..formula.values.table_reader import TableReader, exact_list
from .response import Response


class OtherTable(Protocol):
    """A Polars or Arrow table."""

    @property
    def schema(self) -> Any: ...


Table: TypeAlias = pd.DataFrame | Mapping[Any, Any] | OtherTable
# A column name, an expression such as "age > 50", or one value per row.
RowValues: TypeAlias = str | ArrayLike | None
Functions: TypeAlias = Mapping[str, Callable[..., Any]] | None


@dataclass(frozen=True)
class Withheld:
    """Stands for an option's per-row values in a model saved without its rows."""

    shown: str

    def __repr__(self) -> str:
        return self.shown


def check_held(name: str, value: object) -> None:
    if isinstance(value, Withheld):
        raise EnsembleFormulaError(
            f"{name} was given as values, which the saved model does not hold. Pass {name}= again "
            "to update(), or save the model with keep_data=True."
        )


@dataclass(frozen=True, eq=False)
class Sample:
    """What a fit knows of its training rows without holding them."""

    design: Design
    nobs: int
    n_dropped: int
    # Positions in `design.variables` of those that had missing values to learn from.
    learned_missing: tuple[int, ...]
    # `Training.digest()`, filled in when a fit is saved without its rows.
    digest: str | None = None
    # As in `Training`, and filled in at the same time. Version 1 did not save them.
    shares: dict[int, NDArray[np.float64]] | None = None
    ranges: dict[str, tuple[float, float]] | None = None
    typical: dict[str, float | str] | None = None
    # By variable, for a member of an ensemble that cannot learn from gaps: what fills them.
    fillings: dict[int, NDArray[np.float64]] | None = None

    def described(self) -> str:
        """The number of rows, with R's note on those dropped."""
        note = f" ({self.n_dropped} deleted due to missingness)" if self.n_dropped else ""
        return f"{self.nobs}{note}"


@dataclass(frozen=True, eq=False)
class Training:
    """A model frame with its weights. `dropped` holds the table's rows lost to missing values."""

    frame: Frame
    weights: NDArray[np.float64] | None = None
    dropped: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    # After `imputed`: by variable, what filled its gaps.
    fillings: dict[int, NDArray[np.float64]] | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def response(self) -> NDArray[Any]:
        """Numbers, or class codes from 0."""
        assert self.frame.response is not None
        return self.frame.response

    @property
    def kind(self) -> Response:
        return Response.of(self.frame.design)

    @property
    def weights_or_ones(self) -> NDArray[np.float64]:
        return np.ones(len(self)) if self.weights is None else self.weights

    # These three are found on first use, so the fits inside folds and bags never pay for them.
    @cached_property
    def shares(self) -> dict[int, NDArray[np.float64]]:
        return profile.level_shares(self.frame, self.weights)

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return profile.column_ranges(self.frame, self.weights)

    @cached_property
    def typical(self) -> dict[str, float | str]:
        return profile.typical_columns(self.frame, self.weights)

    def for_prediction(self) -> dict[str, Any]:
        """The fields of `Sample` that stand in for these rows once a fit no longer holds them."""
        return {"shares": self.shares, "ranges": self.ranges, "typical": self.typical}

    def take(self, positions: NDArray[np.integer]) -> "Training":
        """Some of the rows, repeats allowed. Levels and bases stay those of the whole."""
        weights = None if self.weights is None else self.weights[positions]
        return Training(self.frame.take(positions), weights, fillings=self.fillings)

    def imputed(self) -> Self:
        """These rows with their gaps filled. A model fitted to them fills such gaps in new data."""
        values, with_gaps = self.frame.values, np.flatnonzero(self.frame.missing().any(axis=0))
        fillings = {i: typical(values[i], self.weights) for i in with_gaps.tolist()}
        return replace(self, frame=impute(self.frame, fillings), fillings=fillings or self.fillings)

    def reweighted(self, weights: NDArray[np.float64] | None) -> Self:
        return replace(self, weights=weights)

    def sample(self) -> Sample:
        gaps = self.frame.missing()
        learned = np.flatnonzero(
            (gaps if self.weights is None else gaps[self.weights > 0]).any(axis=0)
        )
        return Sample(
            self.frame.design,
            len(self),
            len(self.dropped),
            tuple(learned.tolist()),
            fillings=self.fillings,
        )

    def digest(self) -> str:
        """A checksum that recognises these rows later, and does not reveal them."""
        checksum = hashlib.sha256()
        for values in (self.response, *self.frame.values, self.weights, self.frame.offset):
            if values is None:
                continue
            # Single precision forgives the last digits lost in a text file.
            with np.errstate(over="ignore"):
                rounded = np.nan_to_num(values.astype(np.float32, order="C")) + 0
            checksum.update(rounded.tobytes())
        return checksum.hexdigest()


def row_values(
    name: str, given: RowValues, table: pd.DataFrame, functions: Functions = None
) -> pd.Series:
    """The values of an argument such as `weights=`, one for each row of the table, in its order."""
    check_held(name, given)
    if isinstance(given, str):
        if given in table.columns and name not in ("weights", "subset"):
            return pd.Series(TableReader(table).array(given), copy=True)
        return evaluate(given, table, functions)
    if isinstance(given, range) and len(given) != len(table):  # before it is spelt out
        raise _wrong_length(name, len(given), table)
    if np.ndim(given) != 1:  # type: ignore[arg-type]
        raise EnsembleFormulaError(
            f"{name} must be a column name, an expression or one value per row, not {shown(given)}."
        )
    if isinstance(given, pd.Series) and not given.index.equals(table.index):
        if not (given.index.is_unique and table.index.isin(given.index).all()):
            raise EnsembleFormulaError(
                f"The index of {name} does not match the table's. To match rows by position, "
                f"pass {name}.to_numpy()."
            )
        given = given.reindex(table.index)
    values = pd.Series(exact_list(given)).reset_index(drop=True)
    if len(values) != len(table):
        raise _wrong_length(name, len(values), table)
    return values


def _wrong_length(name: str, length: int, table: pd.DataFrame) -> EnsembleFormulaError:
    return EnsembleFormulaError(
        f"{name} has {length} values, but the table has {len(table)} rows. Give one value per "
        "row, or name a column."
    )


def columns_named(table: pd.DataFrame, *arguments: object) -> tuple[str, ...]:
    """The columns that arguments such as `weights=` and `groups=` read."""
    return tuple(
        column for each in arguments if isinstance(each, str) for column in names_in(each, table)
    )


def row_weights(
    given: RowValues, table: pd.DataFrame, functions: Functions = None
) -> NDArray[np.float64]:
    """Weights for every row of the table, NaN where missing."""
    values = row_values("weights", given, table, functions).infer_objects()
    if not pd.api.types.is_numeric_dtype(values):
        raise EnsembleFormulaError(f"weights must be numbers, not {values.dtype} values.")
    weights = values.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    if len(bad := np.flatnonzero((weights < 0) | np.isinf(weights))):
        raise EnsembleFormulaError(
            f"weights must be finite and not negative, but row {table.index[bad[0]]} has "
            f"{weights[bad[0]]:g}."
        )
    return weights


def row_mask(
    given: RowValues, table: pd.DataFrame, functions: Functions = None
) -> NDArray[np.bool_]:
    """Which rows `subset=` keeps. As in R, a missing answer drops the row."""
    values = row_values("subset", given, table, functions).convert_dtypes()
    if not pd.api.types.is_bool_dtype(values):
        raise EnsembleFormulaError(
            'subset must be true or false for each row, as in subset="age > 50".'
        )
    return values.to_numpy(dtype=bool, na_value=False)


def row_codes(name: str, given: RowValues, table: pd.DataFrame) -> NDArray[np.int64]:
    """Each row's group as a number from 0, in order of first appearance."""
    codes = pd.factorize(row_values(name, given, table))[0]
    if (codes < 0).any():
        raise EnsembleFormulaError(
            f"{name} is missing in row {table.index[codes.argmin()]}. Fill it in, or drop the row."
        )
    return codes
