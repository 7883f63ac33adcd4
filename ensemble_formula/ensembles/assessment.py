"""How good an ensemble is, and how sure that is, as plain tables that outlive the held-out rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..core.outcomes import Outcomes
from ..core.response import Classes
from ..evaluation.held_out import HeldOut, paired_test

_MOST_BINS = 10
_ROWS_PER_BIN = 20


def assess(names: list[str], held_out: HeldOut, combined: Floats) -> dict[str, Any]:
    """Findings of `EnsembleFit`, by field. `combined` holds its cross-validated estimates."""
    outcomes, metric = held_out.outcomes, held_out.outcomes.kind.metric
    *scores, own = (outcomes.score(each) for each in (*held_out.estimates, combined))
    errors = np.array([(value, outcomes.standard_error(effects)) for value, effects in scores])
    best = errors[:, 0].argmin()
    baseline = outcomes.score(outcomes.baseline())
    residuals = held_out.errors()
    with np.errstate(all="ignore"):
        products = residuals @ residuals.T
        correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    classes = isinstance(outcomes.kind, Classes)
    return {
        "counts": {"rows": len(outcomes), "units": int(outcomes.units().max()) + 1},
        "scores": {
            **outcomes.metrics(combined),
            f"{metric}_se": outcomes.standard_error(own[1]),
            "best_member": names[best],
            **paired_test(outcomes, own, scores[best]),
        },
        "member_errors": pd.DataFrame(errors, names, [metric, f"{metric}_se"]),
        "baseline": np.array([baseline[0], outcomes.standard_error(baseline[1])]),
        "correlations": pd.DataFrame(correlations, names, names),
        "reliability": _reliability(outcomes, combined) if classes else None,
    }


def _reliability(outcomes: Outcomes, estimates: Floats) -> Floats:
    bins = int(np.clip(len(outcomes) // _ROWS_PER_BIN, 2, _MOST_BINS))
    table = np.full((estimates.shape[1], bins, 3), np.nan)
    for event, probabilities in enumerate(estimates.T):
        place = np.minimum((probabilities * bins).astype(int), bins - 1)
        for each in np.unique(place):
            inside = outcomes.take(place == each)
            observed = inside.mean(inside.response == event)
            table[event, each] = inside.mean(probabilities[place == each]), observed, len(inside)
    return table
