"""Gives a column of cells its type, or says which cell stands in the way."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..formula import Column
from ..formula.vectors import english_order
from .dates import DATE_LIKE, EXCEL, look_like_day_counts, parse_dates, possible_formats
from .numbers import (
    AMBIGUOUS,
    NUMBER_LIKE,
    are_padded_codes,
    matches,
    plain_numbers,
    standard_spelling,
)
from .reading import Cells, DecimalMark, Reading, excerpt

_CLASS_OF_KIND = {
    "number": "numeric",
    "text": "character",
    "boolean": "logical",
    "date": "date",
    "timestamp": "date",
}
_TEXT_CLASSES = ("character", "factor")
# Among numbers, dates and truth values these can only mean a gap. Among words they may be a level.
_NO_VALUE = "(?i:#?n/a|nan|null)"
# More distinct words than this among numbers are not slips: the column is an identifier.
_MOST_STRAY_WORDS = 20
# A word this near the top may be a column's name, below notes that were taken for the names.
_MOST_ROWS_ABOVE = 4


def tidy_text(text: str) -> str:
    """Text without the differences that nobody can see."""
    return unicodedata.normalize("NFC", text.rstrip("\0").strip())


@dataclass(frozen=True)
class _Words:
    """A column's distinct cells, trimmed, in order of appearance; null where they mean a gap."""

    values: Cells
    # For each row, its position in `values`.
    codes: Cells
    rows: NDArray[np.int64]

    def first(self, chosen: Cells) -> tuple[str, int] | None:
        """The first chosen word and its row."""
        position = pc.index(chosen, True).as_py()
        if position < 0:
            return None
        return self.values[position].as_py(), self.rows[pc.index(self.codes, position).as_py()]

    def first_lost(self, converted: Cells) -> tuple[str, int] | None:
        return self.first(pc.and_(self.values.is_valid(), converted.is_null()))


