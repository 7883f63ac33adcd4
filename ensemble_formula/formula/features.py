"""The view for trees: a column for each whole variable, and products for interactions.

An interaction of factors alone is one factor of their combinations. One of numbers and factors
has a column for each combination, which holds the numbers' product there and 0 elsewhere.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product

import numpy as np

from ..arrays import Floats
from ..errors import EnsembleFormulaError
from .functions.factors import MAX_CELLS, cell_codes, cell_labels
from .values.vectors import Array
from .variables import Feature, Term, Variable

MAX_TERM_COLUMNS = 10_000


def check_width(term: Term, widths: Sequence[int]) -> None:
    """Refuse a term that would explode into columns."""
    if math.prod(widths) > MAX_TERM_COLUMNS:
        raise EnsembleFormulaError(
            f"The term {term.label} would make {math.prod(widths):,} columns; the limit is "
            f"{MAX_TERM_COLUMNS:,}. If it holds an identifier, or numbers read as text, "
            "leave that out or convert it."
        )


def list_features(variables: Sequence[Variable], terms: Sequence[Term]) -> tuple[Feature, ...]:
    widths = [len(variable.levels or variable.suffixes) or 1 for variable in variables]
    crossed = (term.variables for term in terms if len(term.variables) > 1)
    if sum(math.prod(widths[i] for i in positions) for positions in crossed) > MAX_CELLS:
        raise EnsembleFormulaError(
            f"The interactions have more than {MAX_CELLS:,} combinations of levels in all. "
            "Trees find interactions by themselves: join the variables with + instead."
        )
    features = []
    for position, term in enumerate(terms):
        parts = [variables[i] for i in term.variables]
        first = parts[0]
        if len(parts) == 1 and not first.suffixes:
            features.append(Feature(first.name, first.levels, first.ordered, position))
        elif all(part.levels is not None for part in parts):
            levels = tuple(cell_labels([part.levels or () for part in parts], ":"))
            features.append(Feature(":".join(part.name for part in parts), levels, False, position))
        else:
            names = [[p.name + end for end in p.levels or p.suffixes or ("",)] for p in parts]
            check_width(term, [len(group) for group in names])
            features += [Feature(name, term=position) for name in cell_labels(names, ":")]
    return tuple(features)


def feature_columns(
    variables: Sequence[Variable], terms: Sequence[Term], values: Sequence[Array]
) -> Iterator[Floats]:
    """The columns, in the order of `list_features`."""
    for term in terms:
        arrays = [values[i] for i in term.variables]
        if len(arrays) == 1 and arrays[0].ndim == 1 and arrays[0].dtype.kind == "f":
            yield arrays[0]
            continue
        parts = [variables[i] for i in term.variables]
        if all(part.levels is not None for part in parts):
            cells = cell_codes(arrays, [len(part.levels or ()) for part in parts])
            yield np.where(cells < 0, np.nan, cells)
            continue
        widths = [range(len(part.levels or part.suffixes or ("",))) for part in parts]
        for choice in product(*widths[::-1]):
            yield _product(arrays, choice[::-1])


def _product(arrays: Sequence[Array], choice: Sequence[int]) -> Floats:
    pairs = list(zip(arrays, choice, strict=True))
    numeric = [a if a.ndim == 1 else a[:, i] for a, i in pairs if a.dtype.kind == "f"]
    with np.errstate(all="ignore"):
        column: Floats = reduce(np.multiply, numeric)
    for codes, level in pairs:
        if codes.dtype.kind != "f":
            elsewhere = np.where(np.isnan(column) | (codes < 0), np.nan, 0)
            column = np.where(codes == level, column, elsewhere)
    return column
