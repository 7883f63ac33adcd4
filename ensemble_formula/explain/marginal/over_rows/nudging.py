"""A model frame just above and just below each row's value of one column, for its slope."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ....arrays import Floats, Mask
from ....core.fit import Fit
from ....errors import EnsembleFormulaError, silently
from ....formula import Frame
from ..predictors import Predictor

# A step is too long where a transform changes so unequally on its two halves.
_BEND = 0.01
_SHORTENINGS = 3
_SHORTER = 100


def nudged_frames(
    fit: Fit, predictor: Predictor, rows: pd.DataFrame, x: Floats, step: float, fixed: bool
) -> tuple[list[Frame], Floats]:
    """The frames above and below `x`, and the distance between them in each row.

    Unless it is `fixed`, the step shortens in rows where it is long beside a transform's own scale,
    as near 0 in `log(x)`. Jumps, as in `x > 5` or `floor(x)`, have no slope and are held.
    """
    design, name = fit.design, predictor.name
    steps = np.full(len(x), step)

    def at(values: Floats) -> Frame:
        with silently():
            return design.evaluate(rows.assign(**{name: values}), unseen={})

    middle = at(x)
    transformed = [i for i, each in predictor.readers.items() if each.column is None]
    smooth = [i for i in transformed if design.variables[i].levels is None]
    jumps = {i: np.ones(len(x), bool) for i in transformed if i not in smooth}
    for attempt in range(_SHORTENINGS + 1):
        high, low = x + steps / 2, x - steps / 2
        ends = [at(high), at(low)]
        parts = [[_part(frame, i) for frame in (ends[0], middle, ends[1])] for i in [*smooth, None]]
        rough = [_is_rough(*part) for part in parts]
        if attempt == 0:
            first_rises = [_rise(*part) for part in parts]
        if fixed or attempt == _SHORTENINGS or not np.any(rough):
            break
        steps = np.where(np.any(rough, axis=0), steps / _SHORTER, steps)
    if not all(np.isfinite(values).all() for part in parts for values in part):
        raise EnsembleFormulaError(
            f"The formula has no slope at some values of {name}, as sqrt(x) has none at 0. Use "
            "avg_comparisons, a smaller eps, or data= without those rows."
        )
    for i, part, first in zip(smooth, parts, first_rises, strict=False):
        jumps[i] = (steps < step) & (_rise(*part) > first / 2)
    return [_held(frame, middle, jumps) for frame in ends], high - low


def _part(frame: Frame, i: int | None) -> Floats:
    """(rows, columns): one variable or, for None, the offset."""
    values = frame.offset if i is None else frame.values[i]
    return np.empty((len(frame), 0)) if values is None else values.reshape(len(frame), -1)


def _rise(high: Floats, middle: Floats, low: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.abs(high - middle).sum(axis=1) + np.abs(middle - low).sum(axis=1))


def _is_rough(high: Floats, middle: Floats, low: Floats) -> Mask:
    with np.errstate(invalid="ignore"):
        bend, rise = np.abs(high - 2 * middle + low).sum(axis=1), _rise(high, middle, low)
        return np.asarray(~(np.isfinite(rise) & (bend <= _BEND * rise)))


def _held(frame: Frame, middle: Frame, jumps: dict[int, Mask]) -> Frame:
    values = list(frame.values)
    for i, rows in jumps.items():
        values[i] = np.where(rows, middle.values[i].T, values[i].T).T
    return replace(frame, values=tuple(values))
