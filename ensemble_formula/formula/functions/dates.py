"""The parts of a date: R's `weekdays`, `months` and `quarters`, and lubridate's accessors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ..values.times import TIMES, as_time
from ..values.vectors import Vector, count, result, switch

# Python's `calendar` follows the locale, and a model must have the same levels everywhere.
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_TEXT_WITH_ZONE = r":\d\d(?:\.\d+)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)\s*$"


def zone_of(column: Any) -> str:
    """The name of a column's time zone, or "" if it has none. Mixed offsets are read in UTC."""
    values = pd.Series(column).dropna()
    if values.dtype.kind == "M":
        zones = {values.dt.tz} if len(values) and "date32" not in str(values.dtype) else set()
    elif values.dtype.kind != "O":
        return ""
    elif isinstance(next(iter(values), None), str):
        return "UTC" if values.astype(str).str.contains(_TEXT_WITH_ZONE).any() else ""
    else:
        zones = {getattr(value, "tzinfo", None) for value in values}
    if not zones - {None}:
        return ""
    import pyarrow as pa

    return str(pa.timestamp("s", zones.pop()).tz) if len(zones) == 1 else "UTC"


def on_clock(x: Vector, zone: str) -> Vector:
    """Instants as the clocks of a zone show them."""
    local = _moments(x).tz_localize("UTC").tz_convert(zone).tz_localize(None).to_numpy()
    return result("timestamp", (local - np.datetime64(0, "s")) / np.timedelta64(1, "s"), x)


def _moments(x: Vector) -> pd.DatetimeIndex:
    if x.data.ndim > 1 or not (x.coded or x.kind in TIMES or x.missing().all()):
        raise EnsembleFormulaError(
            "This needs dates or timestamps, but got numbers. Convert the column with "
            "pd.to_datetime, or write as.Date(x) for days since 1970."
        )
    seconds = np.floor(as_time(x, "timestamp").data)
    return pd.DatetimeIndex(np.where(np.isinf(seconds), np.nan, seconds).astype("datetime64[s]"))


def _part(x: Vector, name: str) -> Floats:
    return np.asarray(getattr(_moments(x), name), np.float64)


def _named(x: Vector, positions: Floats, names: Sequence[str], short: bool) -> Vector:
    labels = tuple(name[:3] if short else name for name in names)
    codes = np.nan_to_num(positions, nan=-1).astype(np.intp)
    return Vector("text", codes, x.per_row, labels, labels)


def weekdays(x: Vector, abbreviate: Vector | None = None) -> Vector:
    return _named(x, _part(x, "day_of_week"), _DAYS, switch(abbreviate, "abbreviate"))


def months(x: Vector, abbreviate: Vector | None = None) -> Vector:
    return _named(x, _part(x, "month") - 1, _MONTHS, switch(abbreviate, "abbreviate"))


def quarters(x: Vector) -> Vector:
    return _named(x, _part(x, "quarter") - 1, ("Q1", "Q2", "Q3", "Q4"), short=False)


def _number_or_label(
    x: Vector, positions: Floats, names: Sequence[str], label: Vector | None, abbr: Vector | None
) -> Vector:
    if not switch(label, "label"):
        return result("number", positions + 1, x, whole=True)
    named = _named(x, positions, names, switch(abbr, "abbr", default=True))
    return replace(named, kind="factor", ordered=True)


def wday(
    x: Vector,
    label: Vector | None = None,
    abbr: Vector | None = None,
    week_start: Vector | None = None,
) -> Vector:
    first = count(week_start, "week_start", 7, 1, 7) - 1
    positions = (_part(x, "day_of_week") - first) % 7
    return _number_or_label(x, positions, _DAYS[first:] + _DAYS[:first], label, abbr)


def month(x: Vector, label: Vector | None = None, abbr: Vector | None = None) -> Vector:
    return _number_or_label(x, _part(x, "month") - 1, _MONTHS, label, abbr)


def _accessor(name: str) -> Callable[[Vector], Vector]:
    return lambda x: result("number", _part(x, name), x, whole=True)


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    **{each.__name__: each for each in (weekdays, months, quarters, wday, month)},
    **{name: _accessor(name) for name in ("year", "quarter", "day", "hour", "minute")},
    "mday": _accessor("day"),
    "yday": _accessor("day_of_year"),
}
