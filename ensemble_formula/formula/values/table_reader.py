"""Tables and their columns, of every type, read as vectors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar

from ...errors import EnsembleFormulaError, did_you_mean
from .times import TIMES, as_dates, as_time, read_times
from .vectors import (
    LARGE,
    Array,
    Level,
    Unseen,
    Vector,
    from_integers,
    from_levels,
    has_large_values,
    known_codes,
    listing,
)

ColumnKind = Literal["number", "text", "boolean", "date", "timestamp"]

_FEW_ROWS = 64  # below this, a Python loop beats the fixed cost of pandas' hash tables
_NUMBERS = frozenset({"integer", "integer-na", "floating", "mixed-integer-float", "decimal"})
_DESCRIPTIONS = {
    "number": "numbers",
    "text": "text",
    "factor": "categories",
    "boolean": "booleans",
    "date": "dates",
    "timestamp": "timestamps",
}


@dataclass(frozen=True)
class Column:
    """The type that a column had in training. Only a categorical has `levels`."""

    kind: ColumnKind
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    whole: bool = False
    percent: bool = False  # a file had it as 5%, which was read as 0.05
    empty: bool = False  # no row had a value


_PLAIN_COLUMNS = {
    (kind, whole): Column(kind, whole=whole)
    for kind in ("number", "text", "boolean", "date", "timestamp")
    for whole in (False, True)
}


def as_table(data: object) -> pd.DataFrame:
    """A pandas, Polars or Arrow table, or a dict of columns, as a DataFrame of our own.

    >>> as_table({"x": [1, 2], 3: ["a", "b"]}).columns.tolist()
    ['x', '3']
    """
    table = data.copy(deep=False) if isinstance(data, pd.DataFrame) else _convert(data)
    if isinstance(table.columns, pd.MultiIndex):
        raise EnsembleFormulaError(
            "The table's columns have several levels of names. Give each column one name."
        )
    if table.columns.inferred_type != "string" or table.columns.hasnans:
        table.columns = pd.Index([str(name) for name in table.columns])
    return table


def _convert(data: Any) -> pd.DataFrame:
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "get_columns"):
        return pd.DataFrame({column.name: _from_polars(column) for column in data.get_columns()})
    if library == "pyarrow" and hasattr(data, "column_names"):
        return _from_arrow(data)
    if isinstance(data, Mapping):
        single = all(map(is_scalar, data.values()))
        try:
            return pd.DataFrame(
                {name: exact_list(each) for name, each in data.items()},
                index=[0] if single and data else None,
            )
        except (TypeError, ValueError) as error:
            raise EnsembleFormulaError(f"The dict does not make a table: {error}.") from error
    remedy = "Pass a pandas, Polars or Arrow table, or a dict of columns."
    if isinstance(data, pd.Series):
        remedy = "For one row write table.iloc[[i]], and for one column table[[name]]."
    elif isinstance(data, str):
        remedy = "To read a file, use read_table. The data comes second, after the formula."
    elif library == "polars" and hasattr(data, "collect"):
        remedy = "Call its collect() first."
    given = "None" if data is None else f"a {type(data).__name__}"
    raise EnsembleFormulaError(f"The data must be a table, not {given}. {remedy}")


def exact_list(values: Any) -> Any:
    """Keep pandas from making floats of a list of large ids that has a gap."""
    if isinstance(values, list | tuple) and any(type(v) is int and abs(v) >= LARGE for v in values):
        return np.array(values, dtype=object)
    return values


def _from_arrow(data: Any) -> pd.DataFrame:
    import pyarrow as pa

    from .arrow_columns import restored

    columns = [restored(*pair) for pair in zip(data.columns, data.schema, strict=True)]
    table = pa.table(columns, names=data.column_names).replace_schema_metadata(data.schema.metadata)
    return cast(pd.DataFrame, table.to_pandas(types_mapper=_arrow_dtype))


def _arrow_dtype(arrow_type: Any) -> pd.ArrowDtype | None:
    """Keep the types that NumPy would blur: dates, and integers or booleans with nulls."""
    exact = str(arrow_type).startswith(("date", "int", "uint", "bool"))
    return pd.ArrowDtype(arrow_type) if exact else None


def _from_polars(column: Any) -> Any:
    """Unlike Polars' own `to_pandas`, this keeps integers with gaps whole."""
    type_name = type(column.dtype).__name__
    if type_name == "Enum":
        # An Enum is R's plain factor: its levels have an order, but it is not "ordered".
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, pd.Index(column.dtype.categories.to_list()))
    if type_name in ("String", "Categorical"):
        return pd.array(column.cast(str).to_arrow(), dtype="str")
    if type_name == "Time":
        return pd.to_timedelta(column.to_physical().to_numpy(), unit="ns")
    if type_name in ("Int128", "UInt128") or column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if column.dtype.is_integer() and column.null_count():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(column.dtype.time_zone)
    return column.to_numpy()


