"""Tables, and a member that records what it is shown."""

from typing import Any

import numpy as np
import pandas as pd

import ensemble_formula as ef
from ensemble_formula.core.declaring.records import record
from ensemble_formula.models.linear.lm import LmFit


def curved(n=200, seed=0):
    draw = np.random.default_rng(seed)
    table = pd.DataFrame(draw.normal(size=(n, 3)), columns=["x", "z", "junk"])
    return table.assign(y=10 + 2 * table.x + table.z**2 + draw.normal(size=n))


def classed(n=300, seed=0, classes=("no", "yes")):
    table = curved(n, seed)
    return table.assign(y=pd.qcut(table.y, len(classes), labels=classes))


def lines(train):
    formulas = {"a": "y ~ x", "b": "y ~ I(z^2)", "c": "y ~ x + z + junk"}
    return {name: ef.lm(formula, train) for name, formula in formulas.items()}


@record
class Watched(ef.Lm):
    """Shows `on_fit` its training rows, and `on_estimate` those and the rows to predict."""

    on_fit: Any = None
    on_estimate: Any = None

    def fit_training(self, training):
        if self.on_fit:
            self.on_fit(training)
        return WatchedFit(**vars(super().fit_training(training)))


@record
class WatchedFit(LmFit):
    def estimate(self, frame):
        # A fold's far-out rows are predicted once more, held in range, which is no news.
        again = vars(self).setdefault("first", frame) is not frame
        if self.spec.on_estimate and not (again and frame.table is self.training.frame.table):
            self.spec.on_estimate(self.training.frame, frame)
        return super().estimate(frame)


def rows_of(frame):
    return frame.table.iloc[frame.rows]


def watched_folds(table, formula="y ~ x", **options):
    """The training and test tables of each fold of an ensemble."""
    seen = []
    member = Watched(on_estimate=lambda old, new: seen.append((rows_of(old), rows_of(new))))
    fit = ef.ensemble(formula, table, {"watched": member}, **options)
    return fit, list(seen)
