"""AutoGluon on one table, for `benchmarks.accuracy`. It runs in an environment of its own.

    python autogluon_peer.py TABLE.parquet RESULT.json

It fits the rows whose `fold` is 0 for two minutes, and predicts `y` in the others.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor


def main(source: str, result: str) -> None:
    table = pd.read_parquet(source)
    scored = table.pop("fold") > 0
    train, test = table[~scored], table[scored].drop(columns="y")
    classes = list(table["y"].cat.categories) if table["y"].dtype == "category" else []
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            "y",
            problem_type={0: "regression", 2: "binary"}.get(len(classes), "multiclass"),
            eval_metric="log_loss" if classes else "rmse",
            path=folder,
            verbosity=0,
        )
        wall, cpu = time.perf_counter(), time.process_time()
        # In two minutes, a second layer and worker processes would only take time from the first.
        predictor.fit(
            train,
            presets="best_quality",
            time_limit=120,
            dynamic_stacking=False,
            num_stack_levels=0,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        predicted = predictor.predict_proba(test)[classes] if classes else predictor.predict(test)
        models = len(predictor.model_names())
    found = {"predictions": predicted.to_numpy().tolist(), "wall": wall, "cpu": cpu}
    Path(result).write_text(json.dumps(found | {"models": models}))


if __name__ == "__main__":
    main(*sys.argv[1:])
