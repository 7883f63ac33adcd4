"""What a report says about a model. What is particular to one kind comes from its `exhibits`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real

import numpy as np
import pandas as pd

from ..core.fit import Fit
from ..core.inference.coefficients import CoefficientTable
from ..core.response import Columns
from ..errors import EnsembleFormulaError
from ..evaluation.compare import compare
from ..explain.regression_table import regression_table
from ..formula import Column
from ..render.exhibits import Exhibits
from ..render.figures import bars
from ..render.number_format import format_number
from .accuracy import accuracies, heading
from .blocks import MOST_ROWS, Grid, Passage, Piece, grid, numbers, picture, summary_blocks
from .variables import attempted, variables

_MOST_LEVELS = 8
_MOST_REGRESSIONS = 6
_MOST_PLOTTED_COEFFICIENTS = 40
_MOST_PLOTTED_CLASSES = 40


def sections(
    fit: Fit,
    own: Exhibits,
    test: pd.DataFrame | None,
    effects: bool | CoefficientTable,
    versions: Mapping[str, str],
) -> dict[str, list[Piece]]:
    """The pieces under each heading. A section with nothing to say is left out."""
    # Rows that cannot be scored are the caller's mistake, and are met before any long work.
    tested, importance = list(_test(fit, test)), _importance_of(own)
    ranking = None if isinstance(importance, str) else importance
    regressions = {"Regression table": _regressions(fit)}
    first = {
        "How well it predicts": _accuracy(fit, own, test),
        **(regressions if isinstance(fit, CoefficientTable) else {}),
        "What each variable does": variables(fit, ranking, effects, test),
        "Importance": _importance(importance),
        "Summary": summary_blocks(fit.summary()),
        "Data": _data(fit),
    }
    last: dict[str, Iterable[Piece]] = {
        **regressions,
        "Diagnostics": _diagnostics(fit, own),
        "Test rows": tested,
        "To repeat this": _repeating(fit, versions),
    }
    usual = {name: list(part) for name, part in (first | last).items()}
    between = [each.section for each in own.shown if each.section not in usual]
    page = {
        name: [*_shown(own, name, True), *usual.get(name, ()), *_shown(own, name, False)]
        for name in dict.fromkeys((*first, *between, *last))
    }
    return {name: pieces for name, pieces in page.items() if pieces}


def _shown(own: Exhibits, section: str, first: bool) -> Iterator[Piece]:
    for each in own.shown:
        if (each.section, each.first) == (section, first):
            caption, content = each.caption, each.content
            yield picture(caption, content) if callable(content) else numbers(caption, content)


def _accuracy(fit: Fit, own: Exhibits, test: pd.DataFrame | None) -> Iterator[Piece]:
    (statistics,) = fit.glance().to_dict("records")
    headline = {"nobs": "Rows", **own.headline}
    known = [name for name in headline if pd.notna(statistics.get(name))]
    yield Passage("facts", {headline[name]: _figure(statistics[name]) for name in known})
    yield from attempted("There is no comparison with a baseline", _baselines(fit, test))


def _baselines(fit: Fit, test: pd.DataFrame | None) -> Iterator[Piece]:
    found = None
    for found in accuracies(fit, test):
        yield replace(numbers(found.source, found.table), note=found.verdict)
    if found is None:
        remedy = "report(fit, path, test=...)" + " or data=..." * (fit.training is None)
        raise EnsembleFormulaError(f"It needs rows that the model can be tested on: {remedy}.")


def _data(fit: Fit) -> Iterator[Piece]:
    sample, training = fit.sample, fit.training
    counts = {"Rows used": fit.nobs, "Dropped for missing values": sample.n_dropped}
    if weightless := sample.nobs - fit.nobs:
        counts["Of weight 0"] = weightless
    if training is not None and fit.spec.subset is not None:
        counts["Outside the subset"] = len(training.frame.table) - sample.nobs - sample.n_dropped
    yield Passage("facts", {name: _figure(count) for name, count in counts.items()})
    design = fit.design
    columns = [("response", *each) for each in design.response_columns.items()]
    columns += [("predictor", *each) for each in design.columns.items()]
    rows = [_column_row(fit, *each) for each in columns[:MOST_ROWS]]
    headings = ["Role", "Type", "Levels" if training is None else "In the rows used", "Missing"]
    note = f"The first {MOST_ROWS} of {len(columns):,} columns." * (len(columns) > MOST_ROWS)
    yield Grid("Columns", headings[: len(rows[0]) - 1], rows, headings[:3], note)
    if training is not None:
        unused = [
            str(name)
            for name in training.frame.table.columns
            if str(name) not in design.columns and str(name) not in design.response_columns
        ]
        if unused:
            yield Passage("text", f"Neither response nor predictor: {_listed(unused, 30)}.")


def _column_row(fit: Fit, role: str, name: str, column: Column) -> list[str]:
    design, training = fit.design, fit.training
    levels = next(
        (each.levels for each in (fit.response, *design.variables) if each.column == name), None
    )
    kind = "ordered factor" if column.ordered else "factor" if column.levels else column.kind
    if training is None:
        return [name, role, kind, _listed(levels or column.levels or (), _MOST_LEVELS)]
    table = training.frame.table
    everywhere = table.iloc[:, [str(each) for each in table.columns].index(name)]
    used = everywhere.iloc[training.frame.rows]
    missing = used.isna().sum() + everywhere.iloc[training.dropped].isna().sum()
    return [name, role, kind, _spread(used.dropna(), column, levels), _figure(missing)]


def _spread(values: pd.Series, column: Column, levels: Sequence[str] | None) -> str:
    if values.empty:
        return ""
    if levels is not None or column.levels is not None or column.kind == "boolean":
        counts = values.value_counts()
        shown = [f"{level} ({count:,})" for level, count in counts[counts > 0].items()]
        return _listed(shown, _MOST_LEVELS)
    if column.kind == "text":
        return f"{values.nunique():,} different values"
    if column.kind != "number" or values.dtype.kind == "m":
        return f"{values.min()} to {values.max()}".replace(" 00:00:00", "")
    values = values.astype(float)
    with np.errstate(all="ignore"):
        mean, sd, low, high = map(
            _figure, (values.mean(), values.std(), values.min(), values.max())
        )
    return f"mean {mean}, sd {sd}, from {low} to {high}"


def _regressions(fit: Fit) -> Iterator[Piece]:
    if isinstance(fit, CoefficientTable):
        yield from _intervals(fit)
    linear = [pair for pair in fit.members.items() if isinstance(pair[1], CoefficientTable)]
    if not linear:
        return
    table = regression_table(dict(linear[:_MOST_REGRESSIONS]))
    caption = "The members that are regressions"
    if len(linear) > _MOST_REGRESSIONS:
        caption += f" (the first {_MOST_REGRESSIONS} of {len(linear)})"
    cells = pd.concat([table.coefficients, table.statistics])
    yield grid(caption, cells, note=" ".join(table.notes))


def _intervals(fit: CoefficientTable) -> Iterator[Piece]:
    if not fit.rank:
        return
    # These need no rows and no refitting, unlike a glm's profile likelihood.
    table = fit.tidy(conf_int=True, vcov="classical").set_axis(fit.coefficient_names)
    table = table[["estimate", "std_error", "conf_low", "conf_high"]]
    table.columns = ["Estimate", "Std. error", "2.5 %", "97.5 %"]
    if fit.ratio_label:
        with np.errstate(over="ignore"):
            ratios = np.exp(table.drop(columns="Std. error"))
        table = pd.concat([table, ratios.rename(columns={"Estimate": fit.ratio_label})], axis=1)
    kind = "Wald" if fit.ratio_label or fit.test_df == np.inf else "confidence"
    # Each by itself, or one tiny coefficient would put the whole column in scientific notation.
    cells = table.map(partial(format_number, digits=4, scipen=4))
    yield replace(numbers(f"Coefficients with 95% {kind} intervals", cells), wordy=())
    if 1 < fit.rank <= _MOST_PLOTTED_COEFFICIENTS and fit.test_df:
        draw = partial(fit.plot_coefficients, vcov="classical")
        yield picture("Each coefficient is in the units of its own variable.", draw)


def _importance_of(own: Exhibits) -> pd.Series | str | None:
    """Largest first, or why there is none: it may need rows, which a saved model lacks."""
    try:
        return own.importance and own.importance().sort_values(ascending=False, kind="stable")
    except EnsembleFormulaError as error:
        return str(error)


def _importance(values: pd.Series | str | None) -> Iterator[Piece]:
    if isinstance(values, str):
        yield Passage("text", values)
    elif values is not None and values.notna().any():
        measure = str(values.name or "importance").capitalize()
        label = measure if measure == "Importance" else f"Importance ({measure.lower()})"
        caption = "How much the model relies on each variable, which need not be a cause."
        yield picture(caption, partial(bars, values, label))
        yield numbers("", values.to_frame(label))


def _diagnostics(fit: Fit, own: Exhibits) -> Iterator[Piece]:
    if fit.training is None:
        yield Passage(
            "text",
            "The model was saved without its rows. To plot them, pass the training table as "
            "report(fit, path, data=...).",
        )
    elif _can_plot_predictions(fit):
        yield picture(f"Actual against predicted, {own.own_rows}.", partial(Fit.plot, fit))


def _can_plot_predictions(fit: Fit) -> bool:
    """Not for counts of successes and failures, nor for more classes than can be read."""
    return not isinstance(fit.kind, Columns) and len(fit.kind.classes) <= _MOST_PLOTTED_CLASSES


def _test(fit: Fit, test: pd.DataFrame | None) -> Iterator[Piece]:
    if test is None:
        return
    own = f"({fit.spec.name})" if fit.members else fit.spec.name
    scores = compare({own: fit, **fit.members}, test)
    scores.insert(1, "std_error", scores.pop("std_error"))
    if not fit.members:
        scores = scores.drop(columns=["difference", "difference_se"])
    yield numbers(f"Errors on a table of {len(test):,} rows", scores.rename(columns=heading))
    if _can_plot_predictions(fit):
        yield picture("Actual against predicted, on the test rows.", partial(Fit.plot, fit, test))


def _repeating(fit: Fit, versions: Mapping[str, str]) -> Iterator[Piece]:
    yield Passage("printed", fit.spec.call())
    # Members that the user gave cannot be written out as code.
    if "members" not in fit.spec.options():
        yield Passage("printed", f"In Python: ef.{fit.seeded_spec()!r}.fit(data)")
    named = [("Seed", fit), *((f"Seed of {name}", each) for name, each in fit.members.items())]
    seeds = [[label, str(seed)] for label, each in named if (seed := each.seed_used()) is not None]
    yield Grid("", [], [*seeds, *map(list, versions.items())])


def _figure(value: object) -> str:
    if isinstance(value, Integral):
        return f"{value:,}"
    return format_number(float(value), 4) if isinstance(value, Real) else str(value)


def _listed(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
