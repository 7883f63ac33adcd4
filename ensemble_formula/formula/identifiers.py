"""Columns that merely name rows: ids, names and free text."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from .design import Frame

# Fewer lone values than this are the rare levels of a small table.
_LEAST_LONE_VALUES = 10


def identifiers(frame: Frame, weights: Floats | None = None) -> tuple[str, ...]:
    """The names of the unordered factors in which most new rows would have an unseen level.

    The share of rows whose level occurs once estimates that chance (Good, 1953).

    >>> from ensemble_formula.formula import learn
    >>> identifiers(learn("~ .", {"id": list("abcdefghijkl"), "g": list("uv") * 6}))
    ('id',)
    """
    names = []
    for variable, codes in zip(frame.design.variables, frame.values, strict=False):
        if len(variable.levels or ()) < _LEAST_LONE_VALUES or variable.ordered:
            continue
        counts = np.bincount(codes[(codes >= 0) & (True if weights is None else weights > 0)])
        lone = np.count_nonzero(counts == 1)
        if lone >= _LEAST_LONE_VALUES and 2 * lone > counts.sum():
            names.append(variable.name)
    return tuple(names)
