"""A spec's error on rows that it was not fitted to."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..checks import known_arguments
from ..core.fit import Fit
from ..core.spec import Spec
from ..core.training import RowValues, columns_named
from ..ensembles.ensemble import Ensemble
from ..errors import EnsembleFormulaError, shown
from ..formula import as_table
from ..runtime import rng
from .copies import find_copies
from .folds import group_codes, make_folds
from .held_out import complete_rows
from .members import Candidate, check_same_response, out_of_fold
from .metrics import all_metrics
from .preparing import counted_rows, prepare_on


@known_arguments
def cross_validate(
    spec: Spec | Fit,
    data: Any,
    folds: Any = 10,
    *,
    groups: RowValues = None,
    time: RowValues = None,
    seed: int | None = None,
    num_threads: int | None = None,
) -> pd.DataFrame:
    """Refit a spec on each fold, and score its held-out predictions with `compare`'s metrics.

    An ensemble chooses its weights anew in every fold. `folds`, `groups` and `time` are those of
    `ensemble`. The one row has `std_error`, that of the first column, `nobs` and `folds`.

    >>> rows = {"y": [1, 2, 3, 4, 5, 6], "x": [1, 2, 3, 4, 5, 6]}
    >>> ef.cross_validate(ef.Lm("y ~ 1"), rows, folds=6)[["rmse", "std_error"]].round(2)
        rmse  std_error
    lm  2.05       0.39
    """
    spec = spec.spec if isinstance(spec, Fit) else spec
    if not isinstance(spec, Spec):
        raise EnsembleFormulaError(
            f'cross_validate takes a spec such as Lm("y ~ x"), not {shown(spec)}.'
        )
    if isinstance(spec, Ensemble):
        # Rows that are not independent for the outer folds are not so for the inner ones.
        groups = spec.groups if groups is None else groups
        time = spec.time if time is None else time
        if spec.groups is None and spec.time is None and isinstance(spec.folds, int):
            spec = spec.replace(groups=groups, time=time)
    table, stream = as_table(data), rng.stream(seed)
    training = prepare_on(
        spec, table, counted_rows(spec, table), columns_named(table, groups, folds)
    )
    check_same_response({"The model": training.frame.design})
    codes = group_codes(groups, training.frame, spec.functions)
    copies = find_copies(training.frame)
    made = make_folds(training, folds, codes, time, stream, spec.functions, copies)
    candidate = Candidate("The model", spec.seeded(stream), training, np.arange(len(training)))
    estimates = out_of_fold(candidate, made, num_threads, "Cross-validating")
    scored = complete_rows(estimates[None], training, copies if codes is None else codes)
    outcomes, (estimates,) = scored.outcomes, scored.estimates
    uncertainty = {
        "std_error": outcomes.standard_error(outcomes.score(estimates)[1]),
        "nobs": len(outcomes),
        "folds": made.count,
    }
    return pd.DataFrame([all_metrics(outcomes, estimates) | uncertainty], [spec.name])
