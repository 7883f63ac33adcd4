"""A spec's error on rows that it was not fitted to."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..checks import known_arguments
from ..core.fit import Fit
from ..core.spec import Spec
from ..core.training import RowValues, Table, columns_named
from ..errors import EnsembleFormulaError, shown
from ..formula import as_table
from ..runtime import rng
from .held_out import complete_rows
from .making_folds import Splitter, make_folds
from .members import Candidate, check_same_response, out_of_fold
from .preparing import counted_rows, prepare_on


@known_arguments
def cross_validate(
    spec: Spec | Fit,
    data: Table,
    folds: int | RowValues | Splitter = 10,
    *,
    groups: RowValues = None,
    time: RowValues = None,
    seed: int | None = None,
    num_threads: int | None = None,
) -> pd.DataFrame:
    """Refit a spec on each fold, and score its held-out predictions with `compare`'s metrics.

    An ensemble chooses its weights anew in every fold.

    Parameters
    ----------
    spec : Spec or Fit
        The model. Of a fit, its spec is used.
    data : DataFrame or dict of columns
        The rows to divide.
    folds : int, str, array of shape (rows,) or splitter, default 10
        A count, each row's fold, or a scikit-learn splitter.
    groups : str or array of shape (rows,), optional
        Rows that stay in one fold. By default an ensemble's own.
    time : str or array of shape (rows,), optional
        Each period is predicted from the earlier ones. By default an ensemble's own.
    seed : int, optional
        Fixes the folds, and a model that has no seed of its own.
    num_threads : int, optional
        The most threads to use; by default, one for each core.

    Returns
    -------
    DataFrame
        One row: the metrics, `std_error` (that of the first column), `nobs` and `folds`.

    Examples
    --------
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
    # Rows that are not independent for a model's own folds are not so for these, and the reverse.
    own_groups, own_time = spec.dependence()
    groups, time = own_groups if groups is None else groups, own_time if time is None else time
    spec, table, stream = spec.within(groups, time), as_table(data), rng.stream(seed)
    left_out = columns_named(table, groups, folds)
    training = prepare_on(spec, table, counted_rows(spec, table), left_out)
    check_same_response({"The model": training.kind})
    made, units, _ = make_folds(training, folds, groups, time, stream, spec.functions)
    candidate = Candidate("The model", spec.seeded(stream), training, np.arange(len(training)))
    estimates = out_of_fold(candidate, made, num_threads, "Cross-validating")
    scored = complete_rows(estimates[None], training, units)
    outcomes, (estimates,) = scored.outcomes, scored.estimates
    table = pd.DataFrame([outcomes.metrics(estimates)], [spec.name])
    error = outcomes.standard_error(outcomes.score(estimates)[1])
    return table.assign(std_error=error, nobs=len(outcomes), folds=made.count)
