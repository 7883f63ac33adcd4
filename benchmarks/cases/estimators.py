"""Specs inside scikit-learn's `cross_val_score`, beside its own estimators."""

from functools import partial
from typing import Any

from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_score

import ensemble_formula as ef

from ..harness import Case, Clock, Tables
from ..shapes import some_flights


def five_folds(estimator: Any, tables: Tables, clock: Clock) -> None:
    x, y = tables["train"].drop(columns="arr_delay"), tables["train"]["arr_delay"]
    estimator.fit(x.head(50), y.head(50))
    clock("five folds", lambda: cross_val_score(estimator, x, y))


OURS = ef.FormulaRegressor(ef.Ranger(num_trees=100))
THEIRS = RandomForestRegressor(100, max_features="sqrt", min_samples_split=6, n_jobs=-1)

CASES = [
    Case(
        f"forest as an estimator, {rows:,} rows",
        partial(some_flights, rows=rows),
        partial(five_folds, OURS),
        {"scikit-learn": partial(five_folds, THEIRS)},
    )
    for rows in (100, 20_000)
]
