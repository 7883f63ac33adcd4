"""A small spec of every kind of model, and a table that they all can fit."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

import ensemble_formula as ef


def example_table(n=160, seed=0):
    """Responses `y`, `two` and `three`, predictors `x`, `z` and `g`, on an index out of order."""
    draw = np.random.default_rng(seed)
    x, z, g = draw.uniform(1, 5, n), draw.normal(size=n), draw.choice(["a", "B", "c"], n)
    y = 2 * x + z**2 + 2 * (g == "B") + draw.normal(size=n)
    blurred = y + 2 * draw.normal(size=n)
    columns = {
        "y": y,
        "two": np.where(blurred > 7.5, "yes", "no"),
        "three": pd.cut(blurred, [-99, 6, 9, 99], labels=["low", "mid", "high"], ordered=False),
        "x": x,
        "z": z,
        "g": g,
    }
    table = pd.DataFrame(columns, index=[f"row {i}" for i in draw.permutation(n)])
    return table.assign(three=table.three.cat.reorder_categories(["low", "mid", "high"]))


def members():
    return {"lm": ef.Lm(), "forest": ef.Ranger(num_trees=40)}


# name: (response, a function from a formula and options to a spec)
SPECS = {
    "lm": ("y", lambda *f, **k: ef.Lm(*f, **k)),
    "glm": ("y", lambda *f, **k: ef.Glm(*f, family="gaussian", **k)),
    "logistic": ("two", lambda *f, **k: ef.Glm(*f, family="binomial", **k)),
    "ranger": ("y", lambda *f, **k: ef.Ranger(*f, num_trees=40, **k)),
    "ranger votes": ("three", lambda *f, **k: ef.Ranger(*f, num_trees=40, **k)),
    "ranger shares": ("two", lambda *f, **k: ef.Ranger(*f, num_trees=40, probability=True, **k)),
    "lightgbm": ("y", lambda *f, **k: ef.LightGBM(*f, nrounds=20, **k)),
    "lightgbm binary": ("two", lambda *f, **k: ef.LightGBM(*f, nrounds=20, **k)),
    "lightgbm multiclass": ("three", lambda *f, **k: ef.LightGBM(*f, nrounds=20, **k)),
    "tree": ("y", lambda *f, **k: ef.Tree(*f, max_depth=3, **k)),
    "tree classes": ("three", lambda *f, **k: ef.Tree(*f, max_depth=3, **k)),
    "bagging": ("y", lambda *f, **k: ef.Bagging(*f, nbagg=25, **k)),
    "bagging classes": ("three", lambda *f, **k: ef.Bagging(*f, nbagg=25, **k)),
    "bagged lm": ("y", lambda *f, **k: ef.Bagging(*f, nbagg=25, learner=ef.Lm(), **k)),
    "adaboost": ("two", lambda *f, **k: ef.AdaBoost(*f, mfinal=10, **k)),
    "adaboost multiclass": ("three", lambda *f, **k: ef.AdaBoost(*f, mfinal=10, **k)),
    "sklearn": ("y", lambda *f, **k: ef.Sklearn(Ridge(), *f, **k)),
    "sklearn classes": ("three", lambda *f, **k: ef.Sklearn(LogisticRegression(), *f, **k)),
    "ensemble": ("y", lambda *f, **k: ef.Ensemble(*f, members=members(), folds=3, **k)),
    "default ensemble": ("y", lambda *f, **k: ef.Ensemble(*f, folds=3, **k)),
    "ensemble classes": ("three", lambda *f, **k: ef.Ensemble(*f, folds=3, **k)),
}
FROM_FITS = ["average", "stack"]
NAMES = [*SPECS, *FROM_FITS]


def model_of_the_docs():
    """The first block of docs/own-model.md, as a module, so that its classes can be pickled."""
    page = (Path(__file__).parent.parent / "docs" / "own-model.md").read_text()
    module = sys.modules["own_model"] = ModuleType("own_model")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], vars(module))
    return module


OWN = model_of_the_docs()
# These too keep the contract, though no released file holds one by itself.
ALL_SPECS = SPECS | {
    "additive": ("y", lambda *f, **k: ef.Additive(*f, **k)),
    "ridged": ("three", lambda *f, **k: ef.Ridged(*f, **k)),
    "neural": ("y", lambda *f, **k: ef.Neural(*f, **k)),
    "linear trees": ("y", lambda *f, **k: ef.LinearTrees(*f, **k)),
    "kernel": ("y", lambda *f, **k: ef.Kernel(*f, **k)),
    "kernel classes": ("two", lambda *f, **k: ef.Kernel(*f, **k)),
    "deep": ("three", lambda *f, **k: ef.Deep(*f, **k)),
    "boosting": ("y", lambda *f, **k: ef.Boosting(*f, **k)),
    "own model": ("y", OWN.Huber),
}


def fit_model(name, table, terms="x + z + g", **options):
    ef.set_seed(7)
    if name in ALL_SPECS:
        response, make = ALL_SPECS[name]
        return make(f"{response} ~ {terms}", **options).fit(table)
    fits = {key: spec.replace(formula=f"y ~ {terms}").fit(table) for key, spec in members().items()}
    held_out = example_table(seed=1)
    if name == "average":
        return ef.average(fits, held_out, method="rmse")
    return ef.stack("y ~ lm * forest", fits, held_out)