class ColumnReader:
    """Reads one column, block after block: as `col_classes` says, as `known`, or as it looks."""

    def __init__(
        self, name: str, reading: Reading, decimal: DecimalMark, known: Column | None = None
    ) -> None:
        self.name, self.reading, self.decimal = name, reading, decimal
        self.declared = reading.col_classes.get(name)
        self.expected = self.declared or (known and _CLASS_OF_KIND[known.kind])
        self.levels = (known and known.kind == "text" and known.levels) or ()
        self.gaps = {"", *reading.na_strings}.difference(self.levels)
        # Narrowed as blocks go by, so that all are read alike.
        self.date_formats = [reading.date_format] if reading.date_format else None

    def read(self, cells: Cells, rows: NDArray[np.int64], *, typed: bool) -> Any:
        """The cells as a NumPy or pandas array."""
        if not typed:
            cells = self._from_text(cells, rows)
        elif self._needs_converting(cells.type):
            with self.reading.as_a(f"a table whose column {self.name!r} is {self.expected}"):
                cells = cells.cast(pa.string())
            if self.expected not in _TEXT_CLASSES:
                cells = self._from_text(cells, rows)
        values = _to_pandas(cells)
        if self.declared == "factor" and not pa.types.is_dictionary(cells.type):
            return pd.Categorical(values, sorted(values.dropna().unique(), key=english_order))
        return values

    def _needs_converting(self, held: pa.DataType) -> bool:
        if pa.types.is_dictionary(held):
            return self.declared not in (None, "factor")
        if self.expected is None or pa.types.is_nested(held):
            return False
        is_text = pa.types.is_string(held) or pa.types.is_large_string(held)
        return is_text or self.declared is not None or self.expected in _TEXT_CLASSES

    def _from_text(self, cells: Cells, rows: NDArray[np.int64]) -> Cells:
        if self.expected in (None, "numeric"):
            marked = _without(cells, self.gaps - {""})
            numbers = plain_numbers(marked, self.decimal)
            if numbers is not None and (self.expected or not are_padded_codes(marked)):
                if not self.expected and look_like_day_counts(self.name, numbers):
                    self._warn_of_day_counts()
                return numbers
        if "" in self.levels:
            cells = cells.fill_null("")
        encoded = pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells
        encoded = encoded.cast(pa.large_string()).combine_chunks().dictionary_encode()
        values = self._tidied(encoded.dictionary)
        kind = self.expected or self._guess(values, encoded.indices)
        if kind in _TEXT_CLASSES:
            return values.take(encoded.indices)
        values = pc.if_else(matches(values, _NO_VALUE), None, values)
        converters: dict[str, Callable[[_Words], Cells]] = {
            "numeric": self._numbers,
            "logical": self._truths,
            "date": self._dates,
        }
        return converters[kind](_Words(values, encoded.indices, rows)).take(encoded.indices)

    def _tidied(self, words: Cells) -> Cells:
        if self.levels:
            exact = set(self.levels)
            alike = {tidy_text(level): level for level in self.levels}
            texts = (word if word in exact else tidy_text(word) for word in words.to_pylist())
            words = pa.array([each if each in exact else alike.get(each, each) for each in texts])
        elif pc.all(pc.string_is_ascii(words), min_count=0).as_py():
            words = pc.utf8_trim_whitespace(pc.ascii_rtrim(words, "\0"))
        else:
            words = pa.array(map(tidy_text, words.to_pylist()))
        return _without(words.cast(pa.large_string()), self.gaps)

    def _guess(self, values: Cells, codes: Cells) -> str:
        """The class that most of the column has. Reading it as such then finds any stray cell."""
        present = pc.invert(matches(values, _NO_VALUE))
        words = values.filter(present)
        if len(words) == 0:
            return "numeric"
        if are_padded_codes(words):
            self._warn_of_text(f"has leading zeros, as in {words.sort()[0].as_py()!r}", "numeric")
            return "character"
        if len(words) <= 8 and _are_truths(set(words.to_pylist())):
            return "logical"
        counts = np.bincount(codes.drop_null().to_numpy(), minlength=len(values))
        counts = counts[present.fill_null(False).to_numpy(zero_copy_only=False)]
        for kind, alike in (("date", self._date_like), ("numeric", _number_like)):
            fits = alike(words).to_numpy(zero_copy_only=False)
            strays = len(words) - fits.sum()
            if strays > len(words) / 2 and counts[fits].sum() <= counts.sum() / 2:
                continue
            if strays <= max(_MOST_STRAY_WORDS, len(words) / 10):
                return kind
            example = excerpt(words[int(fits.argmin())].as_py())
            self._warn_of_text(f"is largely {kind}, but has many values like {example}", None)
            break
        return "character"

    def _date_like(self, words: Cells) -> Cells:
        alike = matches(words, DATE_LIKE)
        if self.reading.date_format in (None, EXCEL):
            return alike
        return pc.or_(alike, self._parsed(words, self.reading.date_format).is_valid())

    def _numbers(self, words: _Words) -> Cells:
        decimal, option = self.decimal, self.reading.option
        if not decimal.certain:
            grouped = pc.match_substring(words.values, decimal.other)
            if found := words.first(pc.and_(grouped, matches(words.values, AMBIGUOUS))):
                self._refuse(
                    *found,
                    f"in which {decimal.other!r} may mark thousands or decimals. Pass "
                    f"{option('dec', decimal.mark)} if it marks thousands, and otherwise "
                    f"{option('dec', decimal.other)}.",
                )
        spelled = standard_spelling(words.values, decimal, units=self.declared is not None)
        if found := words.first_lost(spelled):
            self._refuse_stray(*found, "a number", self._number_remedy(found[0]))
        return plain_numbers(spelled, DecimalMark())

    def _number_remedy(self, word: str) -> str | None:
        def reads(mark: str, units: bool) -> bool:
            spelled = standard_spelling(pa.array([word]), DecimalMark(mark), units=units)
            return spelled.null_count == 0

        if reads(self.decimal.other, units=self.declared is not None):
            option = self.reading.option("dec", self.decimal.other)
            return f"If {self.decimal.other!r} is the file's decimal mark, pass {option}."
        if reads(self.decimal.mark, units=True):
            option = self._class_option("numeric")
            return f"To read $5 as 5, 5% as 0.05, and (5) or 5- as -5, pass {option}."
        return None

    def _truths(self, words: _Words) -> Cells:
        valid = matches(words.values, "(?i:true|false)|T|F")
        truths = pc.if_else(valid, matches(words.values, "(?i:true)|T"), None)
        if found := words.first_lost(truths):
            self._refuse_stray(*found, "TRUE or FALSE")
        return truths

    def _dates(self, words: _Words) -> Cells:
        if words.values.null_count == len(words.values):
            return pa.nulls(len(words.values), pa.timestamp("us"))
        formats = self.date_formats
        if formats is None:
            example = words.first(matches(words.values, DATE_LIKE))
            formats = possible_formats(example[0]) if example else []
        readings = {each: self._parsed(words.values, each) for each in formats}
        fewest = min((each.null_count for each in readings.values()), default=0)
        best = {each: dates for each, dates in readings.items() if dates.null_count == fewest}
        dates = next(iter(best.values()), pa.nulls(len(words.values)))
        if found := words.first_lost(dates):
            option = self.reading.option("date_format", "%d/%m/%y")
            remedy = f"Write all the dates alike, and give their format as in {option}."
            if found[0].isdecimal() and len(found[0]) == 5:
                remedy = (
                    f"For Excel's count of days, pass {self.reading.option('date_format', EXCEL)}."
                )
            self._refuse_stray(*found, "a date in a known format", remedy)
        for other in list(best.values())[1:]:
            if found := words.first(pc.not_equal(dates, other)):
                options = " or ".join(self.reading.option("date_format", each) for each in best)
                self._refuse(*found, f"which may start with the day or the month. Pass {options}.")
        self.date_formats = list(best)
        return dates

    def _parsed(self, words: Cells, format: str) -> Cells:
        try:
            return parse_dates(words, format)
        except Exception as error:  # ValueError, or re.error for a repeated field
            raise self.reading.error(f"{format!r} is not a date format: {error}.") from error

    def _refuse_stray(
        self, word: str, row: int, wanted: str, remedy: str | None = None
    ) -> NoReturn:
        option = self.reading.option
        why = "as it was when the model was fitted"
        if self.declared or not self.expected:
            why = "as it should be" if self.declared else "though the column looks like that"
        missing = option("na_strings", [*self.reading.na_strings, word[:40]])
        remedy = remedy or f"Correct or delete it or, if it means missing, pass {missing}."
        if not self.expected and row <= _MOST_ROWS_ABOVE and word[0].isalpha():
            remedy += f" If that row has the column names, pass {option('skip', int(row) - 1)}."
        if not self.expected:
            remedy += f" For categories, pass {self._class_option('factor')}."
        self._refuse(word, row, f"which is not {wanted}, {why}. {remedy}")

    def _refuse(self, word: str, row: int, rest: str) -> NoReturn:
        raise self.reading.error(f"column {self.name!r} has {excerpt(word)}, {rest}", row)

    def _warn_of_day_counts(self) -> None:
        self.reading.warn(
            f"column {self.name!r} is read as numbers, but may be dates as Excel counts them. If "
            f"so, pass {self._class_option('date')} and {self.reading.option('date_format', EXCEL)}"
            f"; if not, {self._class_option('numeric')}."
        )

    def _class_option(self, kind: str) -> str:
        return self.reading.option("col_classes", {self.name: kind})

    def _warn_of_text(self, reason: str, otherwise: str | None) -> None:
        choices = [each for each in ("character", otherwise) if each]
        options = " or ".join(self._class_option(c) for c in choices)
        self.reading.warn(
            f"column {self.name!r} {reason}, so it is read as text. To settle it, pass {options}."
        )


