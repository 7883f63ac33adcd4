"""Reads a column of numbers: plain ones, amounts, percentages, long ids and times."""

import pyarrow as pa
import pyarrow.compute as pc

from ...formula import Column
from ..read_options import Cells, DecimalMark, Reading
from .dates import CLOCK_LIKE, EXCEL, look_like_day_counts, parse_clock
from .numbers import (
    AMBIGUOUS,
    are_padded_codes,
    exceed_doubles,
    long_ids,
    matches,
    plain_numbers,
    standard_spelling,
    units_of,
    without_units,
)
from .words import CellReader, Words, is_text

_ROUNDED_BY_EXCEL = r"[1-9][.,][0-9]{1,5}E\+[12][0-9]"


class NumberReader(CellReader):
    def __init__(
        self, name: str, reading: Reading, known: Column | None, decimal: DecimalMark
    ) -> None:
        super().__init__(name, reading, known)
        self.decimal = decimal
        self.whole = bool(known and known.whole)
        # Those met so far, so that all blocks are read alike. "" is a bare number.
        self.units: set[str] = set()
        self.was_percent = bool(known and known.percent and not self.declared)

    def plain(self, cells: Cells) -> Cells | None:
        """The quick way, if every cell is a number as a program writes it."""
        in_percent = self.was_percent or "%" in self.units
        numbers = None if in_percent else plain_numbers(cells, self.decimal)
        if numbers is None or (not self.expected and are_padded_codes(cells)):
            return None
        if not self.expected and look_like_day_counts(self.name, numbers):
            self._warn(
                "is read as numbers, but may be dates as Excel counts them. If so, pass "
                f"{self._class_option('date')} and {self.reading.option('date_format', EXCEL)}; "
                f"if not, {self._class_option('numeric')}."
            )
        if self.expected and not self.units and pc.any(pc.not_equal(numbers, 0)).as_py():
            self.units.add("")
        return self.keeping_ids(cells, numbers)

    def read(self, words: Words) -> Cells:
        decimal, option = self.decimal, self.reading.option
        # A model knows times as seconds.
        if self.expected and not self.whole and pc.all(matches(words.values, CLOCK_LIKE)).as_py():
            return self.seconds(words)
        if not decimal.certain:
            bare = without_units(words.values)
            doubtful = pc.and_(pc.match_substring(bare, decimal.other), matches(bare, AMBIGUOUS))
            # Those who write $ or a pound sign first mark thousands with commas.
            doubtful = pc.and_not(doubtful, matches(words.values, r"[-(]?[$\x{A3}].*,.*"))
            if found := words.first(doubtful):
                self._refuse(
                    *found,
                    f"in which {decimal.other!r} may mark thousands or decimals. Pass "
                    f"{option('dec', decimal.mark)} if it marks thousands, and otherwise "
                    f"{option('dec', decimal.other)}.",
                )
        units = self.declared is not None or self._has_one_unit(words)
        spelled = standard_spelling(words.values, decimal, units=units)
        self._refuse_strays(words, spelled, "a number", self._number_remedy)
        return self.keeping_ids(spelled, plain_numbers(spelled, DecimalMark()))

    def _has_one_unit(self, words: Words) -> bool:
        """Whether the column is in one currency, or all in percent: 5 beside 5% could be either."""
        spelled = standard_spelling(words.values, self.decimal, units=True)
        counted = pc.and_not(spelled.is_valid(), matches(words.values, "0*[.,]?0*"))
        units = units_of(words.values)
        if self.was_percent and (found := words.first(pc.and_(counted, pc.not_equal(units, "%")))):
            self._refuse(
                *found,
                "but the model was fitted on percentages, with 5% read as 0.05. Add the percent "
                f"signs or, if 0.05 here means 5%, pass {self._class_option('numeric')}.",
            )
        self.units.update(units.filter(counted).unique().to_pylist())
        signs = self.units - {""}
        if len(signs) > 1 or self.units == {"", "%"}:
            usual = pc.equal(units, "%" if "%" in signs else min(signs))
            found = words.first(pc.and_not(counted, usual)) or words.first(counted)
            assert found is not None
            self._refuse(
                *found,
                "in another unit than other cells. Write them all alike or, to read $5 as 5 and "
                f"5% as 0.05, pass {self._class_option('numeric')}.",
            )
        if signs == {"%"} and self.expected and not self.was_percent:
            if self.whole:
                return False
            self._warn(
                "is in percent, and 5% is read as 0.05. If the model was "
                f"fitted on 5, remove the signs; if not, pass {self._class_option('numeric')}."
            )
        return bool(signs) or self.was_percent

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

    def keeping_ids(self, words: Cells, numbers: Cells) -> Cells:
        """The numbers or, where doubles would merge ids, integers; past 64 bits, text."""
        if not (pa.types.is_floating(numbers.type) and exceed_doubles(numbers)):
            return numbers
        if not self.expected and pc.all(matches(words, _ROUNDED_BY_EXCEL)).as_py():
            self._warn(
                "has long numbers as Excel rounds them. If they are ids, some may have merged: "
                "export them again from cells formatted as text. If not, "
                f"pass {self._class_option('numeric')}."
            )
        ids = long_ids(pc.if_else(pc.is_nan(numbers), None, words))
        if ids is None or (is_text(ids.type) and self.expected and not self.whole):
            return numbers
        if is_text(ids.type) and not self.expected:
            self._warn_of_text("has whole numbers too long to hold exactly", "numeric")
        return ids

    def seconds(self, words: Words) -> Cells:
        seconds = parse_clock(words.values)
        self._refuse_strays(words, seconds, "a time")
        if self.expected:
            return seconds
        return pc.round(pc.multiply(seconds, 1e6)).cast(pa.int64()).cast(pa.duration("us"))
