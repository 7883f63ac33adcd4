"""Adjusted means and contrasts, laid out as R's emmeans prints them."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...arrays import Floats
from ..number_format import format_numbers, round_decimals, zap_small
from ..printed_tables import display_width, pad
from ..summary import PrintedTable, Summary

_FEWEST_DIGITS = 3
_MOST_DIGITS = 8


def means_summary(
    labels: pd.DataFrame, by: list[str], size: int, numbers: Mapping[str, Floats], notes: list[str]
) -> Summary:
    """A block for every `size` rows. `numbers` are under R's headings, the estimate first."""
    estimate = next(iter(numbers))
    digits = _digits(numbers[estimate], numbers["SE"])
    cells = {str(name): _label_cells(column, digits) for name, column in labels.items()}
    titles = {name: cells.pop(name) for name in by}
    columns = list(cells.items())
    columns += [(name, _number_cells(name, values, digits)) for name, values in numbers.items()]
    for row in np.flatnonzero(np.isnan(numbers[estimate])):
        columns[len(cells)][1][row] = "nonEst"
    lines = [""] * (len(labels) + 1)
    for position, (name, texts) in enumerate(columns):
        width, left = max(map(display_width, [name, *texts])), position < len(cells)
        padded = [pad(text, width, left=left and not _is_right(labels[name])) for text in texts]
        padded.insert(0, pad(name, width, left=left and labels[name].dtype.kind not in "iuf"))
        lines = [f"{line} {text}" for line, text in zip(lines, padded, strict=True)]
    shown = pd.DataFrame(list(zip(*(texts for _, texts in columns), strict=True)))
    shown = shown.set_axis([name for name, _ in columns], axis=1).set_axis([""] * len(labels))
    blocks: list[str | PrintedTable] = []
    for start in range(0, len(labels), size):
        if by:
            blocks.append(", ".join(f"{n} = {titles[n][start].strip()}" for n in by) + ":")
        text = "\n".join([lines[0], *lines[1 + start : 1 + start + size]])
        blocks += [PrintedTable(shown.iloc[start : start + size], text), ""]
    return Summary(*blocks, *(["\n".join(f"{note} " for note in notes)] if notes else []))


def _digits(estimates: Floats, errors: Floats) -> int:
    """Enough significant digits to show the width of the most precise estimate's interval."""
    with np.errstate(all="ignore"):
        needed = 1.5 - np.log10(4 * errors / (np.abs(estimates) + 2 * errors))
    most = needed[np.isfinite(needed)].max(initial=0)
    return int(np.clip(round(most), _FEWEST_DIGITS, _MOST_DIGITS))


def _is_right(column: pd.Series) -> bool:
    return column.dtype.kind in "iufb"


def _label_cells(column: pd.Series, digits: int) -> list[str]:
    if column.dtype.kind in "iuf":
        return format_numbers(column, digits if column.dtype.kind == "f" else 15)
    if column.dtype.kind == "b":
        return [str(value).upper().rjust(5) for value in column]
    return column.astype(str).tolist()


def _number_cells(heading: str, values: Floats, digits: int) -> list[str]:
    if heading == "p.value":
        return ["NA" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}" for p in values]
    if heading in ("t.ratio", "z.ratio"):
        return ["NA" if math.isnan(x) else f"{round_decimals(x, 3) + 0.0:.3f}" for x in values]
    if heading == "df":
        return format_numbers([round_decimals(x, 2) for x in values], 7)
    shown = zap_small(values)
    if heading == "SE":
        shown = [_three_digits(x) for x in shown]
    return format_numbers(shown, digits)


def _three_digits(value: float) -> float:
    """Rounds a decimal tie to even, as R's `signif` does."""
    if not 1e-300 < value < math.inf:
        return value
    scale = 10.0 ** (2 - math.floor(math.log10(value)))
    return round(value * scale) / scale
