"""`effects` on a wide table, and `treatment_effect` beside R's tmle with its default learners."""

import numpy as np

import ensemble_formula as ef

from ..coverage_settings import SETTINGS
from ..harness import Case, Clock, Tables


def trial(scale: float) -> Tables:
    return {"train": SETTINGS["curved"].draw(max(int(500 * scale), 100), [1], treated=True)}


def fifteen_variables(scale: float) -> Tables:
    rows = SETTINGS["interacting"].draw(max(int(2000 * scale), 100), [1], treated=False)
    more = np.random.default_rng(1).normal(size=(8, len(rows))) + rows["b"].to_numpy() ** 2 / 2
    rows["y"] += np.sin(more[:4]).sum(axis=0)
    return {"train": rows.assign(**{f"z{k}": column for k, column in enumerate(more)})}


def treatment_effect(tables: Tables, clock: Clock) -> None:
    clock("estimate", lambda: ef.treatment_effect("y ~ .", tables["train"], "t"))


def effects(tables: Tables, clock: Clock) -> None:
    clock("estimate", lambda: ef.effects("y ~ .", tables["train"]))


TMLE = """
library(tmle)
library(dbarts)
covariates <- train[setdiff(names(train), c("y", "t"))]
clock("estimate", tmle(train$y, train$t, covariates, evalATT = FALSE))
"""

CASES = [
    Case(
        "a treatment's effect, 500 rows",
        trial,
        treatment_effect,
        {"R": TMLE},
        {("estimate", "R"): 10},
    ),
    Case("effects of 15 variables, 2,000 rows", fifteen_variables, effects, {}),
]
