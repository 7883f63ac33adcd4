"""R's operators on vectors, with R's rules for missing values."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ..values.times import TIMES, as_time
from ..values.vectors import (
    Array,
    Kind,
    Vector,
    aligned,
    as_factor,
    english_order,
    from_integers,
    integers,
    listing,
    match_labels,
    numbers,
    result,
    scalar,
)

MAX_SEQUENCE = 1_000_000


def as_c_library(function: Callable[..., Array], *arrays: Array) -> Floats:
    """Apply a NumPy function so that it rounds as R does.

    On some processors NumPy's vector code differs from the C library in the last bit, which is
    enough for a seeded forest of `log(y)` to break a tie the other way. NumPy leaves arrays that
    run backwards to the C library; the spare element makes even a single value run backwards.
    """
    arrays = np.broadcast_arrays(*arrays)
    backwards = [np.append(array, 1.0)[::-1] for array in arrays]
    return function(*backwards)[:0:-1].reshape(arrays[0].shape).copy()


def power(base: Array, exponent: Array) -> Floats:
    if exponent.size == 1 and exponent.item() == 2:
        return base * base
    return np.where(exponent == 2, base * base, as_c_library(np.power, base, exponent))


_ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, Callable[[Array, Array], Array]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def unary(operator: str, operand: Vector) -> Vector:
    data = numbers(operand)
    if operator == "!":
        return result("boolean", np.where(np.isnan(data), np.nan, data == 0), operand)
    if operand.exact is not None:
        exact = operand.exact.astype(object) * (-1 if operator == "-" else 1)
        return from_integers(exact, operand.missing(), operand.per_row)
    return result("number", -data if operator == "-" else data, operand, whole=operand.whole)


def binary(operator: str, left: Vector, right: Vector) -> Vector:
    if operator == ":":
        return _sequence(scalar(left, "the start of a range"), scalar(right, "the end of a range"))
    if operator == "%in%":
        return _member(left, right)
    if operator in _COMPARISONS:
        return _compare(operator, left, right)
    if operator in ("&&", "||"):
        raise EnsembleFormulaError(f"{operator} is for single values. Write {operator[0]}.")
    left, right = _common_time(left, right)
    x, y = aligned((left, right), (numbers(left), numbers(right)))
    if operator in ("&", "|"):
        # One FALSE settles an "and", and one TRUE an "or", even beside a missing value.
        settled = (x == 0) | (y == 0) if operator == "&" else (abs(x) > 0) | (abs(y) > 0)
        otherwise = np.where(np.isnan(x) | np.isnan(y), np.nan, operator == "&")
        return result("boolean", np.where(settled, operator == "|", otherwise), left, right)
    if operator in ("+", "-", "%%", "%/%") and (pair := _exact_pair(left, right)) and y.all():
        gaps = np.isnan(x) | np.isnan(y)
        exact = _ARITHMETIC[operator](pair[0], np.where(np.isnan(y), 1, pair[1]))
        return from_integers(exact, gaps, left.per_row or right.per_row)
    times = [vector.kind for vector in (left, right) if vector.kind in TIMES]
    kind: Kind = times[0] if len(times) == 1 and operator in "+-" else "number"
    whole = left.whole and right.whole and operator not in ("/", "^")
    return result(kind, _ARITHMETIC[operator](x, y), left, right, whole=whole)


def _exact_pair(left: Vector, right: Vector) -> tuple[Array, Array] | None:
    """Both sides as Python's integers, if both are whole and floats would blur one of them."""
    if left.exact is None and right.exact is None:
        return None
    x, y = integers(left), integers(right)
    return None if x is None or y is None else (x, y)


def _sequence(start: float, stop: float) -> Vector:
    if abs(stop - start) >= MAX_SEQUENCE:
        raise EnsembleFormulaError(f"A range may hold at most {MAX_SEQUENCE:,} numbers.")
    steps = np.arange(int(abs(stop - start) + 1e-10) + 1)
    data = start + steps if stop >= start else start - steps
    return Vector("number", data, per_row=False, whole=start.is_integer())


def _common_time(left: Vector, right: Vector) -> tuple[Vector, Vector]:
    """Beside a date or a timestamp, text is one too."""
    kinds = {left.kind, right.kind}
    if kinds.isdisjoint(TIMES) or not kinds.isdisjoint(("number", "boolean")):
        return left, right
    kind: Kind = "timestamp" if "timestamp" in kinds else "date"
    return as_time(left, kind), as_time(right, kind)


def _comparable(left: Vector, right: Vector, *, by_order: bool) -> tuple[Floats, Floats]:
    """Both sides as numbers that compare as R compares the values."""
    left, right = _common_time(left, right)
    if pair := _exact_pair(left, right):
        ranks = pd.factorize(np.concatenate(pair), sort=True)[0]
        x, y = np.split(ranks, [len(left.data)])
        return np.where(left.missing(), np.nan, x), np.where(right.missing(), np.nan, y)
    if not (left.coded or right.coded):
        return left.data, right.data
    factors = [vector for vector in (left, right) if vector.kind == "factor"]
    if by_order and not all(factor.ordered for factor in factors):
        raise EnsembleFormulaError("The levels of an unordered factor have no order to compare.")
    if by_order and not (factors or (left.coded and right.coded)):
        raise EnsembleFormulaError(
            "Text cannot be ordered against numbers. Convert it with as.numeric()."
        )
    sides = _as_labelled(left, right), _as_labelled(right, left)
    labels = {*sides[0].labels, *sides[1].labels}
    levels = factors[0].labels if by_order and factors else sorted(labels, key=english_order)
    if strangers := sorted(labels.difference(levels)):
        raise EnsembleFormulaError(f"{listing(strangers)} is not among {listing(levels)}.")
    codes = [match_labels(side.data, side.labels, levels) for side in sides]
    return np.where(codes[0] < 0, np.nan, codes[0]), np.where(codes[1] < 0, np.nan, codes[1])


def _as_labelled(vector: Vector, other: Vector) -> Vector:
    """Numbers as text, in the spelling that the other side has: 100000 or 1e+05."""
    if vector.coded:
        return vector
    if vector.kind == "number" and not any("e+" in label for label in other.labels):
        vector = Vector("number", vector.data, vector.per_row, whole=True, exact=vector.exact)
    return as_factor(vector)


def _compare(operator: str, left: Vector, right: Vector) -> Vector:
    x, y = aligned((left, right), _comparable(left, right, by_order=operator not in ("==", "!=")))
    outcome = np.where(np.isnan(x) | np.isnan(y), np.nan, _COMPARISONS[operator](x, y))
    return result("boolean", outcome, left, right)


def _member(left: Vector, right: Vector) -> Vector:
    if right.per_row:
        raise EnsembleFormulaError(
            "The right side of %in% must be a list such as c(1, 2), not a column."
        )
    x, y = _comparable(left, right, by_order=False)
    return result("boolean", np.isin(x, y) | (np.isnan(x) & np.isnan(y).any()), left)
