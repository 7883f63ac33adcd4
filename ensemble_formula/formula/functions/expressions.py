"""Evaluates a syntax tree on a table. Only our functions and those passed in are ever called."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ...errors import EnsembleFormulaError
from ..language.parser import parse_expression
from ..language.syntax import (
    Call,
    Chain,
    Constant,
    Group,
    Name,
    Node,
    Unary,
    children,
    data_names,
    deparse,
)
from ..values.table_reader import TableReader, as_table, read_array
from ..values.vectors import Level, Memory, Unseen, Vector, as_factor, columns, constant, numbers
from . import dates
from .catalogue import BUILTINS, builtin_name, call_builtin, missing_function, signature
from .factors import colon
from .operators import binary, unary

Functions: TypeAlias = Mapping[str, Callable[..., Any]]

# Names that stand for these values unless a column has them.
_CONSTANTS: dict[str, Level] = {
    **dict.fromkeys(("T", "True"), True),
    **dict.fromkeys(("F", "False"), False),
    **dict.fromkeys(("pi", "np.pi"), math.pi),
    "np.inf": math.inf,
}


class Evaluator:
    """Evaluates expressions on one table.

    `memories` holds what calls such as `poly(x, 2)` have learned, by their text: it is filled in
    training and only read afterwards. `visible` are the names that count as columns.
    """

    def __init__(
        self,
        reader: TableReader,
        visible: Collection[str],
        functions: Functions | None,
        memories: dict[str, Memory],
    ) -> None:
        if functions is not None and not (
            isinstance(functions, Mapping) and all(map(callable, functions.values()))
        ):
            raise EnsembleFormulaError("functions= takes a dict of names and functions.")
        self.reader = reader
        self.visible = visible
        self.functions = functions or {}
        self.memories = memories
        self.called: dict[str, Callable[..., Any]] = {}
        # If a list, levels that training lacked are noted here rather than refused.
        self.unseen: list[Unseen] | None = None

    def evaluate(self, node: Node) -> Vector:
        """The value of a whole expression; an error says in which one it arose."""
        if isinstance(node, Name):
            return self._name(node.name)
        self._check_functions(node)
        for name in data_names(node):
            self._name(name)
        try:
            with np.errstate(all="ignore"):
                return self._value(node)
        except EnsembleFormulaError as error:
            raise EnsembleFormulaError(f"In {deparse(node)[:200]}: {error}") from error.__cause__

    def _check_functions(self, node: Node) -> None:
        """Before the names, since those in `s(x, bs = cr)` need not be columns."""
        below = children(node)
        if isinstance(node, Call) and node.function not in self.functions:
            name = builtin_name(node.function)
            if name not in BUILTINS and name != "cbind":
                raise missing_function(node.function, self.functions)
            below = below[:1] if name == "C" else below
        for child in below:
            self._check_functions(child)

    def _name(self, name: str) -> Vector:
        if name in _CONSTANTS and name not in self.visible:
            return constant(_CONSTANTS[name])
        if name == "." and name not in self.visible:
            raise EnsembleFormulaError(
                "'.' stands for columns only among the terms on the right of ~, not in a function."
            )
        return self.reader.read(name)

    def _value(self, node: Node) -> Vector:
        match node:
            case Name(name):
                return self._name(name)
            case Constant(value, spelling):
                if value is None:
                    raise EnsembleFormulaError("NULL is not a value.")
                if spelling == "NA":
                    return Vector("boolean", np.full(1, np.nan), per_row=False)
                vector = constant(value)
                vector.whole = node.integer
                if spelling and spelling.isdigit():
                    vector.whole, vector.exact = True, np.array([int(spelling)], dtype=object)
                return vector
            case Group(inner):
                return self._value(inner)
            case Unary(operator, operand):
                return unary(operator, self._value(operand))
            case Chain(first, rest):
                left = self._value(first)
                for operator, operand in rest:
                    right = self._value(operand)
                    left = colon(left, right) if operator == ":" else binary(operator, left, right)
                return left
            case Call():
                return self._call(node)

    def _call(self, node: Call) -> Vector:
        own = node.function in self.functions
        name = builtin_name(node.function)
        written = _coding_arguments(node) if name == "C" and not own else node.arguments
        arguments = [
            (keyword, None if argument == Constant(None, "NULL") else self._value(argument))
            for keyword, argument in written
        ]
        if own:
            return self._call_own(node.function, arguments)
        if name == "cbind":
            return _bind_columns(node, arguments)
        if name in dates.FUNCTIONS:
            arguments = self._on_clock(node, arguments)
        if not signature(name).learns:
            return call_builtin(name, arguments, {})
        key = deparse(node, "exact")
        memory = self.memories.get(key, {})
        if self.unseen is not None and "levels" in memory:
            return call_builtin(name, arguments, memory | {"unseen": self.unseen})
        value = call_builtin(name, arguments, memory)
        if memory:
            self.memories[key] = memory
        return value

    def _on_clock(
        self, node: Call, arguments: list[tuple[str | None, Vector | None]]
    ) -> list[tuple[str | None, Vector | None]]:
        """Times with a zone as its clocks show them. New data's are moved to the training zone."""
        read = (self.reader.array(name) for name in data_names(node) if name in self.visible)
        own = next(filter(None, map(dates.zone_of, read)), "")
        (trained,) = self.memories.setdefault(deparse(node, "exact"), {"zone": (own,)})["zone"]
        # as.Date() has already chosen the day, and ISO text at midnight is read as a date.
        converted = any(isinstance(argument, Call) for _, argument in node.arguments)
        return [
            (keyword, dates.on_clock(value, trained or own))
            if own and value and value.per_row and not (converted and value.kind == "date")
            else (keyword, value)
            for keyword, value in arguments
        ]

    def _call_own(self, name: str, arguments: list[tuple[str | None, Vector | None]]) -> Vector:
        function = self.called[name] = self.functions[name]
        positional = [_to_python(value) for keyword, value in arguments if keyword is None]
        named = {keyword: _to_python(value) for keyword, value in arguments if keyword is not None}
        try:
            returned = function(*positional, **named)
        except Exception as error:
            raise EnsembleFormulaError(f"{name}() raised {error!r}.") from error
        rows = self.reader.rows
        if isinstance(returned, str | bool | int | float | np.number):
            if any(value is not None and value.per_row for _, value in arguments):
                raise EnsembleFormulaError(f"{name}() must return a value for each row.")
            return constant(returned.item() if isinstance(returned, np.number) else returned)
        if not isinstance(returned, pd.Series | pd.DataFrame | pd.Categorical | np.ndarray):
            returned = np.array(returned, dtype=object)
        if returned.ndim not in (1, 2) or len(returned) != rows or 0 in returned.shape[1:]:
            raise EnsembleFormulaError(
                f"{name}() must return a value for each of the {rows:,} rows, "
                f"not an array of shape {returned.shape}."
            )
        reader = TableReader(as_table(pd.DataFrame(returned)))
        parts = [read_array(reader.array(column), f"{name}()") for column in reader.names]
        if len(parts) == 1:
            return parts[0]
        suffixes = reader.names if isinstance(returned, pd.DataFrame) else None
        return columns(np.column_stack([numbers(part) for part in parts]), suffixes)


