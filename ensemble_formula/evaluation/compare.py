"""Models side by side on the same rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..checks import check_flag, known_arguments
from ..core.fit import Fit
from ..core.training import RowValues
from ..ensembles.assessment import gap
from ..ensembles.averaging import models_that_saw
from ..ensembles.combined import estimates_of_all
from ..errors import EnsembleFormulaError, warn
from ..formula import as_table
from .folds import units_of_scoring
from .held_out import HeldOut, complete_rows, known_responses
from .members import check_same_response, joint_design, named
from .metrics import all_metrics

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@known_arguments
def compare(
    models: Any, data: Any, *, weights: RowValues = None, groups: RowValues = None
) -> pd.DataFrame:
    """Score fitted models on the rows of `data` that all of them can predict, best first.

    For numbers: `rmse`, `mae`, `rsq` (squared correlation) and `rsq_trad`. For classes:
    `log_loss`, `accuracy`, `brier` and `auc`. `std_error` is that of the first column, and
    `difference` its distance from the best model's, with the paired `difference_se`.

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
    rows = []
    for estimates, score in zip(scored.estimates, scores, strict=True):
        behind = gap(outcomes, score, best)
        uncertainty = {
            "std_error": outcomes.standard_error(score[1]),
            "difference": behind.difference,
            "difference_se": behind.std_error,
            "nobs": len(outcomes),
        }
        rows.append(all_metrics(outcomes, estimates) | uncertainty)
    table = pd.DataFrame(rows, pd.Index(list(fits), name="model"))
    return table.sort_values(outcomes.metric, kind="stable")


@known_arguments
def plot_predictions(models: Any, data: Any, smooth: bool = False) -> Figure:
    """Actual against predicted values, a panel per model; for classes, counts of each pair.

    >>> rows = {"y": [1, 2, 4, 3], "x": [1, 2, 3, 4]}
    >>> len(ef.plot_predictions([ef.lm("y ~ x", rows), ef.lm("y ~ 1", rows)], rows).axes)
    2
    """
    from ..core.plots import prediction_plot

    smooth, fits = check_flag("smooth", smooth), named(models, "models")
    scored, _ = _predictions(fits, data)
    estimates = dict(zip(fits, scored.estimates, strict=True))
    return prediction_plot(next(iter(fits.values())), scored.outcomes.response, estimates, smooth)


def _predictions(
    fits: dict[str, Fit], data: Any, weights: RowValues = None, groups: RowValues = None
) -> tuple[HeldOut, pd.DataFrame]:
    """The estimates, and the rows of the table that have a response."""
    check_same_response({name: fit.design for name, fit in fits.items()})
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
