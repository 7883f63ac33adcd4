"""The values that formulas compute with: R's vectors, each with its missing values."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ..language.syntax import number_text
from .contrasts import Contrast

Array: TypeAlias = NDArray[Any]
Level: TypeAlias = str | bool | int | float
Kind: TypeAlias = Literal["number", "boolean", "date", "timestamp", "text", "factor"]
# What one call learned from the training data, such as the centre of `scale(x)`: arrays
# of floats, and tuples of level names.
Memory: TypeAlias = dict[str, Any]

SECONDS_PER_DAY = 86_400
# From here up, floats no longer hold every integer.
LARGE = 2**53
# In new data, the code of a level that training lacked. No model is ever handed one.
UNSEEN = -2
_SYMBOL_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_ASCII_RANKS = {ord(symbol): rank for rank, symbol in enumerate(_SYMBOL_ORDER)}
_PLAIN_LETTERS = str.maketrans(
    {"æ": "ae\u0363", "œ": "oe\u0363", "ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335"}
)
# Acute, grave, breve, circumflex, caron, ring, diaeresis, double acute, tilde, dot.
_ACCENT_ORDER = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307"
_ACCENT_RANKS = {ord(accent): rank + 1 for rank, accent in enumerate(_ACCENT_ORDER)}


@dataclass(slots=True)
class Vector:
    """A column or a constant. Never changed once made.

    Text and factors hold positions in `labels`, -1 for missing. Every other kind holds floats, NaN
    for missing: 0 and 1 for booleans, days or seconds since 1970 for dates and timestamps.
    """

    kind: Kind
    data: Array
    per_row: bool = True
    labels: tuple[str, ...] = ()
    level_values: tuple[Level, ...] = ()  # the levels as the user had them
    ordered: bool = False
    whole: bool = False  # integers, which R writes as 100000 and not 1e+05
    suffixes: tuple[str, ...] = ()  # the column names of two-dimensional data
    contrast: Contrast | None = None
    exact: Array | None = None  # the integers themselves, if some are too large for floats

    @property
    def coded(self) -> bool:
        return self.kind in ("text", "factor")

    def missing(self) -> NDArray[np.bool_]:
        return missing_rows(self.data)

    def take(self, rows: Array) -> Vector:
        exact = None if self.exact is None else self.exact[rows]
        return replace(self, data=self.data[rows], exact=exact)


def has_large_values(data: Array) -> bool:
    """Whether any lies where floats no longer hold every integer."""
    least, most = np.fmin.reduce(data, initial=0), np.fmax.reduce(data, initial=0)
    return max(-float(least), float(most)) >= LARGE


def integers(vector: Vector) -> Array | None:
    """Python's integers, with 0 for gaps; None unless the vector is known to hold whole numbers."""
    if vector.exact is not None:
        return vector.exact.astype(object)
    if vector.coded or vector.data.ndim > 1 or not (vector.whole or not vector.per_row):
        return None
    known = np.where(np.isnan(vector.data), 0, vector.data)
    if not np.isfinite(known).all() or (known != np.floor(known)).any():
        return None
    return np.array([int(value) for value in known.tolist()], dtype=object)


def from_integers(exact: Array, gaps: NDArray[np.bool_], per_row: bool = True) -> Vector:
    data = np.where(gaps, np.nan, exact.astype(np.float64))
    kept = exact if has_large_values(data) else None
    return Vector("number", data, per_row, whole=True, exact=kept)


def missing_cells(data: Array) -> NDArray[np.bool_]:
    """Where an array of floats or codes lacks a value."""
    return np.isnan(data) if data.dtype.kind == "f" else data < 0


def missing_rows(data: Array) -> NDArray[np.bool_]:
    """Which rows of an array of floats or codes lack a value."""
    absent = missing_cells(data)
    return absent if absent.ndim == 1 else np.asarray(absent.any(axis=1))


def constant(value: Level) -> Vector:
    if isinstance(value, str):
        return Vector("text", np.zeros(1, np.intp), False, (value,), (value,))
    return Vector(
        "boolean" if isinstance(value, bool) else "number", np.array([value], float), False
    )


def level_label(value: Level) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return number_text(value) if isinstance(value, float) else str(value)


