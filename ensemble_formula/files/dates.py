"""Dates as files spell them. pandas proposes the formats and does the conversion."""

import re
import warnings

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from ..formula.vectors import SECONDS_PER_DAY
from .reading import Cells

ISO, EXCEL = "ISO8601", "excel"

_EXCEL_DAY_ZERO = pd.Timestamp("1899-12-30")
# From 1968 to 2064.
_USUAL_DAY_COUNTS = (25_000, 60_000)

_ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = "[0-3]?[0-9]", "(?:[0-9]{2}|[12][0-9]{3})"
_DAYS = (
    r"[12][0-9]{3}[-/.][01]?[0-9][-/.][0-3]?[0-9]",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
    rf"{_DAY}[-. ]*{_MONTH}[-, ]*{_YEAR}",
    rf"{_MONTH} {_DAY},? {_YEAR}",
    _ISO_DAY,
)
DATE_LIKE = rf"(?:{'|'.join(_DAYS)})(?:(?:T|,? +)[0-9]{{1,2}}:[0-9]{{2}}.*)?"


def possible_formats(example: str) -> list[str]:
    """The formats that a date may have: two where the day and the month could swap."""
    year_first = example[:4].isdigit()
    if year_first and example[4:5] == "-":
        return [ISO]
    with warnings.catch_warnings(action="ignore"):
        guesses = [
            guess_datetime_format(example, dayfirst=each) for each in (not year_first, False)
        ]
    formats = [each for each in guesses if each is not None]
    # "May" is both the short and the long name of its month.
    formats += [each.replace("%B", "%b") for each in formats]
    return list(dict.fromkeys(formats))


def parse_dates(words: Cells, format: str) -> Cells:
    """Moments, null where the format does not fit. A time with an offset is moved to UTC."""
    if format == EXCEL:
        days = pd.to_numeric(words.to_pandas().str.replace(",", "."), errors="coerce")
        seconds = (days.where(days.between(1, 10**5)) * SECONDS_PER_DAY).round()
        moments = _EXCEL_DAY_ZERO + pd.to_timedelta(seconds, unit="s")
    else:
        moments = pd.to_datetime(words.to_pandas(), format=format, errors="coerce", utc=True)
    return pa.array(moments.dt.tz_localize(None).dt.as_unit("us"), from_pandas=True)


def look_like_day_counts(name: str, numbers: Cells) -> bool:
    """A date that has lost its format in a spreadsheet is a number, and only its name tells."""
    if not re.search(r"(?i)date|day\b", name) or numbers.null_count == len(numbers):
        return False
    least, most = _USUAL_DAY_COUNTS
    return all(least <= each <= most for each in pc.min_max(numbers).as_py().values())
