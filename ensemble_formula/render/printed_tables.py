"""Data frames, named vectors and coefficient matrices, laid out as R prints them."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from .number_format import format_numbers, format_p_values, round_decimals, zap_small
from .summary import PrintedTable

LINE_WIDTH = 80
STAR_LEGEND = "---\nSignif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_STAR_LEVELS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))

Column = tuple[str, Sequence[str]]
"""A heading and the cells under it."""


def frame_block(table: pd.DataFrame, digits: int = 4, scipen: int = 0) -> PrintedTable:
    """Lay out a DataFrame as R prints a data frame, with the index as row names.

    >>> print(frame_block(pd.DataFrame({"rmse": [1.23456, 10.5]}, index=["a", "b"])).text)
        rmse
    a  1.235
    b 10.500
    """
    columns = [(str(name), _cells(values, digits, scipen)) for name, values in table.items()]
    return matrix_block([str(label) for label in table.index], columns)


def vector_block(series: pd.Series, digits: int = 7, scipen: int = 0, gap: int = 1) -> PrintedTable:
    """Lay out a Series as R prints a named vector: names above values, wrapped to the line."""
    names = [str(label) for label in series.index]
    return named_cells_block(names, _cells(series, digits, scipen), gap)


def named_cells_block(names: Sequence[str], cells: Sequence[str], gap: int = 1) -> PrintedTable:
    """Lay out cells that are already text as a named vector, `gap` spaces apart."""
    width = max(map(display_width, [*names, *cells]), default=1)
    per_line = max(1, LINE_WIDTH // (width + gap))
    lines = [
        "".join(pad(text, width) + " " * gap for text in row[start : start + per_line])
        for start in range(0, len(names), per_line)
        for row in (names, cells)
    ]
    return _TextTable(
        [""], [(name, [cell]) for name, cell in zip(names, cells, strict=True)], lines
    )


def coefficient_block(
    terms: list[str], headings: Sequence[str], values: Floats, digits: int = 4, scipen: int = 0
) -> PrintedTable:
    """Lay out R's coefficient matrix, with stars and their legend where any p-value earns one.

    `values` has a row for each term: the estimate, its standard error, the test statistic and the
    p-value.
    """
    estimates, errors, statistics, p_values = values.T.tolist()
    shared = _estimate_cells(estimates + errors, digits, scipen)
    cells = [
        shared[: len(estimates)],
        shared[len(estimates) :],
        _statistic_cells(statistics, digits, scipen),
        format_p_values(p_values, _test_digits(digits), scipen),
    ]
    for row, (estimate, statistic) in enumerate(zip(estimates, statistics, strict=True)):
        # NA marks an aliased coefficient. What cannot be computed for an estimated one is NaN.
        if math.isnan(statistic) and not math.isnan(estimate):
            for column in cells:
                column[row] = "NaN" if column[row].endswith("NA") else column[row]
    return _starred_block(terms, list(zip(headings, cells, strict=True)), p_values)


def anova_block(table: pd.DataFrame, digits: int = 5, scipen: int = 0) -> PrintedTable:
    """Lay out an analysis of variance or deviance, with R's headings, and blanks for NaN."""
    columns: list[Column] = []
    p_values: list[float] = []
    for name, column in table.items():
        heading, values = str(name), column.to_numpy(dtype=float).tolist()
        if heading.startswith("Pr("):
            p_values = values
            cells = format_p_values(values, _test_digits(digits), scipen)
        elif heading in ("F", "F value", "Chisq"):
            cells = _statistic_cells(values, digits, scipen)
        else:
            cells = format_numbers(zap_small(values, digits), digits, scipen)
        shown = ["" if math.isnan(x) else cell for x, cell in zip(values, cells, strict=True)]
        columns.append((heading, shown))
    return _starred_block(table.index.tolist(), columns, p_values)


def matrix_block(
    labels: Sequence[str], columns: Sequence[Column], footer: str = ""
) -> PrintedTable:
    """Right-align columns of text beside row labels, going on below when the line is full."""
    label_width = max(map(display_width, labels), default=0)
    margin = [pad(label, label_width, left=True) for label in ["", *labels]]
    lines: list[str] = []
    panel, used = margin, label_width
    for heading, cells in columns:
        texts = [heading, *cells]
        width = max(map(display_width, texts)) + 1
        if panel is not margin and used + width >= LINE_WIDTH:
            lines += panel
            panel, used = margin, label_width
        panel = [line + pad(text, width) for line, text in zip(panel, texts, strict=True)]
        used += width
    lines += [*panel, footer] if footer else panel
    return _TextTable(labels, columns, lines)


def stars(p_value: float) -> str:
    """R's significance code for a p-value, or nothing."""
    return next((code for level, code in _STAR_LEVELS if p_value <= level), "")


def display_width(text: str) -> int:
    """How many terminal columns the text fills."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def pad(text: str, width: int, *, left: bool = False) -> str:
    """Align text to the right, or the left, of `width` terminal columns."""
    spaces = " " * (width - display_width(text))
    return text + spaces if left else spaces + text


class _TextTable(PrintedTable):
    """Makes its DataFrame only when HTML is wanted: that takes longer than a small fit does."""

    _labels: Sequence[str]
    _columns: Sequence[Column]

    def __init__(self, labels: Sequence[str], columns: Sequence[Column], lines: list[str]) -> None:
        vars(self).update(_labels=labels, _columns=columns, text="\n".join(lines))

    @cached_property
    def cells(self) -> pd.DataFrame:
        texts = {i: [cell.strip() for cell in cells] for i, (_, cells) in enumerate(self._columns)}
        headings = [heading for heading, _ in self._columns]
        return pd.DataFrame(texts, list(self._labels), dtype=object).set_axis(headings, axis=1)


def _cells(values: pd.Series, digits: int, scipen: int) -> list[str]:
    if pd.api.types.is_float_dtype(values.dtype):
        return format_numbers(values.to_numpy(dtype=float, na_value=np.nan), digits, scipen)
    if pd.api.types.is_bool_dtype(values.dtype):
        return ["NA" if pd.isna(value) else str(value).upper() for value in values]
    missing = "NA" if pd.api.types.is_numeric_dtype(values.dtype) else "<NA>"
    return [missing if pd.isna(value) else str(value) for value in values]


def _test_digits(digits: int) -> int:
    return max(1, min(5, digits - 1))


def _statistic_cells(values: list[float], digits: int, scipen: int) -> list[str]:
    return format_numbers([round_decimals(x, _test_digits(digits)) for x in values], digits, scipen)


def _estimate_cells(values: list[float], digits: int, scipen: int) -> list[str]:
    """Estimates and standard errors share the decimals that the smallest of them needs."""
    smallest = min((abs(x) for x in values if x != 0 and math.isfinite(x)), default=1.0)
    decimals = max(1, digits - 1 - math.floor(math.log10(smallest)))
    return format_numbers([round_decimals(x, decimals) for x in values], digits, scipen)


def _starred_block(
    labels: list[Any], columns: Sequence[Column], p_values: list[float]
) -> PrintedTable:
    names = [str(label) for label in labels]
    if not any(p < 0.1 for p in p_values):
        return matrix_block(names, columns)
    codes = ["" if math.isnan(p) else stars(p) or " " for p in p_values]
    width = max(map(len, codes))
    return matrix_block(names, [*columns, ("", [c.ljust(width) for c in codes])], STAR_LEGEND)