def read_array(values: Any, name: str) -> Vector:
    """Read a NumPy or pandas array. The vector may share its memory."""
    dtype = values.dtype
    kind = dtype.kind
    if kind in "fiub":
        if isinstance(values, np.ndarray):
            data = np.asarray(values, np.float64).view()
            data.setflags(write=False)
        else:
            data = pd.Series(values).to_numpy(np.float64, na_value=np.nan)
        if kind in "iu" and has_large_values(data):
            exact = pd.Series(values).to_numpy(np.dtype(f"{kind}8"), na_value=0)
            return Vector("number", data, whole=True, exact=exact)
        return Vector("boolean" if kind == "b" else "number", data, whole=kind in "iu")
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [_plain(level) for level in dtype.categories.tolist()]
        vector = from_levels("factor", values.codes.astype(np.intp), levels)
        return replace(vector, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.StringDtype) or kind in "UT":
        return _read_text(values)
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return read_array(values.__arrow_array__().to_pandas().array, name)
    if isinstance(dtype, pd.PeriodDtype):
        return read_times(pd.DatetimeIndex(values.to_timestamp()))
    if kind == "M":
        return read_times(pd.DatetimeIndex(values))
    if kind == "m":
        return Vector("number", np.asarray(pd.to_timedelta(values).total_seconds(), np.float64))
    return _read_objects(np.asarray(values, dtype=object), name)


def _plain(level: object) -> Level:
    if isinstance(level, np.generic):
        level = level.item()
    if isinstance(level, pd.Timestamp):
        return str(level).removesuffix(" 00:00:00")
    return level if isinstance(level, str | bool | int | float) else str(level)


def _read_text(values: Any) -> Vector:
    if len(values) <= _FEW_ROWS:
        seen: dict[str, int] = {}
        codes: Array = np.array(
            [
                seen.setdefault(value, len(seen)) if isinstance(value, str) else -1
                for value in np.asarray(values, dtype=object).tolist()
            ],
            np.intp,
        )
        labels = tuple(map(str, seen))
    else:
        codes, distinct = pd.factorize(values)
        labels = tuple(map(str, np.asarray(distinct, dtype=object).tolist()))
    return Vector("text", codes, True, labels, labels)


def _read_objects(values: Array, name: str) -> Vector:
    if infer_dtype(values, skipna=True) == "string":
        return _read_text(values)
    present = ~pd.isna(values)
    found = infer_dtype(values[present])
    if found == "string":
        return _read_text(values)
    if found in _NUMBERS or found in ("boolean", "empty") or _all_numbers(values[present]):
        data = np.full(len(values), np.nan)
        data[present] = values[present].astype(np.float64)
        if has_large_values(data) and found in ("integer", "decimal"):
            known = np.where(present, values, 0).tolist()
            if not np.isinf(data).any() and all(value == int(value) for value in known):
                return from_integers(np.array([int(v) for v in known], dtype=object), ~present)
        return Vector("boolean" if found == "boolean" else "number", data, whole=found == "integer")
    if found in ("date", "datetime", "datetime64"):
        zoned = {getattr(value, "tzinfo", None) is not None for value in values[present]}
        if len(zoned) > 1:
            raise EnsembleFormulaError(
                f"In column {name!r} only some times have a time zone. Give one to all or to none."
            )
        return read_times(pd.to_datetime(values, utc=zoned.pop()))
    if found == "time":
        clock = [value.replace(tzinfo=None).isoformat() for value in values[present]]
        data = np.full(len(values), np.nan)
        data[present] = pd.to_timedelta(clock).total_seconds()
        return Vector("number", data)
    if found == "timedelta":
        return read_array(pd.to_timedelta(values).array, name)
    if found == "interval":
        return read_array(pd.Categorical(values), name)
    examples = {type(value).__name__: value for value in values[present][::-1]}
    held = " and ".join(f"{kind} ({str(value)[:30]!r})" for kind, value in examples.items())
    raise EnsembleFormulaError(
        f"Column {name!r} holds {held}, which a model cannot use. Make it all numbers, with "
        "pd.to_numeric, or all text, with astype(str); or leave it out of the formula."
    )


