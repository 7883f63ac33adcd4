"""What each variable does: its effect with an interval, and its curve."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from ..arrays import Floats
from ..core.fit import Fit
from ..core.inference.coefficients import CoefficientTable
from ..core.inference.regression import RegressionFit
from ..ensembles.importance import sensitivity
from ..errors import EnsembleFormulaError
from ..explain.partial_dependence import is_factor, partial_dependence, usual_values
from ..explain.rows import model_columns, rows_of, sampled
from ..render.number_format import format_p_values
from ..render.plots.effect_plots import Effect, effect_panels
from .accuracy import some_rows
from .blocks import MOST_ROWS, Passage, Piece, grid, picture

_MOST_CURVES = 6
_MOST_EFFECTS = 15
_MOST_ROWS_OF_EFFECTS = 2000
_MOST_ADJUSTED_FOR = 100
_MOST_ROWS_OF_CURVES = 300
_MOST_LEVELS = 12
_MOST_CLASSES = 8
_GRID = 20


def variables(
    fit: Fit,
    importance: pd.Series | None,
    effects: bool | CoefficientTable,
    test: pd.DataFrame | None,
) -> Iterator[Piece]:
    if isinstance(effects, CoefficientTable):
        yield from effects_table(effects, "Effects")
    if not fit.design.columns:
        return
    if fit.training is None and test is None:
        yield Passage(
            "text",
            "The model was saved without its rows. For its variables' effects and curves, pass the "
            "training table as report(fit, path, data=...).",
        )
        return
    table, weights = rows_of(fit, test if fit.training is None else None)
    table = model_columns(fit, table)
    ranked = _ranked(fit, importance, table)
    # A regression's own coefficients stand above.
    if effects is True and fit.training is not None and not isinstance(fit, CoefficientTable):
        # Each effect takes longer the more variables there are to hold fixed.
        most = _MOST_EFFECTS if len(ranked) <= 2 * _MOST_EFFECTS else _MOST_CURVES
        yield from attempted("There is no table of effects", _effects(fit, ranked[:most]))
    yield from attempted("There are no curves", _curves(fit, ranked[:_MOST_CURVES], table, weights))


def attempted(apology: str, pieces: Iterator[Piece]) -> Iterator[Piece]:
    """A part that the model or its rows do not allow says why, and the rest of the page stands."""
    try:
        yield from pieces
    except EnsembleFormulaError as error:
        yield Passage("text", f"{apology}. {error}")


def effects_table(effects: CoefficientTable, caption: str, note: str = "") -> Iterator[Piece]:
    table = effects.tidy(conf_int=True).set_axis(effects.coefficient_names)
    top = table.head(MOST_ROWS)
    names = {
        "estimate": "Estimate",
        "std_error": "Std. error",
        "conf_low": "2.5 %",
        "conf_high": "97.5 %",
    }
    rows = [_to_its_error(row) for row in top[list(names)].to_numpy().tolist()]
    cells = pd.DataFrame(rows, top.index, list(names.values()))
    cells["p-value"] = [format_p_values([each], digits=2)[0] for each in top["p_value"]]
    cut = f"The first {MOST_ROWS} of {len(table):,} rows." * (len(table) > MOST_ROWS)
    notes = [note, *getattr(effects, "notes", ()), cut]
    yield grid(caption, cells, note=" ".join(filter(None, notes)))


def _to_its_error(row: list[float]) -> list[str]:
    """A row to the decimals that show two digits of its second number, the standard error."""
    error = row[1]
    decimals = 1 - math.floor(math.log10(error)) if 0 < error < math.inf else 3
    layout = f",.{max(decimals, 0)}f" if -9 < decimals < 8 else ".2e"
    return ["NA" if math.isnan(each) else format(each, layout) for each in row]


def _ranked(fit: Fit, importance: pd.Series | None, table: pd.DataFrame) -> list[str]:
    """The columns, the most important first. The model's own measure may be by other names."""
    columns = list(table.columns)
    if importance is None or set(importance.index) != set(columns):
        if len(columns) <= _MOST_CURVES:
            return columns
        importance = pd.Series(sensitivity(fit.estimates, table, columns), columns)
    return list(importance.sort_values(ascending=False, kind="stable").index)


def _effects(fit: Fit, leading: Sequence[str]) -> Iterator[Piece]:
    from ..explain.debiased.effects import effects

    count = len(fit.design.columns)
    if count > _MOST_ADJUSTED_FOR:
        raise EnsembleFormulaError(
            f"With {count:,} variables it would take long: pass report(effects=ef.effects(fit))."
        )
    rows = some_rows(fit.rows(), _MOST_ROWS_OF_EFFECTS)
    is_sample = len(rows) < fit.nobs
    found = effects(
        replace(fit, training=rows) if is_sample else fit,
        variables=list(leading),
        seed=fit.seed_used() or 1,
    )
    what = f"the probability of {fit.kind.classes[-1]}" if fit.kind.classes else fit.kind.label
    what = "each class's probability" if len(fit.kind.classes) > 2 else what
    note = (
        f"The average change in {what} for one more unit of a variable, or from a factor's first "
        "level, with the other variables held fixed, in whatever way they act."
    )
    limits = [f"the leading {len(leading)} of {count:,} variables"] * (len(leading) < count)
    limits += [f"a sample of {len(rows):,} of the {fit.nobs:,} rows"] * is_sample
    if limits:
        note += f" This is for {' and '.join(limits)}; effects(fit) uses them all."
    yield from effects_table(found, "Effects, with 95% intervals", note)


def _curves(
    fit: Fit, leading: Sequence[str], table: pd.DataFrame, weights: Floats
) -> Iterator[Piece]:
    if len(fit.kind.classes) > _MOST_CLASSES:
        raise EnsembleFormulaError(f"More than {_MOST_CLASSES} classes cannot be told apart.")
    rows = table.iloc[sampled(weights, _MOST_ROWS_OF_CURVES)]
    banded = isinstance(fit, RegressionFit) and fit.training is not None and fit.test_df > 0
    drawn: list[Effect] = []
    cut = []
    for name in leading:
        column, values = table[name].dropna(), None
        if len(column) and is_factor(fit, column):
            if fit.training is None and (seen := fit.design.columns[name].levels):
                column = column[column.astype(str).isin(seen)]
            common = column.value_counts().index[:_MOST_LEVELS]
            # The sample may lack a level.
            values = list(usual_values(column[column.isin(common)], _MOST_LEVELS))
            cut += [name] * (column.nunique() > _MOST_LEVELS)
        if rows[name].notna().any():
            curve = partial_dependence(
                fit, name, rows, grid=values, grid_resolution=_GRID, conf_int=banded
            )
            drawn.append(curve.drawing())
    caption = "The mean prediction when every row is given the same value of a variable"
    caption += ", with 95% confidence bands." if banded else "."
    if len(leading) < table.shape[1]:
        caption += f" These are the leading {len(leading)} of {table.shape[1]:,} variables."
    if len(rows) < len(table):
        caption += f" The mean is over a sample of {len(rows)} rows."
    if fit.training is None:
        caption += " The rows are the test rows."
    if cut:
        caption += f" Of {', '.join(cut)}, the {_MOST_LEVELS} commonest levels are shown."
    if drawn:
        yield picture(caption, partial(effect_panels, drawn))
