"""A column's distinct cells, and the messages that name one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...formula import Column
from ..read_options import Cells, Reading, excerpt
from .text import tidy_text

_CLASS_OF_KIND = {
    "number": "numeric",
    "text": "character",
    "boolean": "logical",
    "date": "date",
    "timestamp": "date",
}
# A word this near the top may be a column's name, below notes that were taken for the names.
_MOST_ROWS_ABOVE = 4


@dataclass(frozen=True)
class Words:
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


class CellReader:
    """What is known of a column before it is read. It is read block after block."""

    def __init__(self, name: str, reading: Reading, known: Column | None) -> None:
        self.name, self.reading = name, reading
        self.declared = reading.col_classes.get(tidy_text(name))
        self.expected = self.declared or (
            _CLASS_OF_KIND[known.kind] if known and not known.empty else None
        )

    def _refuse_strays(
        self,
        words: Words,
        converted: Cells,
        wanted: str,
        remedy_for: Callable[[str], str | None] = lambda _: None,
    ) -> None:
        """Name the first word that was lost in converting, if any was."""
        if not (found := words.first_lost(converted)):
            return
        word, row = found
        why = "as it was when the model was fitted"
        if self.declared or not self.expected:
            why = "as it should be" if self.declared else "though the column looks like that"
        missing = self.reading.as_missing(word[:200])
        remedy = (
            remedy_for(word) or f"Correct or delete it or, if it means missing, pass {missing}."
        )
        if not self.expected and row <= _MOST_ROWS_ABOVE and word[0].isalpha():
            skip = self.reading.option("skip", int(row) - 1)
            remedy += f" If that row has the column names, pass {skip}."
        if not self.expected:
            remedy += f" For categories, pass {self._class_option('factor')}."
        self._refuse(word, row, f"which is not {wanted}, {why}. {remedy}")

    def _refuse(self, word: str, row: int, rest: str) -> NoReturn:
        raise self.reading.error(f"column {self.name!r} has {excerpt(word)}, {rest}", row)

    def _warn(self, rest: str) -> None:
        self.reading.warn(f"column {self.name!r} {rest}")

    def _class_option(self, kind: str) -> str:
        return self.reading.option("col_classes", {self.name: kind})

    def _warn_of_text(
        self, reason: str, otherwise: str | None = None, missing: str | None = None
    ) -> None:
        choices = [each for each in ("character", otherwise) if each]
        options = " or ".join(self._class_option(c) for c in choices)
        if missing is not None:
            options += f" or, if that means missing, {self.reading.as_missing(missing)}"
        self._warn(f"{reason}, so it is read as text. To settle it, pass {options}.")


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)
