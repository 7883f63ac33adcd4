"""Forests for classes, permutation importance, and tables of other shapes than the flights."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

import ensemble_formula as ef

from ..harness import Case, Clock, Tables
from ..shapes import flights


def late_flights(scale: float, n_classes: int) -> Tables:
    """The flights, with the delay cut into classes of equal size."""

    def with_classes(table: pd.DataFrame) -> pd.DataFrame:
        ranks = table["arr_delay"].rank(method="first")
        names = [f"c{number:02}" for number in range(n_classes)]
        return table.drop(columns="arr_delay").assign(y=pd.qcut(ranks, n_classes, labels=names))

    return {name: with_classes(table) for name, table in flights(scale).items()}


def delays(scale: float) -> Tables:
    return {name: part.rename(columns={"arr_delay": "y"}) for name, part in flights(scale).items()}


def continuous(scale: float, rows: int, columns: int, levels: int = 0) -> Tables:
    """Friedman's first function of uniform columns, and optionally a factor's random effect."""
    random = np.random.default_rng(1)
    rows = max(round(rows * scale), 30)
    x = random.random((rows + rows // 3, columns))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3]
    y += 5 * x[:, 4] + random.normal(size=len(x))
    extra = {"y": y}
    if levels:
        codes = random.permutation(np.arange(rows) % levels)
        codes = np.concatenate([codes, codes[: rows // 3]])
        group = pd.Categorical.from_codes(codes, [f"g{number}" for number in range(levels)])
        extra = {"group": group, "y": y + random.normal(0, 3, levels)[codes]}
    table = pd.concat([pd.DataFrame(x).add_prefix("x"), pd.DataFrame(extra)], axis=1)
    return {"train": table[:rows], "test": table[rows:]}


def ours(options: dict[str, Any], tables: Tables, clock: Clock) -> None:
    train, test = tables["train"], tables["test"]
    # Loads numba and the kernels, as the peers load their libraries before the clock starts.
    ef.ranger("y ~ .", train, **options | {"num_trees": 1}).predict(test.head(1))
    fit = clock("fit", lambda: ef.ranger("y ~ .", train, seed=1, **options))
    clock("predict", lambda: fit.predict(test))
    clock("predict one row", partial(fit.predict, test.head(1)))


def in_r(options: dict[str, Any]) -> str:
    arguments = "".join(
        f", {name.replace('_', '.')} = {'TRUE' if value is True else repr(value)}"
        for name, value in options.items()
    )
    # With thousands of columns, R's formula takes longer than its forest.
    return f"""
        library(ranger)
        fit <- clock("fit", ranger(dependent.variable.name = "y", data = train,
                                   seed = 1{arguments}))
        clock("predict", predict(fit, test))
        first <- test[1, ]
        clock("predict one row", predict(fit, first))
    """


def in_sklearn(package: str, options: dict[str, Any], tables: Tables, clock: Clock) -> None:
    """Intel's forest bins each column into 256 values, and is timed without an out-of-bag error."""
    forests = import_module(f"{package}.ensemble")
    y = tables["train"]["y"]
    train, test = (tables[name].drop(columns="y") for name in ("train", "test"))
    is_class = y.dtype == "category"
    node_size = 10 if options.get("probability") else 1 if is_class else 5
    forest = (forests.RandomForestClassifier if is_class else forests.RandomForestRegressor)(
        options["num_trees"],
        max_features="sqrt",
        min_samples_split=node_size + 1,
        oob_score=package == "sklearn",
        n_jobs=-1,
        random_state=1,
    )
    clock("fit", lambda: forest.fit(train, y))
    clock("predict", lambda: forest.predict(test))
    clock("predict one row", partial(forest.predict, test.head(1)))


def case(
    name: str,
    tables: Callable[[float], Tables],
    against_ranger: float,
    against_sklearn: float | None,
    **options: Any,
) -> Case:
    """The ratios are the targets for fitting; None where scikit-learn has no such forest."""
    peers: dict[str, Any] = {"ranger": in_r(options)}
    targets = {("fit", "ranger"): against_ranger}
    if against_sklearn is not None:
        peers["scikit-learn"] = partial(in_sklearn, "sklearn", options)
        peers["scikit-learn-intelex"] = partial(in_sklearn, "sklearnex", options)
        targets["fit", "scikit-learn"] = against_sklearn
    return Case(name, tables, partial(ours, options), peers, targets)


def shape(rows: int, columns: int, levels: int = 0) -> Callable[[float], Tables]:
    return partial(continuous, rows=rows, columns=columns, levels=levels)


two_classes, twenty_classes = (partial(late_flights, n_classes=count) for count in (2, 20))

CASES = [
    case("classification forest", two_classes, 4, 2, num_trees=50),
    case("probability forest", two_classes, 4, 2, num_trees=50, probability=True),
    case("forest of 20 classes", twenty_classes, 2, 2, num_trees=30),
    case("permutation importance", delays, 4, None, num_trees=30, importance="permutation"),
    case("forest, 30 rows", shape(30, 10), 2, 2, num_trees=500),
    case("forest, 500 rows", shape(500, 10), 2, 9, num_trees=500),
    case("forest, 5,000 rows", shape(5_000, 10), 2, 2, num_trees=500),
    case("forest, a million continuous rows", shape(1_000_000, 10), 3, 3, num_trees=6),
    case("forest, 500 rows by 20,000 columns", shape(500, 20_000), 3, 3, num_trees=500),
    case(
        "forest, a factor of 1,000 levels",
        shape(50_000, 10, levels=1_000),
        2,
        None,
        num_trees=50,
        respect_unordered_factors="order",
    ),
]
