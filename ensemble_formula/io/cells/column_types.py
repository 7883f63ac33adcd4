"""Gives a column of cells its type, or says which cell stands in the way."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...formula import Column
from ...formula.values.arrow_columns import since_midnight
from ...formula.values.vectors import english_order
from ..read_options import Cells, DecimalMark, Reading, excerpt, without
from ..value_labels import ValueLabels
from .date_reader import DateReader
from .dates import CLOCK_LIKE
from .number_reader import NumberReader
from .numbers import NUMBER_LIKE, are_padded_codes, exceed_doubles, matches
from .text import merge_lookalikes, spelled_as, tidy_words
from .words import CellReader, Words, is_text

_TEXT_CLASSES = ("character", "factor")
_HELD = {"date": "dates", "numeric": "numbers", "time": "times"}
# Among numbers, dates and truth values these can only mean a gap. Among words they may be a level.
_NO_VALUE = "(?i:#?n/a|nan|null)"
# What a spreadsheet shows where a formula failed. Its #N/A is a gap.
_ERROR_CELL = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!)"
# More distinct words than this among numbers are not slips: the column is an identifier.
_MOST_STRAY_WORDS = 20


class ColumnReader(CellReader):
    """Reads one column, block after block: as `col_classes` says, as `known`, or as it looks."""

    def __init__(
        self,
        name: str,
        reading: Reading,
        decimal: DecimalMark,
        known: Column | None = None,
        labels: ValueLabels | None = None,
    ) -> None:
        super().__init__(name, reading, known)
        self.labels = labels
        self.numbers = NumberReader(name, reading, known, decimal)
        self.dates = DateReader(name, reading, known)
        self.levels = (known and known.kind == "text" and known.levels) or ()
        self.gaps = {"", *reading.na_strings}.difference(self.levels)

    def read(self, cells: Cells, rows: NDArray[np.int64], *, typed: bool) -> Any:
        """The cells as a NumPy or pandas array."""
        cells = self._from_typed(cells, rows) if typed else self._from_text(cells, rows)
        if self.expected == "numeric" and is_text(cells.type):
            # Ids too long for 64 bits, in a column that the model knows as whole numbers.
            return np.array([each and int(each) for each in cells.to_pylist()], object)
        values = _to_pandas(cells)
        if self.declared == "factor" and not pa.types.is_dictionary(cells.type):
            return pd.Categorical(values, sorted(values.dropna().unique(), key=english_order))
        return values

    def _from_typed(self, cells: Cells, rows: NDArray[np.int64]) -> Cells:
        if self.labels is not None:
            cells = self._labelled(cells, self.labels)
        if pa.types.is_time(cells.type) and self.expected in (None, "numeric"):
            return since_midnight(cells)
        if pa.types.is_decimal(cells.type) and self.expected in (None, "numeric"):
            # Arrow's direct cast does not always give the nearest double.
            text = cells.cast(pa.string())
            return self.numbers.keeping_ids(text, text.cast(pa.float64()))
        if self._needs_converting(cells.type):
            with self.reading.as_a(f"a table whose column {self.name!r} is {self.expected}"):
                cells = cells.cast(pa.large_string())
            if self.expected not in _TEXT_CLASSES:
                return self._from_text(cells, rows)
        if is_text(getattr(cells.type, "value_type", cells.type)) and not (
            self.declared or pa.types.is_nested(cells.type)
        ):
            return merge_lookalikes(cells, self.levels)
        return cells

    def _labelled(self, codes: Cells, labels: ValueLabels) -> Cells:
        codes = labels.without(codes, self.gaps - {"", "NA"})
        present = pc.unique(codes).drop_null().to_pylist()
        named = [code for code in present if code in labels.of_code]
        if self.expected is not None:
            # A model may know a column of text by its codes.
            by_code = not set(self.levels).isdisjoint(present)
            by_code &= set(self.levels).isdisjoint(labels.of_code.values())
            return labels.factor(codes) if self.expected in _TEXT_CLASSES and not by_code else codes
        if labels.levels and named and (len(named) == len(present) or is_text(codes.type)):
            return labels.factor(codes)
        if named and not is_text(codes.type):
            label = labels.of_code[max(named)]
            self._warn(
                f"is read as numbers, though {max(named):g} is labelled {excerpt(label)}. If that "
                f"means missing, pass {self.reading.as_missing(label)}; otherwise "
                f"{self._class_option('factor')} or {self._class_option('numeric')}."
            )
        return codes

    def _needs_converting(self, held: pa.DataType) -> bool:
        if pa.types.is_dictionary(held):
            return self.declared not in (None, "factor")
        if self.expected is None or pa.types.is_nested(held):
            return False
        if pa.types.is_duration(held) and self.expected == "numeric":
            return False
        return is_text(held) or self.declared is not None or self.expected in _TEXT_CLASSES

    def _from_text(self, cells: Cells, rows: NDArray[np.int64]) -> Cells:
        if self.expected in (None, "numeric"):
            numbers = self.numbers.plain(without(cells, self.gaps - {""}))
            if numbers is not None:
                return numbers
        if "" in self.levels:
            cells = cells.fill_null("")
        encoded = pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells
        encoded = encoded.cast(pa.large_string()).combine_chunks().dictionary_encode()
        values = self._tidied(encoded.dictionary)
        kind = self.expected or self._guess(values, encoded.indices)
        if kind in _TEXT_CLASSES:
            return self._texts(Words(values, encoded.indices, rows)).take(encoded.indices)
        values = pc.if_else(matches(values, _NO_VALUE), None, values)
        converters: dict[str, Callable[[Words], Cells]] = {
            "numeric": self.numbers.read,
            "logical": self._truths,
            "date": self.dates.read,
            "time": self.numbers.seconds,
        }
        return converters[kind](Words(values, encoded.indices, rows)).take(encoded.indices)

    def _tidied(self, words: Cells) -> Cells:
        if self.levels:
            return without(spelled_as(words, self.levels, tidy_others=True), self.gaps)
        return without(tidy_words(words), self.gaps)

    def _texts(self, words: Words) -> Cells:
        if self.declared or not pc.any(pc.starts_with(words.values, "#")).as_py():
            return words.values
        new = pc.invert(pc.is_in(words.values, pa.array(self.levels, pa.large_string())))
        if found := words.first(pc.and_(new, matches(words.values, _ERROR_CELL))):
            self._refuse(
                *found,
                f"where a spreadsheet's formula failed. Correct it or, if it means missing, pass "
                f"{self.reading.as_missing(found[0])}.",
            )
        return without(words.values, {"#N/A"}.difference(self.levels))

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
        tests = {"date": self.dates.date_like, "numeric": _number_like, "time": _clock_like}
        for kind, alike in tests.items():
            fits = alike(words).to_numpy(zero_copy_only=False)
            strays = len(words) - fits.sum()
            if strays > len(words) / 2 and counts[fits].sum() <= counts.sum() / 2:
                continue
            if strays <= (0 if kind == "time" else max(_MOST_STRAY_WORDS, len(words) / 10)):
                return kind
            word = words[int(fits.argmin())].as_py()
            reason = f"is largely {_HELD[kind]}, but has values like {excerpt(word)}"
            self._warn_of_text(reason, missing=word if strays == 1 else None)
            break
        return "character"

    def _truths(self, words: Words) -> Cells:
        valid = matches(words.values, "(?i:true|false)|T|F")
        truths = pc.if_else(valid, matches(words.values, "(?i:true)|T"), None)
        self._refuse_strays(words, truths, "TRUE or FALSE")
        return truths


def _number_like(words: Cells) -> Cells:
    alike = matches(words, NUMBER_LIKE)
    # Beside measurements, "<5" is one below the limit of detection. Without any, it names a band,
    # as does "65+".
    measured = pc.any(
        pc.and_not(alike, pc.match_substring_regex(words, r"[<>\x{2264}\x{2265}]|\+$"))
    )
    return pc.and_(alike, measured)


def _clock_like(words: Cells) -> Cells:
    if not pc.any(matches(words[:_MOST_STRAY_WORDS], CLOCK_LIKE)).as_py():
        return pa.repeat(False, len(words))
    alike = matches(words, CLOCK_LIKE)
    # Scores, minutes with seconds and dilutions, such as 1:20 and 1:40, have colons too.
    others = pc.and_not(matches(words, "[0-9]+:[0-9]+"), alike)
    dilutions = pc.all(matches(words.filter(alike), "1:[0-9]+")).as_py()
    # Beside 1:02:03, 23:10 is minutes and seconds.
    laps = all(pc.any(matches(words, each)).as_py() for each in ("[0-9]+:..", "[1-9]:..:.."))
    return pc.and_(alike, not (dilutions or laps or pc.any(others).as_py()))


def _are_truths(words: set[str]) -> bool:
    # F alone is more often a sex or a grade than a column of nothing but FALSE.
    return {"T", "F"} == words or {word.lower() for word in words} <= {"true", "false"}


def _to_pandas(cells: Cells) -> Any:
    kind = cells.type
    if pa.types.is_null(kind):
        cells = cells.cast(pa.float64())
    elif pa.types.is_boolean(kind) and cells.null_count:
        return cells.to_pandas(types_mapper={kind: pd.BooleanDtype()}.get).array
    elif pa.types.is_integer(kind) and cells.null_count and exceed_doubles(cells):
        exact = pd.UInt64Dtype() if pa.types.is_unsigned_integer(kind) else pd.Int64Dtype()
        return cells.to_pandas(types_mapper={kind: exact}.get).array.copy()
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        if cells.null_count:
            cells = cells.cast(pa.float64(), safe=False)
        # Arrow's own memory is read-only, and users assign to their tables.
        return np.require(cells.to_numpy(zero_copy_only=False), requirements="W")
    return cells.to_pandas(date_as_object=False).array.copy()
