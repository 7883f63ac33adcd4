"""Dates as files spell them. pandas proposes the formats and does the conversion."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from ...formula.values.vectors import SECONDS_PER_DAY
from ..read_options import Cells
from .numbers import matches

ISO, EXCEL = "ISO8601", "excel"
# Suggested for a column that must be dates, but never guessed.
RARER = (EXCEL, "%Y%m%d", "%Y-%m", "%m/%Y", "%b %Y", "%b-%y")

_EXCEL_DAY_ZERO = pd.Timestamp("1899-12-30")
# From 1968 to 2064.
_USUAL_DAY_COUNTS = (25_000, 60_000)
# From 1990 to 2034, for a column whose name does not speak of dates.
_LIKELY_DAY_COUNTS = (32_874, 49_309)
_FEWEST_DAY_COUNTS = 4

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
# A time of day, or a duration with its seconds. "45:30" may be minutes, and is neither.
CLOCK_LIKE = (
    r"-?[0-9]{1,6}:[0-5][0-9]:[0-5][0-9](?:[.,][0-9]+)?|(?:[01]?[0-9]|2[0-4]):[0-5][0-9]"
    r"|(?:0?[1-9]|1[0-2])(?::[0-5][0-9]){1,2} ?(?i:[ap]\.?m\.?)"
)
_CLOCK_PARTS = r"(?i)(-?)([0-9]+):([0-9]+):?([0-9.]*) ?([ap]?)"
_DAY_AND_MONTH = re.compile(r"^([0-9]{4}[-/.])?[0-9]{1,2}([-/.])[0-9]{1,2}")
_SHORT_YEAR = re.compile(r"(?<=[-/., a-zA-Z])[0-9]{2}(?=$|(?:T|,? +)[0-9]{1,2}:)")


def possible_formats(example: str) -> list[str]:
    """The formats that a date may have: two where the day and the month could swap."""
    year_first = example[:4].isdigit()
    if year_first and example[4:5] == "-":
        return [ISO]
    # pandas guesses only years of four digits. 2000 has every day that another year has.
    has_century = re.search("[0-9]{4}", example.partition(":")[0])
    if not has_century:
        example = _SHORT_YEAR.sub("2000", example, count=1)
    # pandas warns where the day comes first, so it is shown a date with the month first.
    month_first, in_figures = _DAY_AND_MONTH.subn(r"\g<1>12\g<2>25", example)
    formats = [guess] if (guess := guess_datetime_format(month_first)) else []
    if guess and in_figures:
        formats = [re.sub("%m(.)%d", r"%d\1%m", guess)] * (not year_first) + formats
        formats = [each for each in formats if parse_dates(pa.array([example]), each)[0].is_valid]
    if re.fullmatch("[0-9]+[a-zA-Z]{3}[0-9]{4}", example):  # as SAS and Stata write dates
        formats = ["%d%b%Y"]
    # "May" is both the short and the long name of its month.
    formats += [each.replace("%B", "%b") for each in formats]
    if not has_century:
        formats = [each.replace("%Y", "%y") for each in formats]
    return list(dict.fromkeys(formats))


def parse_clock(words: Cells) -> Cells:
    """Seconds since midnight, or of a duration; null where a word is neither."""
    fitting = pc.if_else(matches(words, CLOCK_LIKE), words, None)
    parts = pc.replace_substring(fitting, ",", ".").to_pandas().str.extract(_CLOCK_PARTS)
    hours, minutes, seconds = (pd.to_numeric(parts[at]).astype(float) for at in (1, 2, 3))
    half = parts[4].str.lower()
    hours = hours.where(half == "", hours % 12 + 12 * (half == "p"))
    total = hours * 3600 + minutes * 60 + seconds.fillna(0)
    return pa.array(total.where(parts[0] != "-", -total), pa.float64(), from_pandas=True)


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
    """A date that has lost its format in a spreadsheet is a number near 45,000."""
    named = re.search(r"(?i)date|day\b", name)
    least, most = _USUAL_DAY_COUNTS if named else _LIKELY_DAY_COUNTS
    for part in (numbers[:50], numbers):
        ends = [each for each in pc.min_max(part).as_py().values() if each is not None]
        if not all(least <= each <= most for each in ends):
            return False
    days = numbers.drop_null().to_numpy(zero_copy_only=False)
    # Salaries of that size are mostly round.
    unround = len(days) >= _FEWEST_DAY_COUNTS and (days % 10 != 0).any()
    return bool(len(days) and (named or unround))
