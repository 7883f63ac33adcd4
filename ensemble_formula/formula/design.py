"""`Design`, what the training data taught a formula, and `Frame`, its variables on some rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats
from ..errors import EnsembleFormulaError, did_you_mean
from ..runtime.memory import check_memory
from .coding import CodedTerm, code_terms
from .features import feature_columns, list_features
from .functions.expressions import Evaluator
from .language.formula import Formula
from .language.parser import parse_expression
from .language.syntax import data_names
from .values.table_reader import Column, TableReader, as_table, conform, read_array
from .values.vectors import (
    Array,
    Memory,
    Unseen,
    Vector,
    from_integers,
    from_levels,
    integers,
    known_codes,
    listing,
    missing_rows,
)
from .variables import Feature, Term, Variable

if TYPE_CHECKING:
    from .matrix import MatrixBuilder


@dataclass(frozen=True, eq=False)
class Design:
    """A formula with its dot expanded and its types, levels and bases learned: plain data.

    >>> from ensemble_formula.formula import learn
    >>> design = learn("y ~ .", {"y": [1, 2, 4], "x": [0, 1, 3], "g": ["a", "b", "a"]}).design
    >>> design.column_names
    ('(Intercept)', 'x', 'gb')
    >>> design.evaluate({"g": ["b"], "x": [7]}).matrix()
    array([[1., 7., 1.]])
    """

    formula: Formula
    response: Variable | None
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Variable, ...]
    columns: dict[str, Column]
    response_columns: dict[str, Column]
    memories: dict[str, Memory]
    function_names: tuple[str, ...] = ()  # still known after saving has emptied `functions`
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, object]:
        """Leave out what is cached: patsy's objects cannot be pickled."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @property
    def has_offset(self) -> bool:
        return bool(self.offsets)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """R's names for the columns of the model matrix."""
        names = (name for term in self._coded_terms for name in term.names)
        return ("(Intercept)",) * self.intercept + tuple(names)

    @cached_property
    def assign(self) -> NDArray[np.intp]:
        """For each column of the model matrix, its term's position; -1 for the intercept."""
        widths = [self.intercept, *(len(term.names) for term in self._coded_terms)]
        return np.repeat(np.arange(-1, len(self.terms)), widths)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The columns of `Frame.whole_variables`."""
        return list_features(self.variables, self.terms)

    @cached_property
    def _coded_terms(self) -> list[CodedTerm]:
        return code_terms(self.variables, self.terms, intercept=self.intercept)

    @cached_property
    def _builder(self) -> MatrixBuilder:
        from .matrix import MatrixBuilder  # patsy loads on first use

        return MatrixBuilder(self.variables, self._coded_terms, intercept=self.intercept)

    def columns_of(self, variable: Variable) -> list[str]:
        """The columns that a predictor reads."""
        if variable.column is not None:
            return [variable.column]
        names = data_names(parse_expression(variable.source or variable.label))
        return [name for name in dict.fromkeys(names) if name in self.columns]

    def evaluate(
        self,
        table: object,
        *,
        response: bool = False,
        predictors: bool = True,
        unseen: dict[int, list[Unseen]] | None = None,
        fillings: Mapping[str, float | str] | None = None,
    ) -> Frame:
        """Replay the design on new data. Every row is kept, with its gaps.

        A predictor's level that training lacked is an error or, given a dict `unseen`, a gap that
        is noted there under the variable's position. `fillings` fills the gaps in columns.
        """
        rows = as_table(table)
        wanted = (self.columns if predictors else {}) | (self.response_columns if response else {})
        evaluator = self._evaluator(rows, wanted)
        by_column: dict[str, list[Unseen]] | None = None if unseen is None else {}
        ready = _conform_columns(evaluator.reader, wanted, by_column)
        for name, filling in (fillings or {}).items():
            evaluator.reader.vectors[name] = _filled(evaluator.reader.read(name), filling)
            ready.pop(name, None)
        values: tuple[Array, ...] = ()
        outcome = offset = None
        if response and self.response is not None:
            outcome = np.array(_replay(self.response, evaluator, ready))
        if predictors:
            replayed = []
            for i, variable in enumerate(self.variables):
                evaluator.unseen = None if unseen is None else []
                replayed.append(_replay(variable, evaluator, ready))
                if unseen is not None and (by_column or evaluator.unseen):
                    found = [
                        u for n in self.columns_of(variable) for u in (by_column or {}).get(n, ())
                    ]
                    if found := found + (evaluator.unseen or []):
                        unseen[i] = found
            values = tuple(replayed)
            offset = total_offset(
                [_replay(variable, evaluator, ready) for variable in self.offsets]
            )
        return Frame(self, rows, np.arange(len(rows), dtype=np.int64), values, outcome, offset)

    def _evaluator(self, table: pd.DataFrame, wanted: dict[str, Column]) -> Evaluator:
        if lacking := [name for name in self.function_names if name not in self.functions]:
            raise EnsembleFormulaError(
                f"The formula calls your own {listing(lacking)}, and functions are never saved. "
                f"Load the model with functions={{{lacking[0]!r}: ...}}."
            )
        reader = TableReader(table)
        if absent := [name for name in wanted if name not in reader.positions]:
            spare = [name for name in reader.names if name not in wanted]
            raise EnsembleFormulaError(
                f"The data has no column{'s' * (len(absent) > 1)} {listing(absent)}, which the "
                f"model needs.{did_you_mean(absent[0], spare)}"
            )
        return Evaluator(reader, wanted, self.functions or None, self.memories)


def _conform_columns(
    reader: TableReader, wanted: dict[str, Column], unseen: dict[str, list[Unseen]] | None
) -> dict[str | None, Floats]:
    """Read columns as in training. Gives the floats that need no reading, for wide tables' sake."""
    ready: dict[str | None, Floats] = {}
    for name, column in wanted.items():
        array = reader.array(name)
        is_plain = column.kind == "number" and column.levels is None and not column.whole
        if is_plain and type(array) is np.ndarray and array.dtype == np.float64:
            ready[name] = array
        else:
            found: list[Unseen] | None = None if unseen is None else []
            reader.vectors[name] = conform(read_array(array, name), column, name, found)
            if found and unseen is not None:
                unseen[name] = found
    return ready


