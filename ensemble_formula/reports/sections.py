"""What a report says about each kind of model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ..core.coefficients import CoefficientTable
from ..core.fit import Fit
from ..core.spec import Spec
from ..ensembles.combined import EnsembleFit
from ..ensembles.repeated.learners import RepeatedFit
from ..errors import EnsembleFormulaError
from ..evaluation.compare import compare
from ..explain.regression_table import regression_table
from ..formula import Column
from ..models.linear.linear_fit import LinearFit
from ..models.tree.tree import TreeFit
from ..render.figures import bars
from ..render.number_format import format_number
from .blocks import (
    MOST_ROWS,
    Block,
    Facts,
    Grid,
    Printed,
    Text,
    grid,
    numbers,
    picture,
    summary_blocks,
)

_MOST_LEVELS = 8
_MOST_REGRESSIONS = 6
_MOST_PLOTTED_COEFFICIENTS = 40
_MOST_PLOTTED_CLASSES = 40
_KINDS = {
    "lm": "Linear model",
    "glm": "Generalised linear model",
    "ranger": "Random forest",
    "lightgbm": "Gradient boosting",
    "tree": "Decision tree",
    "bagging": "Bagging",
    "adaboost": "AdaBoost",
    "Sklearn": "scikit-learn model",
    "average": "Ensemble",
    "ensemble": "Cross-validated ensemble",
}
_HEADINGS = {
    "adj_r_squared": "Adjusted R²", "r_squared": "R²", "rsq": "Squared correlation",
    "rsq_trad": "R²", "aic": "AIC", "bic": "BIC", "auc": "AUC", "mae": "MAE", "rmse": "RMSE",
    "log_lik": "Log-likelihood", "std_error": "Std. error", "difference_se": "Its std. error",
    "difference": "Behind the best", "num_trees": "Trees", "nrounds": "Rounds", "nobs": "Rows",
    "sigma": "Residual std. error", "prediction_error": "Out-of-bag error",
    "oob_error": "Out-of-bag error", "nbagg": "Learners",
}  # fmt: skip
_HEADLINE = (
    "nobs", "members", "num_trees", "nrounds", "r_squared", "adj_r_squared", "sigma", "deviance",
    "nbagg", "rounds", "oob_error", "training_error",
    "aic", "prediction_error", "rmse", "mae", "rsq_trad", "log_loss", "accuracy", "auc",
)  # fmt: skip


def heading(fit: Fit) -> str:
    return f"{_KINDS.get(fit.spec.name, 'Model')} for {fit.response.name}"


def sections(
    fit: Fit, test: pd.DataFrame | None, versions: Mapping[str, str]
) -> dict[str, list[Block]]:
    """The blocks under each heading. A section with nothing to say is left out."""
    parts = {
        "Summary": _summary(fit),
        "Data": _data(fit),
        "Members": _members(fit),
        "Tree": _tree(fit),
        "Regression table": _regressions(fit),
        "Importance": _importance(fit),
        "Diagnostics": _diagnostics(fit),
        "Test rows": _test(fit, test),
        "To repeat this": _repeating(fit, versions),
    }
    return {name: blocks for name, part in parts.items() if (blocks := list(part))}


def _summary(fit: Fit) -> Iterator[Block]:
    (statistics,) = fit.glance().to_dict("records")
    known = [name for name in _HEADLINE if pd.notna(statistics.get(name))]
    yield Facts({_label(name): _figure(statistics[name]) for name in known})
    yield from summary_blocks(fit.summary())


def _data(fit: Fit) -> Iterator[Block]:
    sample, training = fit.sample, fit.training
    counts = {"Rows used": fit.nobs, "Dropped for missing values": sample.n_dropped}
    if weightless := sample.nobs - fit.nobs:
        counts["Of weight 0"] = weightless
    if training is not None and fit.spec.subset is not None:
        counts["Outside the subset"] = len(training.frame.table) - sample.nobs - sample.n_dropped
    yield Facts({name: _figure(count) for name, count in counts.items()})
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
            yield Text(f"Neither response nor predictor: {_listed(unused, 30)}.")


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
    if column.kind != "number":
        return f"{values.min()} to {values.max()}".replace(" 00:00:00", "")
    values = values.astype(float)
    with np.errstate(all="ignore"):
        mean, sd, low, high = map(
            _figure, (values.mean(), values.std(), values.min(), values.max())
        )
    return f"mean {mean}, sd {sd}, from {low} to {high}"


def _members(fit: Fit) -> Iterator[Block]:
    if not isinstance(fit, EnsembleFit):
        return
    if len(fit.member_table().columns):
        yield picture("The members side by side.", fit.plot)
    if fit.assessment is not None and len(fit.members) > 1:
        caption = "Correlation of the members' held-out errors. Unlike members combine best."
        yield picture(caption, fit.plot_correlation)
    # Members inherit the formula with its dot spelt out, which would fill the table.
    short = fit.spec.formula if fit.own_members else None
    spelt_out = fit.sample.design.formula.text
    calls = [
        [name, member.spec.call().replace(spelt_out, short or spelt_out)]
        for name, member in fit.members.items()
    ]
    yield Grid("How each member was fitted", ["Call"], calls, wordy=["Call"])


def _tree(fit: Fit) -> Iterator[Block]:
    if isinstance(fit, TreeFit):
        yield picture("The top of the tree, with each node's answer and its rows.", fit.plot)


def _regressions(fit: Fit) -> Iterator[Block]:
    models = fit.members if isinstance(fit, EnsembleFit) else {fit.response.name: fit}
    linear = [(name, each) for name, each in models.items() if isinstance(each, CoefficientTable)]
    if not linear:
        return
    if isinstance(fit, CoefficientTable):
        yield from _intervals(fit)
        return
    table = regression_table(dict(linear[:_MOST_REGRESSIONS]))
    caption = "The members that are regressions"
    if len(linear) > _MOST_REGRESSIONS:
        caption += f" (the first {_MOST_REGRESSIONS} of {len(linear)})"
    cells = pd.concat([table.coefficients, table.statistics])
    yield grid(caption, cells, note=" ".join(table.notes))


def _intervals(fit: CoefficientTable) -> Iterator[Block]:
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
    yield numbers(f"Coefficients with 95% {kind} intervals", table)
    if 1 < fit.rank <= _MOST_PLOTTED_COEFFICIENTS and fit.test_df:
        draw = partial(fit.plot_coefficients, vcov="classical")
        yield picture("Each coefficient is in the units of its own variable.", draw)


def _importance(fit: Any) -> Iterator[Block]:
    if not hasattr(fit, "importance"):
        return
    try:
        values = fit.importance().sort_values(ascending=False, kind="stable")
    except EnsembleFormulaError as error:
        # An ensemble measures importance on rows, which it may lack.
        yield Text(str(error))
        return
    if values.notna().any():
        measure = str(values.name or "importance").capitalize()
        label = measure if measure == "Importance" else f"Importance ({measure.lower()})"
        caption = "How much the model relies on each variable, which need not be a cause."
        yield picture(caption, partial(bars, values, label))
        yield numbers("", values.to_frame(label))


def _diagnostics(fit: Fit) -> Iterator[Block]:
    if fit.training is None:
        yield Text(
            "The model was saved without its rows. To plot them, pass the training table as "
            "report(fit, path, data=...)."
        )
    else:
        if isinstance(fit, LinearFit) and fit.df_residual:
            yield picture("Residuals and influence. The most extreme rows are marked.", fit.plot)
        if _can_plot_predictions(fit):
            yield picture(f"Actual against predicted, {_own_rows(fit)}.", partial(Fit.plot, fit))
    if isinstance(fit, RepeatedFit) and (fit.training is not None or fit.spec.name == "adaboost"):
        yield picture("The error as learners are added.", fit.errors().plot)
    if isinstance(fit, EnsembleFit) and fit.assessment is not None and fit.classes is not None:
        yield picture("Held-out probabilities against the shares observed.", fit.plot_calibration)


def _own_rows(fit: Fit) -> str:
    """How far the predictions for a model's own rows can be trusted."""
    if isinstance(fit, EnsembleFit) and fit.predictions is not None:
        return "from the members' held-out predictions"
    if fit.spec.name in ("ranger", "bagging"):
        return "out of bag"
    return "on the training rows, where a model looks better than it will on new ones"


