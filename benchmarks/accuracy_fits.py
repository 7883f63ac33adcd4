"""The default ensemble's predictions for a table's outer folds, through public names alone.

    python accuracy_fits.py TABLE.parquet RESULT.json

As a command it runs whichever release Python finds, so that it can score an earlier one.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ensemble_formula as ef

LEVEL = 0.9


def outer_folds(table: pd.DataFrame, **options: Any) -> dict[str, Any]:
    """`table` has `y`, and each row's `fold`: 0 for a row that is never scored."""
    folds, table = table["fold"], table.drop(columns="fold")
    classes = table["y"].dtype == "category"
    parts, covered, wall, cpu = [], 0, 0.0, 0.0
    for fold in range(1, folds.max() + 1):
        train, test = table[folds != fold], _like(table[folds != fold], table[folds == fold])
        wall, cpu = wall - time.perf_counter(), cpu - time.process_time()
        fit = ef.ensemble("y ~ .", train, seed=fold, **options)
        parts.append(fit.predict(test, type="prob" if classes else None))
        wall, cpu = wall + time.perf_counter(), cpu + time.process_time()
        if not classes:
            limits = fit.predict(test, interval="prediction", level=LEVEL)
            covered += int(test["y"].between(limits["lwr"], limits["upr"]).sum())
    predictions = pd.concat(parts).sort_index().to_numpy().tolist()
    return {"predictions": predictions, "covered": covered, "wall": wall, "cpu": cpu}


def _like(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """A level or a gap that training lacks becomes the commonest value, for every release."""
    columns = {}
    for name, known in train.drop(columns="y").items():
        new = test[name].isna() if pd.api.types.is_numeric_dtype(known) else True
        columns[name] = test[name].mask(new & ~test[name].isin(known), known.mode().iloc[0])
    return test.assign(**columns)


def warm_up() -> None:
    """No side is timed while it loads its libraries."""
    warnings.simplefilter("ignore", ef.EnsembleFormulaWarning)
    ef.ensemble("y ~ x", {"y": np.arange(30.0) % 7, "x": np.arange(30.0)})


if __name__ == "__main__":
    warm_up()
    Path(sys.argv[2]).write_text(json.dumps(outer_folds(pd.read_parquet(sys.argv[1]))))