def english_order(text: str) -> tuple[str, str, str]:
    """A sort key for R's order in an English locale: by letter, then accent, then a before A."""
    if text.isascii():
        return text.lower().translate(_ASCII_RANKS), "\0" * len(text), text.swapcase()
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_PLAIN_LETTERS)
    plain = "".join(c for c in letters if not unicodedata.combining(c))
    accents = "".join(c if unicodedata.combining(c) else "\0" for c in letters)
    return plain.translate(_ASCII_RANKS), accents.translate(_ACCENT_RANKS), text.swapcase()


def recode(codes: Array, new_codes: Sequence[int] | Array) -> Array:
    """Replace code i with `new_codes[i]`; -1 stays."""
    return np.array([*new_codes, -1], np.intp)[codes]


def used_levels(vector: Vector) -> NDArray[np.bool_]:
    seen = np.zeros(len(vector.labels) + 1, bool)
    seen[vector.data] = True  # -1 lands in the spare last place
    return seen[:-1]


def select_levels(vector: Vector, positions: Sequence[int]) -> Vector:
    """A factor with these of the vector's levels, in this order; the others become missing."""
    new_codes = [-1] * len(vector.labels)
    for code, position in enumerate(positions):
        new_codes[position] = code
    return replace(
        vector,
        kind="factor",
        data=recode(vector.data, new_codes),
        labels=tuple(vector.labels[i] for i in positions),
        level_values=tuple(vector.level_values[i] for i in positions),
    )


def drop_unused(vector: Vector) -> Vector:
    used = used_levels(vector)
    return vector if used.all() else select_levels(vector, np.flatnonzero(used).tolist())


def from_levels(kind: Kind, codes: Array, values: Sequence[Level], per_row: bool = True) -> Vector:
    """Codes into `values`, where values that R writes alike become one level."""
    labels = [level_label(value) for value in values]
    merged = dict(zip(labels, values, strict=True))
    if len(merged) < len(labels):
        codes = match_labels(codes, labels, tuple(merged))
    return Vector(kind, codes, per_row, tuple(merged), tuple(merged.values()))


def as_factor(vector: Vector) -> Vector:
    """R's `as.factor`. A boolean always has both of its levels."""
    if vector.kind == "factor":
        return vector
    if vector.kind == "text":
        keys = [english_order(label) for label in vector.labels]
        return select_levels(vector, sorted(range(len(keys)), key=keys.__getitem__))
    if vector.data.ndim > 1:
        raise EnsembleFormulaError("A value with several columns cannot be a factor.")
    absent = vector.missing()
    if vector.kind == "boolean":
        codes = np.where(absent, -1, vector.data).astype(np.intp)
        return Vector("factor", codes, vector.per_row, ("FALSE", "TRUE"), (False, True))
    if vector.exact is not None:
        codes = np.full(len(absent), -1, np.intp)
        ids, codes[~absent] = np.unique(vector.exact[~absent], return_inverse=True)
        return from_levels("factor", codes, ids.tolist(), vector.per_row)
    distinct = np.unique(vector.data[~absent])
    codes = np.where(absent, -1, np.searchsorted(distinct, vector.data))
    return from_levels("factor", codes, _level_values(vector, distinct), vector.per_row)


def _level_values(vector: Vector, distinct: Floats) -> list[Level]:
    if vector.kind != "number":
        seconds = distinct * (SECONDS_PER_DAY if vector.kind == "date" else 1)
        written = np.datetime_as_string(np.round(seconds * 1e6).astype("datetime64[us]"))
        return [
            text.removesuffix(".000000").removesuffix("T00:00:00").replace("T", " ")
            for text in written.tolist()
        ]
    if not vector.whole:
        return list(distinct.tolist())
    if has_large_values(distinct[np.isfinite(distinct)]):
        raise EnsembleFormulaError(
            "Whole numbers from 2^53 up cannot be told apart once they are floats. Keep the "
            "column as integers (Int64, if it has gaps) or as text."
        )
    return [int(value) if value.is_integer() else value for value in distinct.tolist()]


def match_labels(codes: Array, labels: Sequence[str], levels: Sequence[str]) -> Array:
    """Turn codes into `labels` into codes into `levels`, -1 where there is no such level."""
    positions = {level: position for position, level in enumerate(levels)}
    return recode(codes, [positions.get(label, -1) for label in labels])


@dataclass(frozen=True)
class Unseen:
    """The rows of new data whose level training lacked, and those levels."""

    rows: NDArray[np.bool_]
    labels: list[str]


