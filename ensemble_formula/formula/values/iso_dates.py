"""Dates and times that are written as ISO text."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from .vectors import SECONDS_PER_DAY, Vector

_ISO = re.compile(
    r"\s*(\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?\s*)?"
)


def iso_seconds(vector: Vector) -> Floats:
    """Text as seconds since 1970. Without a zone it is UTC, and a blank is missing."""
    texts = [label.strip().removesuffix("UTC").rstrip() for label in vector.labels]
    try:
        times = pd.to_datetime(texts, format="ISO8601", utc=True)
    except ValueError:
        raise EnsembleFormulaError("Dates in text must be written as '2024-03-31'.") from None
    since = times.tz_convert(None).to_numpy() - np.datetime64(0, "s")
    return np.append(since / np.timedelta64(1, "s"), np.nan)[vector.data]


def as_dates(vector: Vector) -> Vector | None:
    """Text as dates or timestamps, if all of it is like 2024-01-31, with or without a time."""
    if not (all(map(_ISO.fullmatch, vector.labels)) and any(map(str.strip, vector.labels))):
        return None
    try:
        seconds = iso_seconds(vector)
    except EnsembleFormulaError:  # codes such as 1234-56-78
        return None
    if (seconds % SECONDS_PER_DAY > 0).any():
        return Vector("timestamp", seconds)
    return Vector("date", seconds / SECONDS_PER_DAY)
