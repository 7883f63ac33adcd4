"""One tree, bagging, AdaBoost and partial dependence, against scikit-learn, rpart and ipred."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import ensemble_formula as ef

from ..harness import Case, Clock, Tables

FULL_SIZE = 100_000
SMALL_SIZE = 200


def simulated(response: str, rows: int, factors: bool, scale: float) -> Tables:
    """Friedman's first problem, with ten predictors of which five matter."""
    draw, count = np.random.default_rng(1), max(round(rows * scale), SMALL_SIZE)
    x = draw.random((2 * count, 10))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
    y += 10 * x[:, 3] + 5 * x[:, 4] + draw.normal(size=len(x))
    table = pd.DataFrame(x, columns=[f"x{i}" for i in range(10)])
    for name in ("x3", "x4", "x9") if factors else ():
        codes = draw.permutation(12)[(12 * table[name]).astype(int)]
        table[name] = pd.Categorical.from_codes(codes, list("abcdefghijkl"))
    table["y"] = y if response == "numbers" else pd.Categorical(np.where(y > 14.4, "yes", "no"))
    return {"train": table[:count], "test": table[count:]}


def ours(spec: str, tables: Tables, clock: Clock) -> None:
    model = getattr(ef, spec)("y ~ .")
    fit = clock("fit", lambda: model.fit(tables["train"]))
    clock("predict", lambda: fit.predict(tables["test"]))


def scikit_learn(spec: str, tables: Tables, clock: Clock) -> None:
    """It is handed tables with the levels and classes already coded, and skips out-of-bag error."""
    (x, y), (new, _) = _coded(tables["train"]), _coded(tables["test"])
    model = _estimator(spec, classes=y.dtype.kind != "f", large=len(x) > SMALL_SIZE)
    clock("fit", lambda: model.fit(x, y))
    clock("predict", lambda: model.predict(new))


def _estimator(spec: str, classes: bool, large: bool) -> Any:
    from sklearn import ensemble, tree

    if spec == "AdaBoost":
        return ensemble.AdaBoostClassifier(n_estimators=100)
    if spec == "Tree":
        return tree.DecisionTreeClassifier() if classes else tree.DecisionTreeRegressor()
    bagging = ensemble.BaggingClassifier if classes else ensemble.BaggingRegressor
    # Workers would only slow it down on a small table.
    return bagging(n_estimators=25, n_jobs=-1 if large else None)


def _coded(table: pd.DataFrame) -> tuple[Any, Any]:
    coded = table.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    return coded.drop(columns="y").astype(float), coded["y"].to_numpy()


def our_dependence(tables: Tables, clock: Clock) -> None:
    fit = ef.bagging("y ~ .", tables["train"], seed=1)
    clock("curve", lambda: ef.partial_dependence(fit, "x0", grid_resolution=25))


def scikit_learn_dependence(tables: Tables, clock: Clock) -> None:
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.inspection import partial_dependence

    x, y = _coded(tables["train"])
    # With every variable tried at each split, this is bagging, and it predicts on threads.
    model = RandomForestRegressor(25, n_jobs=-1).fit(x, y)
    clock("curve", lambda: partial_dependence(model, x, [0], grid_resolution=25, method="brute"))


_FULL_GROWN = (
    "rpart::rpart.control(minsplit = 2, cp = 0, xval = 0, maxcompete = 0, maxsurrogate = 0)"
)
_IN_R = {
    "Tree": ("rpart", f"rpart(y ~ ., train, control = {_FULL_GROWN})"),
    "Bagging": ("ipred", f"bagging(y ~ ., train, control = {_FULL_GROWN})"),
}


def _case(name: str, spec: str, response: str, rows: int, factors: bool = False) -> Case:
    peers: dict[str, Any] = {"scikit-learn": partial(scikit_learn, spec)}
    # At full size ipred takes many minutes.
    if spec == "Tree" or (spec == "Bagging" and rows == SMALL_SIZE):
        package, call = _IN_R[spec]
        peers[package] = (
            f'library({package})\nfit <- clock("fit", {call})\n'
            'invisible(clock("predict", predict(fit, test)))'
        )
    return Case(
        f"{name}, {response}{' and factors' * factors}, {rows:,} rows",
        partial(simulated, response, rows, factors),
        partial(ours, spec),
        peers,
        {("fit", "scikit-learn"): 3.0} if spec == "Bagging" else {},
    )


CASES = [
    _case("tree", "Tree", "classes", FULL_SIZE),
    _case("tree", "Tree", "numbers", SMALL_SIZE),
    _case("bagged trees", "Bagging", "classes", FULL_SIZE),
    _case("bagged trees", "Bagging", "numbers", FULL_SIZE),
    _case("bagged trees", "Bagging", "numbers", FULL_SIZE, factors=True),
    _case("bagged trees", "Bagging", "classes", SMALL_SIZE),
    _case("bagged trees", "Bagging", "numbers", SMALL_SIZE, factors=True),
    _case("AdaBoost on stumps", "AdaBoost", "classes", FULL_SIZE),
    _case("AdaBoost on stumps", "AdaBoost", "classes", FULL_SIZE, factors=True),
    _case("AdaBoost on stumps", "AdaBoost", "classes", SMALL_SIZE),
    Case(
        "partial dependence, 10,000 rows",
        partial(simulated, "numbers", 10_000, False),
        our_dependence,
        {"scikit-learn": scikit_learn_dependence},
    ),
]
