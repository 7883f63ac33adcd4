"""Reads a column of dates in the one format that fits them all."""

from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...formula import Column
from ..read_options import Cells, Reading, excerpt
from .dates import DATE_LIKE, EXCEL, RARER, parse_dates, possible_formats
from .numbers import matches
from .words import CellReader, Words


class DateReader(CellReader):
    def __init__(self, name: str, reading: Reading, known: Column | None) -> None:
        super().__init__(name, reading, known)
        # Narrowed as blocks go by, so that all are read alike.
        self.date_formats = [reading.date_format] if reading.date_format else None
        self.century_is_told = False

    def date_like(self, words: Cells) -> Cells:
        alike = matches(words, DATE_LIKE)
        if self.reading.date_format in (None, EXCEL):
            return alike
        return pc.or_(alike, self._parsed(words, self.reading.date_format).is_valid())

    def read(self, words: Words) -> Cells:
        if words.values.null_count == len(words.values):
            return pa.nulls(len(words.values), pa.timestamp("us"))
        best = self._best_readings(words, self.date_formats or _formats_of(words))
        dates = next(iter(best.values()), pa.nulls(len(words.values)))
        remedy = partial(self._date_remedy, words)
        self._refuse_strays(words, dates, "a date in a known format", remedy)
        for other in list(best.values())[1:]:
            if found := words.first(pc.not_equal(dates, other)):
                options = " or ".join(self.reading.option("date_format", each) for each in best)
                self._refuse(*found, f"which may start with the day or the month. Pass {options}.")
        self.date_formats = list(best)
        if "%y" in self.date_formats[0] and not self.century_is_told:
            self._warn_of_century(words, dates)
        return dates

    def _best_readings(self, words: Words, formats: list[str]) -> dict[str, Cells]:
        readings = {each: self._parsed(words.values, each) for each in formats}
        fewest = min((each.null_count for each in readings.values()), default=0)
        return {each: dates for each, dates in readings.items() if dates.null_count == fewest}

    def _date_remedy(self, words: Words, word: str) -> str | None:
        """Only a format that reads the whole column is worth suggesting."""
        option = self.reading.option
        working = [
            option("date_format", each)
            for each, dates in self._best_readings(words, [*_formats_of(words), *RARER]).items()
            if not words.first_lost(dates)
        ]
        # Earlier blocks may have needed the format that fails here.
        if working and (self.reading.date_format or self.date_formats is None):
            return f"Pass {' or '.join(working)}."
        if not any(map(str.isdigit, word)):
            return None
        if self.date_formats is None and not _formats_of(words):
            return (
                f"Give its format, with the codes of strptime, in {option('date_format', '...')}."
            )
        missing = self.reading.as_missing(word)
        return f"Write all the dates alike or, if it means missing, pass {missing}."

    def _warn_of_century(self, words: Words, dates: Cells) -> None:
        latest = pc.max(dates)
        # Whoever gives the format expects R's rule, but hardly a birth in the future.
        if self.reading.date_format and latest.as_py() <= pd.Timestamp.now():
            return
        self.century_is_told = True
        word = words.values[pc.index(dates, latest).as_py()].as_py()
        self._warn(
            "has years of two digits. As in R, 69 to 99 are 1969 to 1999, "
            f"and 00 to 68 are 2000 to 2068, so {excerpt(word)} is {latest.as_py():%d %B %Y}. For "
            "another century, write the years in full."
        )

    def _parsed(self, words: Cells, format: str) -> Cells:
        try:
            return parse_dates(words, format)
        except Exception as error:  # ValueError, or re.error for a repeated field
            raise self.reading.error(f"{format!r} is not a date format: {error}.") from error


def _formats_of(words: Words) -> list[str]:
    example = words.first(matches(words.values, DATE_LIKE))
    return possible_formats(example[0]) if example else []
