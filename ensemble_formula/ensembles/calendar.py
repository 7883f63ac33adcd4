"""The terms that show the default members a date's weekday, season and time of day."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..core.training import Training
from ..formula import evaluate, quote
from ..formula.values.times import TIMES
from ..formula.values.vectors import SECONDS_PER_DAY

_YEAR = 365.25
# A cycle can be told from a trend once much of it has come round again.
_LEAST_CYCLES = 1.5
_LEAST_ROWS = 24
_MOST_HARMONICS = 2


def calendar_terms(training: Training) -> list[str]:
    """For each date or timestamp among the predictors, the cycles that its values can show."""
    design, terms = training.frame.design, list[str]()
    for variable, values in zip(design.variables, training.frame.values, strict=True):
        name = variable.column
        if name is not None and variable.levels is None and design.columns[name].kind in TIMES:
            terms += _cycles(training, name, values)
    present = {term.label for term in design.terms}
    return [term for term in terms if term not in present]


def _cycles(training: Training, name: str, values: Floats) -> Iterator[str]:
    frame = training.frame
    counted = np.isfinite(values) & (training.weights_or_ones > 0)
    if counted.sum() < _LEAST_ROWS:
        return
    table = frame.table[[name]].iloc[frame.rows[counted]]
    timed = frame.design.columns[name].kind == "timestamp"
    days = values[counted] / (SECONDS_PER_DAY if timed else 1)
    span = np.ptp(days)

    def call(function: str) -> str:
        # The prefix reaches ours where the user has passed a function of the same name.
        package = "base::" if function == "weekdays" else "lubridate::"
        return f"{package * (function in frame.design.function_names)}{function}({quote(name)})"

    def distinct(expression: str) -> int:
        return evaluate(expression, table).nunique()

    # Monthly dates fall on every weekday, but by accident. Weekly ones may slip by a day or two.
    if span >= _LEAST_CYCLES * 7 and np.median(np.diff(np.unique(np.floor(days)))) < 5:
        yield call("weekdays")
    if span >= _LEAST_CYCLES * _YEAR:
        yield from _cycle(call("yday"), _YEAR, distinct(call("month")))
    if timed and span >= _LEAST_CYCLES:
        hours = distinct(call("hour"))
        if distinct(call("minute")) > 1:
            yield from _cycle(f"I({call('hour')} + {call('minute')}/60)", 24, hours)
        else:
            yield from _cycle(call("hour"), 24, hours)


def _cycle(position: str, period: float, phases: int) -> Iterator[str]:
    """The position itself for trees, and for smooth members the waves that the phases identify."""
    if phases > 1:
        yield position
    for harmonic in range(1, min((phases - 2) // 2, _MOST_HARMONICS) + 1):
        for wave in ("sin", "cos"):
            # Not with `pi`, which a column may be called.
            yield f"{wave}({2 * np.pi * harmonic / period:.7g} * {position})"
