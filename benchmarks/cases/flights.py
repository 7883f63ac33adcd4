"""The flights analysis: its forest, its boosted model, and the whole of it."""

import importlib
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import ensemble_formula as ef

from ..harness import Case, Clock, Tables
from ..shapes import flights

ANALYSIS_IN_R = Path(__file__).parent.parent / "flights_analysis.R"


def predictors(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns="arr_delay")


def our_forest(tables: Tables, clock: Clock) -> None:
    ef.ranger("arr_delay ~ .", tables["train"].head(500)).predict(tables["test"].head(500))
    fit = clock("fit", lambda: ef.ranger("arr_delay ~ .", tables["train"], seed=1))
    clock("predict", lambda: fit.predict(tables["test"]))
    clock("predict one row", partial(fit.predict, tables["test"].head(1)))


def sklearn_forest(package: str, out_of_bag: bool, tables: Tables, clock: Clock) -> None:
    forest = importlib.import_module(f"{package}.ensemble").RandomForestRegressor(
        500, max_features=4, min_samples_split=6, oob_score=out_of_bag, n_jobs=-1, random_state=1
    )
    train, test = tables["train"], predictors(tables["test"])
    clock("fit", lambda: forest.fit(predictors(train), train["arr_delay"]))
    clock("predict", lambda: forest.predict(test))
    clock("predict one row", partial(forest.predict, test.head(1)))


def our_lightgbm(tables: Tables, clock: Clock) -> None:
    ef.lightgbm("arr_delay ~ .", tables["train"].head(500))  # Loads LightGBM, as the peer has.
    fit = clock("fit", lambda: ef.lightgbm("arr_delay ~ .", tables["train"]))
    clock("predict", lambda: fit.predict(tables["test"]))


def bare_lightgbm(tables: Tables, clock: Clock) -> None:
    import lightgbm

    train, test = (predictors(tables[name]).to_numpy(float) for name in ("train", "test"))
    labels = tables["train"]["arr_delay"].to_numpy()
    fit = clock("fit", lambda: lightgbm.train({"verbosity": -1}, lightgbm.Dataset(train, labels)))
    clock("predict", lambda: fit.predict(test))


def our_analysis(_: Tables, clock: Clock) -> None:
    from ensemble_formula import demo

    with TemporaryDirectory() as folder:
        clock("all", lambda: demo.run(Path(folder)))


CASES = [
    Case(
        "flights forest",
        flights,
        our_forest,
        {
            "ranger": """
                fit <- clock("fit", ranger::ranger(arr_delay ~ ., train, seed = 1))
                clock("predict", predict(fit, test))
                clock("predict one row", predict(fit, test[1, ]))
            """,
            "scikit-learn": partial(sklearn_forest, "sklearn", True),
            "scikit-learn-intelex": partial(sklearn_forest, "sklearnex", False),
        },
        {
            ("fit", "ranger"): 10,
            ("fit", "scikit-learn"): 6.5,
            ("fit", "scikit-learn-intelex"): 3,
            ("predict", "ranger"): 8,
        },
    ),
    Case(
        "flights lightgbm",
        flights,
        our_lightgbm,
        {"LightGBM on a matrix": bare_lightgbm},
        {(stage, "LightGBM on a matrix"): 1 / 1.1 for stage in ("fit", "predict")},
    ),
    Case(
        "flights analysis",
        lambda _: {},
        our_analysis,
        {"R": f'clock("all", source("{ANALYSIS_IN_R.as_posix()}"))'},
        {("all", "R"): 4},
    ),
]