def _filled(vector: Vector, filling: float | str) -> Vector:
    gaps = vector.missing()
    if not gaps.any():
        return vector
    # The filling for large ids is kept as text.
    if isinstance(filling, str) and (exact := integers(vector)) is not None:
        exact[gaps] = int(filling)
        return from_integers(exact, np.zeros_like(gaps))
    if not vector.coded:
        return replace(vector, data=np.where(gaps, float(filling), vector.data), exact=None)
    codes = np.where(gaps, len(vector.labels), vector.data)
    return replace(
        from_levels(vector.kind, codes, [*vector.labels, filling]), ordered=vector.ordered
    )


def _replay(variable: Variable, evaluator: Evaluator, ready: dict[str | None, Floats]) -> Array:
    if variable.column in ready and variable.levels is None:
        return ready[variable.column]
    if variable.column is not None:
        vector = evaluator.reader.read(variable.column)
    else:
        vector = evaluator.evaluate(parse_expression(variable.source or variable.label))
    if variable.levels is not None:
        return known_codes(vector, variable.levels, variable.label, evaluator.unseen)
    if vector.coded or len(vector.suffixes) != len(variable.suffixes):
        raise EnsembleFormulaError(
            f"{variable.label} does not give the same columns of numbers as in training."
        )
    return vector.data


def total_offset(offsets: Sequence[Floats]) -> Floats | None:
    return np.add.reduce(offsets) if offsets else None


@dataclass(frozen=True, eq=False)
class Frame:
    """R's model frame: the design's variables on the `rows` of `table`.

    Numbers are floats, NaN if missing; factors are codes, -1 if missing. The arrays in `values`
    may share memory with the table, and must not be written to.

    >>> from ensemble_formula.formula import learn
    >>> frame = learn("y ~ g", {"y": [1, None, 4], "g": ["b", "b", "a"]})
    >>> frame.rows.tolist(), frame.whole_variables().tolist()
    ([0, 2], [[1.0], [0.0]])
    """

    design: Design
    table: pd.DataFrame
    rows: NDArray[np.int64]
    values: tuple[Array, ...]
    response: Array | None
    offset: Floats | None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: ArrayLike) -> Frame:
        """The frame of these positions (repeats allowed) or of this mask, with the same levels."""
        chosen = np.asarray(positions)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)
        return Frame(
            self.design,
            self.table,
            self.rows[chosen],
            tuple([array[chosen] for array in self.values]),
            None if self.response is None else self.response[chosen],
            None if self.offset is None else self.offset[chosen],
        )

    def missing(self) -> NDArray[np.bool_]:
        """Where values are missing: shape (rows, variables)."""
        gaps = np.empty((len(self), len(self.values)), bool, order="F")
        for position, array in enumerate(self.values):
            gaps[:, position] = missing_rows(array)
        return gaps

    def matrix(self) -> Floats:
        """R's model matrix, for complete rows: a new array in column-major order."""
        design = self.design
        width = len(design.column_names)
        if not (self.values and len(self)):
            return np.ones((len(self), width))
        self._check_size(width)
        with np.errstate(all="ignore"):
            matrix = design._builder.build(self.values, len(self))
            if not np.isfinite(matrix.sum()):
                self._refuse_infinite(matrix)
        return matrix

    def whole_variables(self) -> Floats:
        """The matrix for trees, shape (rows, features): a new array in column-major order."""
        design = self.design
        self._check_size(len(design.features))
        matrix = np.empty((len(design.features), len(self)))
        for i, column in enumerate(feature_columns(design.variables, design.terms, self.values)):
            matrix[i] = column
        return matrix.T

    def _check_size(self, width: int) -> None:
        what = f"A matrix of {len(self):,} rows and {width:,} columns"
        check_memory(8 * len(self) * width, what, "Use fewer terms or fewer levels")

    def _refuse_infinite(self, matrix: Floats) -> None:
        labels = [variable.label for variable in self.design.variables]
        # A product can overflow though its variables are finite.
        for label, array in zip(
            (*labels, *self.design.column_names), (*self.values, *matrix.T), strict=True
        ):
            check_finite(label, array, self.table, self.rows)


def check_finite(label: str, array: Array, table: pd.DataFrame, rows: NDArray[np.int64]) -> None:
    """Refuse infinite values, naming the first row that has one."""
    infinite = np.isinf(array)
    if infinite.any():
        positions = np.flatnonzero(infinite.reshape(len(array), -1).any(axis=1))
        raise EnsembleFormulaError(
            f"{label} is infinite in {len(positions):,} row{'s' * (len(positions) > 1)}, first at "
            f"index {table.index[rows[positions[0]]]}. Drop those rows or change the transform: "
            "log(0) and division by 0 are the usual causes."
        )