def _all_numbers(values: Array) -> bool:
    return all(hasattr(kind, "__float__") and _is_real(kind) for kind in set(map(type, values)))


def _is_real(kind: type) -> bool:
    return not issubclass(kind, str | complex | np.ndarray | np.datetime64 | np.timedelta64)


def describe(vector: Vector) -> Column:
    """The type of a training column, to hold new data to."""
    if vector.kind != "factor":
        return _PLAIN_COLUMNS[vector.kind, vector.whole]
    types = set(map(type, vector.level_values))
    kind: ColumnKind = (
        "boolean" if types == {bool} else "number" if types <= {int, float} else "text"
    )
    return Column(kind, vector.labels, vector.ordered, whole=types == {int})


def conform(
    vector: Vector, column: Column, name: str, unseen: list[Unseen] | None = None
) -> Vector:
    """A column of new data, in the type that it had in training."""
    if column.levels is None:
        return _as_kind(vector, column, name)
    if not vector.coded or describe(vector).kind != "text":
        vector = _as_kind(vector, column, name)
    codes = known_codes(vector, column.levels, name, unseen)
    return Vector("factor", codes, True, column.levels, column.levels, column.ordered)


def _as_kind(vector: Vector, column: Column, name: str) -> Vector:
    have, want = vector.kind, column.kind
    if have == want:
        if vector.whole == column.whole:
            return vector
        return Vector(have, vector.data, whole=column.whole)
    if vector.coded and want in TIMES and (dates := as_dates(vector)):
        return as_time(dates, want)
    if have in TIMES and want in TIMES:
        return as_time(vector, want)
    if have == "factor" and describe(vector).kind == want:
        if want == "text":
            return Vector("text", vector.data, True, vector.labels, vector.labels)
        data = np.array([*vector.level_values, np.nan], np.float64)[vector.data]
        if column.whole and has_large_values(data) and describe(vector).whole:
            exact = np.array([*vector.level_values, 0], dtype=object)[vector.data]
            return from_integers(exact, vector.missing())
        return Vector(want, data, whole=column.whole)
    # A column of nothing but gaps has no type of its own, here or in training.
    if column.empty or vector.missing().all():
        return Vector(want, np.full(len(vector.data), -1 if want == "text" else np.nan))
    example = f" ({listing(vector.labels, 3)})" if vector.coded else ""
    remedy = "Convert it to the type that it had."
    if vector.coded and want in TIMES:
        remedy = "Write every date as '2024-03-31', or convert the column with pd.to_datetime."
    raise EnsembleFormulaError(
        f"Column {name!r} held {_DESCRIPTIONS[want]} when the model was fitted, but here it "
        f"holds {_DESCRIPTIONS[have]}{example}. {remedy}"
    )


class TableReader:
    """Reads a table's columns by name, each once."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.rows = len(table)
        self.names: list[str] = np.asarray(table.columns, dtype=object).tolist()
        self.positions = {name: position for position, name in enumerate(self.names)}
        clash = len(self.positions) < len(self.names)
        self.repeated = set(table.columns[table.columns.duplicated()] if clash else ())
        self.vectors: dict[str, Vector] = {}

    def array(self, name: str) -> Any:
        """The pandas or NumPy array behind a column."""
        position = self.positions.get(name)
        if position is None:
            raise self.absent(name)
        if name in self.repeated:
            raise EnsembleFormulaError(f"Several columns are named {name!r}. Rename or drop one.")
        # The package's one private name of pandas. The public way makes a Series for each column,
        # which costs ten times as much as all else on small tables.
        return self.table._get_column_array(position)

    def read(self, name: str) -> Vector:
        if name not in self.vectors:
            self.vectors[name] = read_array(self.array(name), name)
        return self.vectors[name]

    def absent(self, name: str) -> EnsembleFormulaError:
        if name in self.table.index.names:
            hint = " It is the table's index: call reset_index() to make it a column."
        else:
            hint = did_you_mean(name, self.names) or f" It has {listing(self.names) or 'none'}."
        return EnsembleFormulaError(f"The data has no column {name!r}.{hint}")
