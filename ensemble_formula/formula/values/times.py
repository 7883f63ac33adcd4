"""Dates and timestamps: from ISO text, from pandas' times, and from one another."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from .vectors import SECONDS_PER_DAY, Kind, Vector, result

TIMES = ("date", "timestamp")
_ISO = re.compile(
    r"\s*(\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?\s*)?"
)


def read_times(times: pd.DatetimeIndex) -> Vector:
    """pandas has no date type, so times without a zone that all fall on midnight are dates."""
    seconds = _seconds(times)
    return _dates_if_midnight(seconds) if times.tz is None else Vector("timestamp", seconds)


def as_dates(vector: Vector) -> Vector | None:
    """Text as dates or timestamps, if all of it is like 2024-01-31, with or without a time."""
    if not (all(map(_ISO.fullmatch, vector.labels)) and any(map(str.strip, vector.labels))):
        return None
    try:
        return _dates_if_midnight(_iso_seconds(vector))
    except EnsembleFormulaError:  # codes such as 1234-56-78
        return None


def as_time(vector: Vector, kind: Kind) -> Vector:
    """Dates or timestamps from the other kind, or from ISO text."""
    if vector.kind == kind:
        return vector
    if vector.coded:
        seconds = _iso_seconds(vector)
    else:
        seconds = vector.data * (1 if vector.kind == "timestamp" else SECONDS_PER_DAY)
    return result(kind, seconds / SECONDS_PER_DAY if kind == "date" else seconds, vector)


def _iso_seconds(vector: Vector) -> Floats:
    """Text without a zone is UTC, and a blank is missing."""
    texts = [label.strip().removesuffix("UTC").rstrip() for label in vector.labels]
    try:
        times = pd.to_datetime(texts, format="ISO8601", utc=True)
    except ValueError:
        raise EnsembleFormulaError("Dates in text must be written as '2024-03-31'.") from None
    return np.append(_seconds(times), np.nan)[vector.data]


def _seconds(times: pd.DatetimeIndex) -> Floats:
    """Since 1970, in UTC."""
    moments = (times if times.tz is None else times.tz_convert(None)).to_numpy()
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def _dates_if_midnight(seconds: Floats) -> Vector:
    if (seconds % SECONDS_PER_DAY > 0).any():
        return Vector("timestamp", seconds)
    return Vector("date", seconds / SECONDS_PER_DAY)