def _can_plot_predictions(fit: Fit) -> bool:
    """Not for counts of successes and failures, nor for more classes than can be read."""
    return not fit.response.suffixes and len(fit.classes or ()) <= _MOST_PLOTTED_CLASSES


def _test(fit: Fit, test: pd.DataFrame | None) -> Iterator[Block]:
    if test is None:
        return
    members = fit.members if isinstance(fit, EnsembleFit) else {}
    own = f"({fit.spec.name})" if members else fit.spec.name
    scores = compare({own: fit, **members}, test)
    scores.insert(1, "std_error", scores.pop("std_error"))
    if not members:
        scores = scores.drop(columns=["difference", "difference_se"])
    yield numbers(f"Errors on a table of {len(test):,} rows", scores.rename(columns=_label))
    if _can_plot_predictions(fit):
        yield picture("Actual against predicted, on the test rows.", partial(Fit.plot, fit, test))


def _repeating(fit: Fit, versions: Mapping[str, str]) -> Iterator[Block]:
    yield Printed(fit.spec.call())
    members = fit.members if isinstance(fit, EnsembleFit) else {}
    if "members" not in fit.spec.options():
        yield Printed(f"In Python: ef.{_with_seed(fit)!r}.fit(data)")
    named = [("Seed", fit), *((f"Seed of {name}", each) for name, each in members.items())]
    seeds = [[label, str(seed)] for label, each in named if (seed := _seed(each)) is not None]
    yield Grid("", [], [*seeds, *map(list, versions.items())])


def _with_seed(fit: Fit) -> Spec:
    """The spec with the seed that the fit drew, so that fitting it gives the same model."""
    seed = _seed(fit)
    drawn = seed is not None and getattr(fit.spec, "seed", seed) is None
    return fit.spec.replace(seed=seed) if drawn else fit.spec


def _seed(fit: Fit) -> int | None:
    if hasattr(fit, "estimator"):
        return getattr(fit.estimator, "random_state", None)
    return getattr(fit, "seed", getattr(fit.spec, "seed", None))


def _label(name: str) -> str:
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())


def _figure(value: object) -> str:
    if isinstance(value, Integral):
        return f"{value:,}"
    return format_number(float(value), 4) if isinstance(value, Real) else str(value)


def _listed(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
