"""How well a model predicts rows that it did not see, against a baseline that knows no variable."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..core.fit import Fit
from ..core.outcomes import Outcomes
from ..core.training import Training
from ..evaluation.held_out import complete_rows, known_responses, paired_test
from ..evaluation.making_folds import make_folds
from ..evaluation.members import Candidate, check_same_response, out_of_fold
from ..explain.rows import sampled
from ..render.number_format import format_number
from ..runtime import rng

# Of the columns that `compare` gives.
_HEADINGS = {
    "rsq": "Squared correlation", "rsq_trad": "R²", "auc": "AUC", "mae": "MAE", "rmse": "RMSE",
    "std_error": "Std. error", "difference": "Behind the best", "difference_se": "Its std. error",
    "nobs": "Rows",
}  # fmt: skip
_FOLDS = 5
_MOST_ROWS_REFITTED = 5000
_FEWEST_ROWS_SCORED = 10
_NOISE_LEVEL = 0.05


class Accuracy(NamedTuple):
    """The model's metrics above the baseline's, on the rows that `source` describes."""

    source: str
    table: pd.DataFrame
    verdict: str


def accuracies(fit: Fit, test: pd.DataFrame | None = None) -> Iterator[Accuracy]:
    """On the test rows, and on the training rows, each predicted without itself."""
    check_same_response({"The model": fit.kind})
    if test is not None:
        rows = known_responses(fit.design, test)
        scored = complete_rows(fit.estimates(test)[None, rows.frame.rows], rows, None)
        if len(scored):
            yield _against_baseline(fit, "test rows", scored.outcomes, scored.estimates[0])
    if (own := fit.held_out_estimates()) is not None:
        how = "cross-validated" if fit.members else fit.exhibits().own_rows
        source = "held-out rows" if fit.given_members else f"training rows, {how}"
        yield _against_baseline(fit, source, *own)
    elif fit.training is not None and not fit.members and fit.nobs >= _FEWEST_ROWS_SCORED:
        yield _cross_validated(fit)


def heading(name: str) -> str:
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())


def some_rows(training: Training, most: int) -> Training:
    """At most so many of the rows that count, drawn at random, with their weights."""
    counted = np.flatnonzero(training.weights_or_ones)
    return training.take(counted[sampled(np.ones(len(counted)), most)])


def _cross_validated(fit: Fit) -> Accuracy:
    rows, stream = some_rows(fit.rows(), _MOST_ROWS_REFITTED), rng.Stream(1)
    spec = fit.seeded_spec().seeded(stream)
    folds, units, _ = make_folds(rows, _FOLDS, *spec.dependence(), stream, spec.functions)
    estimates = out_of_fold(Candidate("The model", spec, rows, np.arange(len(rows))), folds)
    scored = complete_rows(estimates[None], rows, units)
    source = f"training rows, cross-validated in {folds.count} folds"
    found = _against_baseline(fit, source, scored.outcomes, scored.estimates[0])
    if len(rows) == fit.nobs:
        return found
    caveat = f"It was refitted to a sample of its {fit.nobs:,} rows, and may do better with all."
    return found._replace(verdict=f"{found.verdict} {caveat}")


def _against_baseline(fit: Fit, source: str, outcomes: Outcomes, estimates: Floats) -> Accuracy:
    rows, kind = fit.training, fit.kind
    known = outcomes if rows is None else Outcomes(kind, rows.response, rows.weights_or_ones)
    constant = np.broadcast_to(known.mean(known.targets()), estimates.shape)
    name = "Baseline: the classes' shares" if kind.classes else "Baseline: the mean"
    # A constant has no correlation with anything.
    metrics = [metric for metric in kind.metrics if metric != "rsq"]
    table = pd.DataFrame(
        [[outcomes.measure(m, each) for m in metrics] for each in (estimates, constant)],
        ["This model", name],
        [heading(metric) for metric in metrics],
    )
    # The baseline's R² is 0 but for rounding.
    table = table.round({heading("rsq_trad"): 10}) + 0.0
    own, plain = outcomes.score(estimates), outcomes.score(constant)
    test, metric = paired_test(outcomes, own, plain), heading(kind.metric)
    verdict = f"Its {metric if metric.isupper() else metric.lower()} is "
    if test["difference"] and plain[0]:
        share = format_number(float(f"{100 * abs(test['difference']) / plain[0]:.2g}"), scipen=9)
        side = "below" if test["difference"] < 0 else "above"
        clear = "more than" if test["p_value"] < _NOISE_LEVEL else "within"
        verdict += f"{share}% {side} the baseline's, which is {clear} noise."
    else:
        verdict += "no better than the baseline's."
    return Accuracy(f"On {len(outcomes):,} {source}", table, verdict)
