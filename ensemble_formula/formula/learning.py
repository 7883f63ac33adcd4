"""Learns a Design from a formula and its training data, in R's order of steps.

Variables are evaluated on the whole table, then rows are dropped, then unused levels.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Mask
from ..checks import known_arguments
from ..errors import EnsembleFormulaError, did_you_mean, warn
from .design import Design, Frame, check_finite, total_offset
from .functions.catalogue import builtin_name
from .functions.expressions import Evaluator, Functions
from .functions.factors import FUNCTIONS as FACTOR_FUNCTIONS
from .language.algebra import Expansion, expand
from .language.formula import Formula
from .language.parser import parse_expression
from .language.syntax import Call, Name, Node, children, data_names, deparse
from .values.contrasts import chosen_contrast
from .values.table_reader import Column, TableReader, as_table, describe
from .values.times import as_dates
from .values.vectors import Memory, Vector, as_factor, drop_unused, listing, missing_cells
from .variables import Term, Variable

_TAKE_TEXT = {*FACTOR_FUNCTIONS, "as.character", "as.Date"} - {"cut"}


def learn(
    formula: str | Formula,
    table: object,
    *,
    keep: Mask | None = None,
    weightless: Mask | None = None,
    exclude: Collection[str] = (),
    dot: Sequence[str] | None = None,
    keep_missing: bool = False,
    class_response: bool = False,
    contrasts: str | Mapping[str, object] | None = None,
    functions: Functions | None = None,
) -> Frame:
    """Build the model frame of the training data, with the Design that replays it.

    `keep` marks the subset of rows. `.` means the columns that are neither on the left side nor
    in `exclude`, or else exactly `dot`. Rows that lack the response or an offset are dropped, and
    so are those that lack a predictor, unless `keep_missing`. `class_response` makes a factor of
    a numeric response. Knots, centres and breaks are not learned from `weightless` rows.

    >>> frame = learn("y ~ log(x)", {"y": [1, 2, 4], "x": [1, None, 3]})
    >>> frame.rows.tolist(), frame.design.column_names
    ([0, 2], ('(Intercept)', 'log(x)'))
    """
    formula = Formula.parse(formula)
    responses = [] if formula.sides[0] is None else [0]
    reader = TableReader(as_table(table))
    formula, expansion = _expand(formula, _dot_columns(formula, reader, exclude, dot))
    nodes, labels = expansion.variables, expansion.labels
    terms = _terms_without_response(expansion, responses)
    predictors = sorted({i for term in terms for i in term})
    required = [*responses, *expansion.offsets]

    coded = contrasts if isinstance(contrasts, Mapping) else ()
    _read_dates(reader, [nodes[i] for i in predictors if labels[i] not in coded], functions or ())
    calls = [nodes[i] for i in (*required, *predictors) if not isinstance(nodes[i], Name)]
    memories = _memories_without(weightless, calls, reader, functions)
    evaluator = Evaluator(reader, reader.positions, functions, memories)
    vectors = {i: _evaluate(nodes[i], evaluator) for i in (*required, *predictors)}
    gaps = {
        labels[i]: vectors[i].missing() for i in required + ([] if keep_missing else predictors)
    }
    # Each has its own evaluator, so that the design keeps no trace of a variable taken out by `-`.
    removed = {
        labels[i]: _gaps(node, Evaluator(reader, reader.positions, functions, {}))
        for i, node in enumerate(nodes)
        if i not in vectors
    }
    rows = _complete_rows(reader.rows, keep, gaps, {} if keep_missing else removed)
    if len(rows) < reader.rows:
        vectors = {i: vector.take(rows) for i, vector in vectors.items()}

    response = outcome = None
    if responses:
        check_finite(f"The response {labels[0]}", vectors[0].data, reader.table, rows)
        vector = _settled(vectors[0], as_class=class_response)
        response, outcome = _variable(nodes[0], labels[0], vector), np.array(vector.data)
    for i in expansion.offsets:
        if vectors[i].coded or vectors[i].suffixes:
            raise EnsembleFormulaError(f"{labels[i]} must be one column of numbers.")
        check_finite(labels[i], vectors[i].data, reader.table, rows)
    settled = [_settled(vectors[i]) for i in predictors]
    variables = [
        _variable(nodes[i], labels[i], v) for i, v in zip(predictors, settled, strict=True)
    ]
    offsets = tuple(_variable(nodes[i], labels[i], vectors[i]) for i in expansion.offsets)
    place = {i: position for position, i in enumerate(predictors)}
    design = Design(
        formula=formula,
        response=response,
        variables=_with_own_contrasts(_with_contrasts(variables, contrasts, reader), reader),
        terms=tuple(
            Term(":".join([labels[i] for i in term]), tuple([place[i] for i in term]))
            for term in terms
        ),
        intercept=expansion.intercept,
        offsets=offsets,
        columns=_columns([*variables, *offsets], reader),
        response_columns=_columns([response] if response else [], reader),
        memories=evaluator.memories,
        function_names=tuple(evaluator.called),
        functions=evaluator.called,
    )
    offset = total_offset([vectors[i].data for i in expansion.offsets])
    return Frame(design, reader.table, rows, tuple([v.data for v in settled]), outcome, offset)


@known_arguments
def model_matrix(
    formula: str | Formula,
    data: object,
    contrasts: str | Mapping[str, object] | None = None,
    functions: Functions | None = None,
) -> pd.DataFrame:
    """R's `model.matrix`: the columns that `lm` would fit, for the complete rows of `data`.

    Parameters
    ----------
    formula : str
        An R formula, with or without a left side.
    data : table
        A pandas, Polars or Arrow table, or a dict of columns.
    contrasts : str or mapping, optional
        The coding of every factor, such as "sum", or for each factor's name a coding or a matrix
        with a row for each level. As in R, the default is "treatment", or "poly" if ordered.
    functions : mapping of str to callable, optional
        Your own functions that the formula calls.

    Returns
    -------
    DataFrame of shape (complete rows, coefficients)
        On the table's index, with R's names for the columns.

    Examples
    --------
    >>> model_matrix("~ x * g", {"x": [1, 2, 3], "g": ["a", "b", "b"]})
       (Intercept)    x   gb  x:gb
    0          1.0  1.0  0.0   0.0
    1          1.0  2.0  1.0   2.0
    2          1.0  3.0  1.0   3.0
    """
    frame = learn(formula, data, contrasts=contrasts, functions=functions)
    index, names = frame.table.index[frame.rows], list(frame.design.column_names)
    return pd.DataFrame(frame.matrix(), index=index, columns=names, copy=False)


def _dot_columns(
    formula: Formula, reader: TableReader, exclude: Collection[str], dot: Sequence[str] | None
) -> tuple[str, ...] | None:
    left, right = formula.sides
    if "." not in data_names(right):
        return None
    if dot is not None:
        return tuple(dot)
    taken = {*exclude, *(() if left is None else data_names(left))}
    columns = tuple([name for name in reader.names if name not in taken])
    if "." in columns:
        raise EnsembleFormulaError("A column named '.' cannot be used in a formula. Rename it.")
    return columns


@lru_cache(maxsize=16)
def _expand(formula: Formula, dot: tuple[str, ...] | None) -> tuple[Formula, Expansion]:
    expansion = expand(*formula.sides, dot or ())
    return formula if dot is None else formula.with_dot(dot), expansion


def _terms_without_response(expansion: Expansion, responses: list[int]) -> list[tuple[int, ...]]:
    for message in expansion.warnings:
        warn(message)
    for label in expansion.idle_offsets:
        warn(f"As in R, {label} is added to the model whatever operator stands before it.")
    terms = [term for term in expansion.terms if list(term) != responses]
    if len(terms) < len(expansion.terms):
        warn(f"The response {expansion.labels[0]} is also on the right side; it is dropped there.")
    return terms


def _read_dates(reader: TableReader, nodes: Sequence[Node], own: Collection[str]) -> None:
    """ISO text is a date, unless levels are asked for. As a factor, each later day is unseen."""
    for node in nodes:
        if isinstance(node, Name) and node.name in reader.positions:
            vector = reader.read(node.name)
            if vector.kind == "text" and (dates := as_dates(vector)):
                reader.vectors[node.name] = dates
        elif not isinstance(node, Call) or (
            node.function not in own and builtin_name(node.function) not in _TAKE_TEXT
        ):
            _read_dates(reader, children(node), own)


def _memories_without(
    rows: Mask | None, nodes: Sequence[Node], reader: TableReader, functions: Functions | None
) -> dict[str, Memory]:
    """What the calls learn from the other rows. Levels still come from all rows."""
    if rows is None or not nodes or not rows.any() or rows.all():
        return {}
    others = TableReader(reader.table[~rows])
    others.vectors = {name: vector.take(~rows) for name, vector in reader.vectors.items()}
    evaluator = Evaluator(others, others.positions, functions, {})
    for node in nodes:
        _evaluate(node, evaluator)
    return {call: memory for call, memory in evaluator.memories.items() if "levels" not in memory}


def _evaluate(node: Node, evaluator: Evaluator) -> Vector:
    vector = evaluator.evaluate(node)
    if not vector.per_row:
        if isinstance(node, Name):
            raise evaluator.reader.absent(node.name)
        raise EnsembleFormulaError(f"{deparse(node)} must use a column, to give a value per row.")
    return vector


def _gaps(node: Node, evaluator: Evaluator) -> Mask:
    if isinstance(node, Name):  # of any type, even one that no model could use
        return np.asarray(pd.isna(evaluator.reader.array(node.name)))
    return _evaluate(node, evaluator).missing()


def _complete_rows(
    size: int, keep: Mask | None, gaps: dict[str, Mask], removed: dict[str, Mask]
) -> NDArray[np.int64]:
    """The rows of the subset that have no gap. As in R, gaps count in removed variables too."""
    subset = np.ones(size, bool) if keep is None else np.asarray(keep, bool)
    if not subset.any():
        cause = "the subset selects none" if size else "the data has none"
        raise EnsembleFormulaError(f"No rows to fit: {cause}.")
    dropped = ~subset
    for gap in gaps.values():
        dropped |= gap
    for label, gap in removed.items():
        if lost := int((gap & ~dropped).sum()):
            dropped |= gap
            warn(
                f"As in R, the {lost:,} rows that lack {label} are dropped, although the formula "
                "takes it out. To keep them, drop the column from the data."
            )
    if dropped.all():
        counts = {label: int(gap[subset].sum()) for label, gap in (gaps | removed).items()}
        worst = sorted(counts, key=counts.__getitem__, reverse=True)[:5]
        causes = ", ".join(f"{label} in {counts[label]:,}" for label in worst if counts[label])
        raise EnsembleFormulaError(
            f"No rows are left: each of the {subset.sum():,} has a missing value ({causes}). "
            "Fill the gaps, or drop the emptiest columns."
        )
    return np.flatnonzero(~dropped).astype(np.int64, copy=False)


def _settled(vector: Vector, *, as_class: bool = False) -> Vector:
    """A variable in its final form: numbers, or a factor with the levels that occur."""
    if vector.kind == "boolean":
        return as_factor(vector)
    if not (vector.coded or as_class):
        return vector
    factor = drop_unused(as_factor(vector))
    if vector.contrast is None or not vector.contrast.base:
        return factor
    reference = vector.labels[vector.contrast.base]
    if reference not in factor.labels:
        raise EnsembleFormulaError(f"The reference level {reference!r} has no rows.")
    return replace(factor, contrast=replace(vector.contrast, base=factor.labels.index(reference)))


def _variable(node: Node, label: str, vector: Vector) -> Variable:
    column = node.name if isinstance(node, Name) else None
    source = deparse(node, "exact") if column is None else None
    if not vector.coded:
        return Variable(label, column, source, suffixes=vector.suffixes)
    levels = vector.labels, vector.level_values
    return Variable(label, column, source, *levels, vector.ordered, contrast=vector.contrast)


def _columns(variables: Sequence[Variable], reader: TableReader) -> dict[str, Column]:
    """The types of the columns that these variables read."""
    columns: dict[str, Column] = {}
    for variable in variables:
        if variable.column is None:
            for name in data_names(parse_expression(variable.source or variable.label)):
                if name in reader.positions:
                    columns[name] = _column(name, reader)
        elif variable.column not in columns:
            column = _column(variable.column, reader)
            # Only expressions such as as.numeric(g) need the categories that no row had.
            unused = column.levels is not None and column.levels != variable.levels
            columns[variable.column] = replace(column, levels=variable.levels) if unused else column
    return columns


def _column(name: str, reader: TableReader) -> Column:
    vector = reader.read(name)
    column = describe(vector)
    # The first row nearly always settles it.
    if column.levels is None and missing_cells(vector.data[0]) and vector.missing().all():
        return replace(column, empty=True)
    notes = reader.table.attrs.get("percent")
    if isinstance(notes, Mapping) and name in notes and vector.kind == "number":
        low, high = notes[name]
        return replace(column, percent=not ((vector.data < low) | (vector.data > high)).any())
    return column


def _with_own_contrasts(
    variables: tuple[Variable, ...], reader: TableReader
) -> tuple[Variable, ...]:
    """Apply the contrasts that columns brought from R, unless the call chose others."""
    own = reader.table.attrs.get("contrasts")
    if not isinstance(own, Mapping):
        return variables
    coded = list(variables)
    for i, variable in enumerate(variables):
        choice, levels = own.get(variable.column), variable.levels
        if choice is None or levels is None or variable.contrast is not None:
            continue
        named = isinstance(choice, str)
        declared = reader.read(variable.name).labels if named else choice["levels"]
        if declared and set(declared) != set(levels):
            warn(f"As in R, {variable.label} loses its contrasts, since some levels have no rows.")
            continue
        if not named:
            choice = pd.DataFrame(choice["matrix"], choice["levels"], choice["names"])
        coded[i] = replace(variable, contrast=chosen_contrast(choice, variable.label, levels))
    return tuple(coded)


def _with_contrasts(
    variables: list[Variable], contrasts: object, reader: TableReader
) -> tuple[Variable, ...]:
    """Apply `contrasts=`: one name for every factor, or a choice by variable."""
    if contrasts is None:
        return tuple(variables)
    factors = {v.label: i for i, v in enumerate(variables) if v.levels is not None}
    if isinstance(contrasts, str):
        chosen_contrast(contrasts, "", ())  # a misspelling is an error even with no factor
        contrasts = {label: contrasts for label, i in factors.items() if not variables[i].contrast}
    if not isinstance(contrasts, Mapping):
        raise EnsembleFormulaError("contrasts= takes a name or a dict, such as {'g': 'sum'}.")
    places = {name: i for i, v in enumerate(variables) for name in (v.name, v.label)}
    for key, choice in contrasts.items():
        position = places.get(key)
        if position is None and key in reader.positions:
            warn(f"{key} is not a variable of the formula, so its contrast is not used.")
            continue
        if position is None or (levels := variables[position].levels) is None:
            raise EnsembleFormulaError(
                f"contrasts= names {key!r}, which is not a factor of the formula."
                f"{did_you_mean(str(key), list(factors))} "
                f"Its factors are {listing(list(factors)) or 'none'}."
            )
        variable = variables[position]
        contrast = chosen_contrast(choice, variable.label, levels)
        variables[position] = replace(variable, contrast=contrast)
    return tuple(variables)
