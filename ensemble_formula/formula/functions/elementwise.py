"""Functions that treat each row by itself, and those that make constants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...errors import EnsembleFormulaError, warn
from ..values.times import TIMES, as_time
from ..values.vectors import (
    Array,
    Kind,
    Vector,
    aligned,
    as_factor,
    count,
    fixed,
    integers,
    match_labels,
    missing_cells,
    numbers,
    result,
    scalar,
    switch,
)
from .operators import MAX_SEQUENCE, as_c_library, binary

MATHEMATICS: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "expm1")},
    **{name: getattr(np, name) for name in ("sqrt", "abs", "sign", "floor", "trunc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"a" + n: getattr(np, "arc" + n) for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "ceiling": np.ceil,
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "qlogis": lambda p: np.log(p / (1 - p)),
}


def _warn_of_new_gaps(name: str, before: Vector, after: Array) -> None:
    gaps = np.isnan(after)
    if gaps.any() and (lost := int((gaps & ~missing_cells(before.data)).sum())):
        warn(f"{name}() is undefined for {lost:,} of its values, which count as missing.")


def _mathematical(name: str, x: Vector) -> Vector:
    data = as_c_library(MATHEMATICS[name], numbers(x))
    _warn_of_new_gaps(name, x, data)
    return result("number", data, x, whole=x.whole and name == "abs")


def _log(x: Vector, base: Vector | None = None) -> Vector:
    if base is None:
        return _mathematical("log", x)
    if not base.per_row and base.data.tolist() in ([2], [10]):
        return _mathematical(f"log{base.data[0]:.0f}", x)
    return binary("/", _mathematical("log", x), _mathematical("log", base))


def _atan2(y: Vector, x: Vector) -> Vector:
    return result(
        "number", as_c_library(np.arctan2, *aligned((y, x), (numbers(y), numbers(x)))), y, x
    )


def _rounded(data: Floats, digits: Array) -> Floats:
    """The nearer of the two neighbours with that many decimals; the even one in a tie."""
    scale = 10.0 ** np.abs(digits)
    scaled = np.where(digits < 0, data / scale, data * scale)
    down, up = (
        np.where(digits < 0, steps * scale, steps / scale)
        for steps in (np.floor(scaled), np.ceil(scaled))
    )
    below, above = data - down, up - data
    nearest = np.where((below < above) | ((below == above) & (np.floor(scaled) % 2 == 0)), down, up)
    return np.where(np.abs(scaled) < 1e15, nearest, data)


def _round(x: Vector, digits: Vector | None = None) -> Vector:
    places = count(digits, "digits", 0, -300, 300)
    data = _rounded(numbers(x), np.array(places)) if places else np.rint(numbers(x))
    return result("number", data, x, whole=x.whole)


def _signif(x: Vector, digits: Vector | None = None) -> Vector:
    data = numbers(x)
    places = count(digits, "digits", 6, 1, 22) - 1 - np.floor(np.log10(np.abs(data)))
    scale = 10.0 ** np.abs(places)
    rounded = np.where(places < 0, np.rint(data / scale) * scale, np.rint(data * scale) / scale)
    return result("number", np.where(np.isfinite(scale), rounded, data), x)


def _extreme(
    strict: np.ufunc, lenient: np.ufunc, x: Vector, *more: Vector, na_rm: Vector | None = None
) -> Vector:
    vectors = (x, *more)
    arrays = aligned(vectors, [numbers(vector) for vector in vectors])
    data = reduce(lenient if switch(na_rm, "na.rm") else strict, arrays)
    kind = x.kind if x.kind in TIMES else "number"
    return result(kind, data, *vectors, whole=all(vector.whole for vector in vectors))


def _common_type(vectors: Sequence[Vector]) -> tuple[Kind, tuple[str, ...], list[Array]]:
    """The vectors in the most general of their types, with the labels if that is text."""
    if any(vector.coded for vector in vectors):
        coded = [vector if vector.coded else as_factor(vector) for vector in vectors]
        labels = tuple(dict.fromkeys(label for vector in coded for label in vector.labels))
        return "text", labels, [match_labels(v.data, v.labels, labels) for v in coded]
    kinds = {vector.kind for vector in vectors} - {"boolean"}
    kind: Kind = "boolean" if not kinds else kinds.pop() if len(kinds) == 1 else "number"
    return kind, (), [vector.data for vector in vectors]


def _ifelse(test: Vector, yes: Vector, no: Vector) -> Vector:
    kind, labels, branches = _common_type((yes, no))
    condition, if_true, if_false = aligned((test, yes, no), (numbers(test), *branches))
    gap = -1 if kind == "text" else np.nan
    data = np.where(np.isnan(condition), gap, np.where(condition != 0, if_true, if_false))
    if kind != "text":
        return result(kind, data, test, yes, no, whole=yes.whole and no.whole)
    if data.ndim > 1:
        raise EnsembleFormulaError("Text cannot have several columns.")
    return Vector(kind, data, test.per_row or yes.per_row or no.per_row, labels, labels)


def _combine(x: Vector, *more: Vector) -> Vector:
    vectors = [fixed(vector, "each part of c()") for vector in (x, *more)]
    if sum(len(vector.data) for vector in vectors) > MAX_SEQUENCE:
        raise EnsembleFormulaError(f"A list may hold at most {MAX_SEQUENCE:,} values.")
    kind, labels, arrays = _common_type(vectors)
    whole = all(vector.whole for vector in vectors)
    exact = None
    if any(vector.exact is not None for vector in vectors):
        parts = [part for part in map(integers, vectors) if part is not None]
        exact = np.concatenate(parts) if len(parts) == len(vectors) else None
    return Vector(kind, np.concatenate(arrays), False, labels, labels, whole=whole, exact=exact)


def _seq(
    from_: Vector, to: Vector, by: Vector | None = None, length_out: Vector | None = None
) -> Vector:
    start, stop = scalar(from_, "from"), scalar(to, "to")
    if length_out is not None:
        if by is not None:
            raise EnsembleFormulaError("Give 'by' or 'length.out', not both.")
        size = count(length_out, "length.out", 0, 1, MAX_SEQUENCE)
        return Vector("number", np.linspace(start, stop, size), False)
    if by is None:
        return binary(":", from_, to)
    step = scalar(by, "by")
    if step == 0 or not 0 <= (stop - start) / step < MAX_SEQUENCE:
        raise EnsembleFormulaError(f"'by' must lead to 'to' within {MAX_SEQUENCE:,} steps.")
    data = start + step * np.arange(int((stop - start) / step + 1e-10) + 1)
    return Vector("number", np.clip(data, min(start, stop), max(start, stop)), False)


def _is_na(x: Vector) -> Vector:
    return result("boolean", missing_cells(x.data), x)


def _as_numeric(x: Vector) -> Vector:
    if x.kind == "factor":
        return result("number", np.where(x.data < 0, np.nan, x.data + 1), x)
    if x.kind == "text":
        parsed = pd.to_numeric(pd.Series(x.labels, dtype=object), errors="coerce")
        data = np.append(parsed.to_numpy(np.float64), np.nan)[x.data]
        _warn_of_new_gaps("as.numeric", x, data)
        return result("number", data, x)
    return x if x.exact is not None else result("number", x.data, x)


def _as_integer(x: Vector) -> Vector:
    if x.exact is not None:
        return x
    return result("number", np.trunc(_as_numeric(x).data), x, whole=True)


def _as_logical(x: Vector) -> Vector:
    return result("boolean", np.abs(np.sign(numbers(x))), x)


def _as_character(x: Vector) -> Vector:
    coded = x if x.coded else as_factor(x)
    return Vector("text", coded.data, x.per_row, coded.labels, coded.labels)


def _as_date(x: Vector) -> Vector:
    return result("date", np.floor(as_time(x, "date").data), x)


def _identity(x: Vector) -> Vector:
    return x


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    **{name: partial(_mathematical, name) for name in MATHEMATICS},
    "I": _identity,
    "offset": _identity,
    "log": _log,
    "atan2": _atan2,
    "round": _round,
    "signif": _signif,
    "pmin": partial(_extreme, np.minimum, np.fmin),
    "pmax": partial(_extreme, np.maximum, np.fmax),
    "ifelse": _ifelse,
    "c": _combine,
    "seq": _seq,
    "is.na": _is_na,
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": _as_integer,
    "as.logical": _as_logical,
    "as.character": _as_character,
    "as.Date": _as_date,
}