def _number_like(words: Cells) -> Cells:
    alike = matches(words, NUMBER_LIKE)
    # Beside measurements, "<5" is one below the limit of detection. Without any, it names a band.
    measured = pc.any(pc.and_not(alike, pc.match_substring_regex(words, "[<>\u2264\u2265]")))
    return pc.and_(alike, measured)


def _are_truths(words: set[str]) -> bool:
    # F alone is more often a sex or a grade than a column of nothing but FALSE.
    return {"T", "F"} == words or {word.lower() for word in words} <= {"true", "false"}


def _without(cells: Cells, gaps: set[str]) -> Cells:
    for gap in gaps:
        if pc.any(found := pc.equal(cells, pa.scalar(gap, cells.type))).as_py():
            cells = pc.if_else(found, None, cells)
    return cells


def _to_pandas(cells: Cells) -> Any:
    kind = cells.type
    if pa.types.is_decimal(kind):
        # Arrow's direct cast does not always give the nearest double.
        cells = cells.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_null(kind):
        cells = cells.cast(pa.float64())
    elif pa.types.is_boolean(kind) and cells.null_count:
        return cells.to_pandas(types_mapper={kind: pd.BooleanDtype()}.get).array
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        if cells.null_count:
            cells = cells.cast(pa.float64(), safe=False)
        # Arrow's own memory is read-only, and users assign to their tables.
        return np.require(cells.to_numpy(zero_copy_only=False), requirements="W")
    return cells.to_pandas(date_as_object=False).array.copy()