def known_codes(
    vector: Vector, levels: tuple[str, ...], variable: str, unseen: list[Unseen] | None = None
) -> Array:
    """The vector's codes among the training levels.

    Any other value is an error or, given a list `unseen`, a gap that is noted there.
    """
    if not vector.coded:
        vector = as_factor(vector)
    if vector.labels == levels:
        return vector.data
    codes = match_labels(vector.data, vector.labels, levels)
    rows = (codes < 0) & (vector.data >= 0)
    if rows.any():
        new = [vector.labels[code] for code in np.unique(vector.data[rows])]
        if unseen is None:
            raise unseen_error(variable, new, levels)
        unseen.append(Unseen(rows, new))
    return codes


def unseen_error(variable: str, new: Sequence[str], known: Sequence[str]) -> EnsembleFormulaError:
    return EnsembleFormulaError(
        f"{variable} has {'a level' if len(new) == 1 else 'levels'} that the model never saw: "
        f"{listing(new)}. It knows {listing(known)}. Recode or drop those rows or, in predict, "
        'pass new_levels="average" or new_levels="na".'
    )


def listing(names: Sequence[str], most: int = 8) -> str:
    """Names for a message, cut short."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def numbers(vector: Vector) -> Floats:
    """The data of a vector that arithmetic can use."""
    if vector.coded:
        raise EnsembleFormulaError(
            f"This needs numbers, but got text or a factor ({listing(vector.labels, 3)}). "
            "If the column is meant to hold numbers, convert it with pd.to_numeric."
        )
    return vector.data


def fixed(vector: Vector, argument: str) -> Vector:
    """An argument that must not vary by row."""
    if vector.per_row:
        raise EnsembleFormulaError(f"'{argument}' must be a constant, not a column.")
    return vector


def scalar(vector: Vector | None, argument: str, default: float = np.nan) -> float:
    """An argument that must be one finite number."""
    if vector is None:
        return default
    if fixed(vector, argument).coded or vector.data.size != 1 or not np.isfinite(vector.data).all():
        raise EnsembleFormulaError(f"'{argument}' must be a single number, TRUE or FALSE.")
    return float(vector.data.item())


def switch(vector: Vector | None, argument: str, default: bool = False) -> bool:
    return scalar(vector, argument, default) != 0


def count(vector: Vector | None, argument: str, default: int, lowest: int, highest: int) -> int:
    """An argument that must be a whole number within limits."""
    value = float(scalar(vector, argument, default))
    if not (lowest <= value <= highest and value.is_integer()):
        raise EnsembleFormulaError(
            f"'{argument}' must be a whole number from {lowest:,} to {highest:,}, not {value:g}."
        )
    return int(value)


def strings(vector: Vector, argument: str) -> list[str]:
    """A constant argument as text, without its missing values."""
    coded = as_factor(fixed(vector, argument))
    return [coded.labels[code] for code in coded.data if code >= 0]


def aligned(vectors: Sequence[Vector], arrays: Sequence[Array]) -> list[Array]:
    """The vectors' arrays, shaped to broadcast together. Unlike R, we never recycle along rows."""
    per_row = any(vector.per_row for vector in vectors)
    lengths = {len(v.data) for v in vectors if not v.per_row} - {1}
    if len(lengths) > (0 if per_row else 1):
        raise EnsembleFormulaError(
            "A list of several values cannot be paired with these. To test membership use %in%."
        )
    widths = {array.shape[1] for array in arrays if array.ndim == 2}
    if len(widths) > 1:
        raise EnsembleFormulaError("The operands have different numbers of columns.")
    return [array[:, None] if widths and array.ndim == 1 else array for array in arrays]


def result(kind: Kind, data: Array, *sources: Vector, whole: bool = False) -> Vector:
    """The outcome of an element-wise operation on `sources`."""
    return Vector(
        kind,
        data.astype(np.float64, copy=False),
        any(source.per_row for source in sources),
        whole=whole,
        suffixes=next((source.suffixes for source in sources if source.suffixes), ()),
    )


def columns(data: Floats, suffixes: Sequence[object] | None = None) -> Vector:
    """A matrix with named or numbered columns. R gives a lone column no suffix."""
    if data.shape[1] == 1:
        return Vector("number", data[:, 0])
    names = range(1, data.shape[1] + 1) if suffixes is None else suffixes
    return Vector("number", data, suffixes=tuple(map(str, names)))