def _coding_arguments(node: Call) -> tuple[tuple[str | None, Node], ...]:
    """In `C(g, sum)` and `C(g, Treatment("b"))`, the coding is a name and not a value."""
    arguments = list(node.arguments[:1])
    for keyword, argument in node.arguments[1:]:
        if keyword not in (None, "contr", "contrast"):
            arguments.append((keyword, argument))
        elif isinstance(argument, Name):
            arguments.append(("contr", Constant(argument.name)))
        elif isinstance(argument, Call):
            arguments.append(("contr", Constant(argument.function + "()")))
            # R's contr.treatment(3) repeats the number of levels; patsy's Treatment(3) names one.
            if argument.function.startswith("contr."):
                arguments += [(key or "base", value) for key, value in argument.arguments[1:]]
            else:
                arguments += [(key or "reference", value) for key, value in argument.arguments]
        else:
            arguments.append(("contr", argument))
    return tuple(arguments)


def _bind_columns(node: Call, arguments: list[tuple[str | None, Vector | None]]) -> Vector:
    """R's `cbind`, which names its columns after its arguments."""
    vectors, suffixes = [], list[str]()
    for (keyword, value), (_, written) in zip(arguments, node.arguments, strict=True):
        if value is None or not (value.per_row or len(value.data) == 1):
            raise EnsembleFormulaError("cbind() takes columns and single numbers.")
        vectors.append(value)
        suffixes += value.suffixes or [
            keyword or (written.name if isinstance(written, Name) else "")
        ]
    rows = next((len(vector.data) for vector in vectors if vector.per_row), None)
    if rows is None:
        raise EnsembleFormulaError("cbind() needs at least one column.")
    parts = [numbers(v) if v.per_row else np.repeat(numbers(v), rows) for v in vectors]
    return columns(np.column_stack(parts), suffixes if any(suffixes) else None)


