"""What training rows say of each predictor: its levels' shares, its range, its typical value."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from .design import Frame
from .imputation import typical
from .values.table_reader import TableReader, conform
from .values.vectors import Vector, as_factor


def level_shares(frame: Frame, weights: Floats | None) -> dict[int, Floats]:
    """For each factor, by its position: each level's share of the weight of the known rows."""
    shares = {}
    for i, (variable, codes) in enumerate(zip(frame.design.variables, frame.values, strict=False)):
        if variable.levels is not None:
            totals = np.bincount(codes + 1, weights, len(variable.levels) + 1)[1:]
            shares[i] = totals / (totals.sum() or 1)
    return shares


def numeric_columns(frame: Frame) -> dict[str, Floats]:
    """The frame's rows of each column that enters the model as a number."""
    design, found = frame.design, dict[str, Floats]()
    for variable, values in zip(design.variables, frame.values, strict=False):
        if variable.levels is not None:
            continue
        if variable.column is not None:
            found[variable.column] = values
            continue
        for name in design.columns_of(variable):
            column = design.columns[name]
            if name not in found and column.levels is None and column.kind != "text":
                found[name] = _column(frame, TableReader(frame.table), name).data[frame.rows]
    return found


def column_ranges(frame: Frame, weights: Floats | None) -> dict[str, tuple[float, float]]:
    """The least and the greatest finite value of each numeric column that varies."""
    ranges = {}
    for name, values in numeric_columns(frame).items():
        counted = values[np.isfinite(values) & (True if weights is None else weights > 0)]
        if len(counted) and (low := float(counted.min())) < (high := float(counted.max())):
            ranges[name] = low, high
    return ranges


def typical_columns(frame: Frame, weights: Floats | None) -> dict[str, float | str]:
    """Each column's median, or its commonest value if the formula makes levels of its values."""
    design, reader = frame.design, TableReader(frame.table)
    if not (frame.values or frame.offset is not None):
        return {}
    most_levels = dict.fromkeys(design.columns, 0)
    for variable in design.variables:
        for name in design.columns_of(variable):
            most_levels[name] = max(most_levels[name], len(variable.levels or ()))
    found: dict[str, float | str] = {}
    for name, levels in most_levels.items():
        vector = _column(frame, reader, name)
        # In the order of the levels, a tie does not depend on the order of the rows.
        if vector.coded or (levels and vector.exact is not None):
            vector = as_factor(vector)
        values = vector.data[frame.rows]
        if vector.coded:
            found[name] = (*vector.labels, "")[int(typical(values, weights)[0])]
        elif levels and 0 < len(distinct := np.unique(values[~np.isnan(values)])) <= levels:
            codes = np.where(np.isnan(values), -1, np.searchsorted(distinct, values))
            found[name] = float(distinct[int(typical(codes, weights)[0])])
        else:
            found[name] = float(typical(values, weights)[0])
    return found


def _column(frame: Frame, reader: TableReader, name: str) -> Vector:
    return conform(reader.read(name), frame.design.columns[name], name, [])
