"""Cross-validated ensembles beside SuperLearner and scikit-learn's stacking."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import ensemble_formula as ef

from ..harness import Case, Clock, Tables
from ..shapes import some_flights

SUPERLEARNER = f"""
source("{Path(__file__).parents[1] / "superlearner.R"}")
x <- train[names(train) != "arr_delay"]
clock("fit", super_learner(train$arr_delay, x))
"""


def three_members(tables: Tables, clock: Clock) -> None:
    members = [ef.Lm(), ef.Ranger(), ef.LightGBM()]
    ef.ensemble("arr_delay ~ .", tables["train"].head(50), members)  # Loads the libraries.
    clock("fit", lambda: ef.ensemble("arr_delay ~ .", tables["train"], members))


def default_members(tables: Tables, clock: Clock) -> None:
    train = tables["train"]
    ef.ensemble("arr_delay ~ .", train.head(50))
    fit = clock("fit", lambda: ef.ensemble("arr_delay ~ .", train))
    clock("predict one row", partial(fit.predict, train.head(1)))
    # A copy has not yet worked out, and kept, what these report.
    clock("summary", lambda: str(replace(fit).summary()))
    clock("importance", lambda: replace(fit).importance())


def scikit_learn(tables: Tables, clock: Clock) -> None:
    from lightgbm import LGBMRegressor
    from sklearn.ensemble import RandomForestRegressor, StackingRegressor
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold

    forest = RandomForestRegressor(500, max_features="sqrt", min_samples_split=6, n_jobs=-1)
    members = [("a", LinearRegression()), ("b", forest), ("c", LGBMRegressor(verbose=-1))]
    stacking = StackingRegressor(
        members, LinearRegression(positive=True), cv=KFold(10, shuffle=True)
    )
    x, y = tables["train"].drop(columns="arr_delay"), tables["train"]["arr_delay"]
    clock("fit", lambda: stacking.fit(x, y))


CASES = [
    Case(
        "ten-fold stacking of lm, ranger and lightgbm, 20,000 rows",
        partial(some_flights, rows=20_000),
        three_members,
        {"SuperLearner": SUPERLEARNER, "scikit-learn": scikit_learn},
        {("fit", "SuperLearner"): 15, ("fit", "scikit-learn"): 15},
    ),
    *(
        # Six members against SuperLearner's three.
        Case(
            f"default ensemble, {rows:,} rows",
            partial(some_flights, rows=rows),
            default_members,
            {"SuperLearner": SUPERLEARNER},
        )
        for rows in (50, 500, 5_000)
    ),
]