def _to_series(vector: Vector) -> pd.Series[Any]:
    if vector.coded:
        factor = as_factor(vector)
        levels = pd.Index(factor.labels)
        return pd.Series(pd.Categorical.from_codes(factor.data, levels, ordered=factor.ordered))
    if vector.kind == "boolean":
        return pd.Series(pd.arrays.BooleanArray(vector.data == 1, vector.missing()))
    if vector.exact is not None:
        return pd.Series(
            pd.array(vector.exact) if vector.exact.dtype != object else vector.exact
        ).mask(vector.missing())
    return pd.Series(vector.data, copy=True)


def _to_python(vector: Vector | None) -> Any:
    """An argument for a user's function: a Series for a column, plain values for a constant."""
    if vector is None:
        return None
    if vector.data.ndim == 2:
        return pd.DataFrame(vector.data, columns=list(vector.suffixes), copy=True)
    series = _to_series(vector)
    if vector.kind == "text":
        series = series.astype("str")
    elif vector.kind in ("date", "timestamp"):
        series = pd.to_datetime(series, unit="D" if vector.kind == "date" else "s")
    if vector.per_row:
        return series
    values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in series.tolist()]
    return values[0] if len(values) == 1 else values


def _parse(expression: str, reader: TableReader) -> Node:
    return Name(expression) if expression in reader.positions else parse_expression(expression)


def evaluate(expression: str, table: object, functions: Functions | None = None) -> pd.Series[Any]:
    """A column, or an R expression of columns: numbers, nullable booleans or a categorical.

    >>> evaluate("age > 50", {"age": [40, 60, None]}).tolist()
    [False, True, <NA>]
    """
    reader = TableReader(as_table(table))
    node = _parse(expression, reader)
    vector = Evaluator(reader, reader.positions, functions, {}).evaluate(node)
    if vector.data.ndim > 1 or not (vector.per_row or len(vector.data) == 1):
        raise EnsembleFormulaError(f"{expression!r} must give one value for each row.")
    if vector.whole and isinstance(node, Name) and not vector.missing().any():
        array = reader.array(node.name)
        if array.dtype.kind in "iu":
            return pd.Series(np.asarray(array), copy=True)
    series = _to_series(vector)
    return series if vector.per_row else series.repeat(reader.rows).reset_index(drop=True)


def names_in(expression: str, table: object) -> tuple[str, ...]:
    """The columns that `evaluate` would read.

    >>> names_in("age > 50 & T", {"age": [40], "sex": ["f"]})
    ('age',)
    """
    reader = TableReader(as_table(table))
    names = dict.fromkeys(data_names(_parse(expression, reader)))
    return tuple(name for name in names if name in reader.positions)
