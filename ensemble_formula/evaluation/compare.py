"""Models side by side on the same rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from ..checks import check_flag, known_arguments
from ..core.fit import Fit
from ..core.training import RowValues, Table
from ..errors import EnsembleFormulaError, warn
from ..formula import as_table
from .held_out import HeldOut, complete_rows, known_responses, paired_test
from .making_folds import units_of_scoring
from .members import Fits, check_same_response, estimates_of_all, joint_design, named
from .overlap import models_that_saw

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@known_arguments
def compare(
    models: Fits, data: Table, *, weights: RowValues = None, groups: RowValues = None
) -> pd.DataFrame:
    """Score fitted models on the rows of `data` that all of them can predict, best first.

    Parameters
    ----------
    models : dict or list of fits, or one fit
        Models of the same response.
    data : DataFrame or dict of columns
        Rows that the models did not see, with their response.
    weights : str or array of shape (rows,), optional
        Each row's weight in the errors: a column name, an expression or one value per row.
    groups : str or array of shape (rows,), optional
        Rows that belong together, and count as one in standard errors.

    Returns
    -------
    DataFrame
        A row for each model. For numbers: `rmse`, `mae`, `rsq` (squared correlation) and
        `rsq_trad`. For classes: `log_loss`, `accuracy`, `brier` and `auc`. `std_error` is that of
        the first column, and `difference` its distance from the best model's, with the paired
        `difference_se`.

    Examples
    --------
    >>> train = {"y": [1, 2, 3, 4], "x": [1, 2, 3, 4]}
    >>> models = {"flat": ef.lm("y ~ 1", train), "line": ef.lm("y ~ x", train)}
    >>> ef.compare(models, {"y": [0.5, 4.5], "x": [0, 5]})[["rmse", "difference"]].round(2)
           rmse  difference
    model
    line    0.5         0.0
    flat    2.0         1.5
    """
    fits = named(models, "models")
    scored, scored_rows = _predictions(fits, data, weights, groups)
    if seen := models_that_saw(fits, scored_rows):
        warn(
            f"data holds training rows of {', '.join(seen)}, so these errors are too small, and "
            "most of all for a model that overfits. Pass held-out rows (see split), or use "
            "cross_validate."
        )
    outcomes = scored.outcomes
    scores = [outcomes.score(each) for each in scored.estimates]
    best = min(scores, key=lambda score: score[0])
    rows = [
        outcomes.metrics(estimates)
        | {"std_error": outcomes.standard_error(score[1])}
        | paired_test(outcomes, score, best)
        for estimates, score in zip(scored.estimates, scores, strict=True)
    ]
    table = pd.DataFrame(rows, pd.Index(list(fits), name="model")).drop(columns="p_value")
    return table.assign(nobs=len(outcomes)).sort_values(outcomes.kind.metric, kind="stable")


@known_arguments
def plot_predictions(
    models: Fits, data: Table, smooth: bool = False, *, ax: Axes | None = None
) -> Figure:
    """Actual against predicted values, a panel per model; for classes, counts of each pair.

    Parameters
    ----------
    models : dict or list of fits, or one fit
        Models of the same response.
    data : DataFrame or dict of columns
        Rows to predict, with their response.
    smooth : bool, default False
        Whether to add a smooth curve through the points.
    ax : matplotlib Axes, optional
        Where to draw, for one model.

    Returns
    -------
    Figure

    Examples
    --------
    >>> rows = {"y": [1, 2, 4, 3], "x": [1, 2, 3, 4]}
    >>> len(ef.plot_predictions([ef.lm("y ~ x", rows), ef.lm("y ~ 1", rows)], rows).axes)
    2
    """
    smooth, fits = check_flag("smooth", smooth), named(models, "models")
    scored, _ = _predictions(fits, data)
    estimates = dict(zip(fits, scored.estimates, strict=True))
    return scored.outcomes.kind.plot(scored.outcomes.response, estimates, smooth, ax)


def _predictions(
    fits: dict[str, Fit], data: Table, weights: RowValues = None, groups: RowValues = None
) -> tuple[HeldOut, pd.DataFrame]:
    """The estimates, and the rows of the table that have a response."""
    check_same_response({name: fit.kind for name, fit in fits.items()})
    rows = known_responses(next(iter(fits.values())).design, as_table(data), weights)
    table = rows.frame.table.iloc[rows.frame.rows]
    estimates = estimates_of_all(fits, table)
    # Rows are copies only if no model can tell them apart.
    joint = replace(rows.frame, design=joint_design(rows.frame.design, fits))
    scored = complete_rows(estimates, rows, units_of_scoring(groups, joint))
    if not len(scored):
        raise EnsembleFormulaError(
            "No row has a prediction from every model. Fill in the missing predictors, or compare "
            "fewer models."
        )
    return scored, table
