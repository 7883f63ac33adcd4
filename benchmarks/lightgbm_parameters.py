"""Set each LightGBM parameter to ordinary and to mistaken values, in a child process.

    python benchmarks/lightgbm_parameters.py [PARAMETER ...]

Each must give a model that predicts finite numbers, or an EnsembleFormulaError. Anything else is
listed, and the exit status is 1. One child runs case after case, and is replaced if it dies.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ensemble_formula as ef

# The response, and the parameters.
Case = tuple[str, dict[str, Any]]

SECONDS_FOR_A_CASE = 30
VALUES = [
    *(0, 1, 2, 7, 300, 100_000, 2**31 - 1, 2**40, -1, -7, 0.5, 0.999, 1e-12, 1e30, -0.5),
    *(float("nan"), float("inf"), True, False, "", "nonsense", "1 num_leaves=1", b"1", len),
    *([], [1], [1, 0, 0], [0, 0, 1], [2, 30, 4], [-1, 0.5, 1e30], [1] * 9, [[1], [2, 3]], [[0, 9]]),
    *([["x", "g"]], [None], {"x": 1}, {"g": 5}, {"w": 1}, range(10**9), np.array([3, 3, 3])),
]
WORDS = {
    "objective": "regression l1 huber fair poisson quantile mape gamma tweedie binary multiclass "
    "ova xentropy xentlambda lambdarank xendcg custom",
    "metric": "l1 l2 rmse quantile mape huber fair poisson gamma gamma_deviance tweedie ndcg map "
    "auc average_precision r2 binary_logloss binary_error auc_mu multi_logloss multi_error "
    "xentropy xentlambda kldiv None",
    "boosting": "gbdt dart goss rf",
    "data_sample_strategy": "bagging goss",
    "tree_learner": "serial feature data voting",
    "device_type": "cpu gpu cuda",
    "monotone_constraints_method": "basic intermediate advanced",
}
FORCED = [
    *({"feature": i, "threshold": t} for i in (0, 2, 3, 50, -1) for t in (0.5, 1e9, -5)),
    *([{"feature": i, "bin_upper_bound": [0.1, 0.5]}] for i in (0, 2, 50)),
    {"feature": 0, "threshold": 0, "left": {"feature": 70, "threshold": 0}},
    {"feature": 0, "threshold": 0, "left": {"feature": 2, "threshold": 1}},
    *({}, [], 3),
]
BAGGED = {"bagging_freq": 1, "bagging_fraction": 0.5}
MONOTONE = {"monotone_constraints": [1, 0, 0]}
# Parameters that act only beside others, or for some responses.
SETTINGS: list[tuple[str, str, dict[str, Any]]] = [
    ("bagging_fraction bagging_seed bagging_by_query", "y", {"bagging_freq": 1}),
    ("pos_bagging_fraction neg_bagging_fraction", "two", {"bagging_freq": 1}),
    ("bagging_freq boosting data_sample_strategy linear_tree use_quantized_grad", "y", BAGGED),
    ("drop_rate max_drop skip_drop xgboost_dart_mode uniform_drop", "y", {"boosting": "dart"}),
    ("top_rate other_rate", "y", {"data_sample_strategy": "goss", "learning_rate": 1}),
    ("monotone_penalty monotone_constraints_method extra_trees objective", "y", MONOTONE),
    ("linear_lambda num_leaves objective use_quantized_grad max_bin", "y", {"linear_tree": True}),
    ("num_grad_quant_bins quant_train_renew_leaf objective", "y", {"use_quantized_grad": True}),
    ("forcedsplits_filename", "y", {"max_depth": 1}),
    ("forcedsplits_filename", "y", {"min_data_in_leaf": 200}),
    ("cegb_tradeoff", "y", {"cegb_penalty_split": 0.1}),
    ("alpha reg_sqrt", "y", {"objective": "huber"}),
    ("alpha", "y", {"objective": "quantile"}),
    ("fair_c", "y", {"objective": "fair"}),
    ("poisson_max_delta_step learning_rate", "count", {"objective": "poisson"}),
    ("tweedie_variance_power", "count", {"objective": "tweedie"}),
    ("sigmoid is_unbalance scale_pos_weight metric objective", "two", {}),
    ("multi_error_top_k", "three", {"metric": "multi_error"}),
    ("auc_mu_weights", "three", {"metric": "auc_mu"}),
    ("metric objective boosting linear_tree", "three", {}),
    (
        "label_gain eval_at lambdarank_truncation_level lambdarank_norm sigmoid metric "
        "lambdarank_position_bias_regularization bagging_by_query",
        "count",
        {"objective": "lambdarank", "groups": "query"} | BAGGED,
    ),
]


def cases(folder: Path, chosen: Iterable[str] = ()) -> Iterator[Case]:
    from lightgbm.basic import _ConfigAliases

    files = [folder / f"{number}.json" for number in range(len(FORCED))]
    for file, content in zip(files, FORCED, strict=True):
        file.write_text(json.dumps(content))
    for name in chosen or sorted(_ConfigAliases._get_all_param_aliases()):
        values = [*VALUES, *WORDS.get(name, "").split(), *files * name.startswith("forced")]
        others = [(y, beside) for names, y, beside in SETTINGS if name in names.split()]
        for response, beside in [("y", {}), *others]:
            yield from ((response, beside | {name: value}) for value in values)


def outcomes(all_cases: Iterable[Case]) -> Iterator[tuple[Case, str]]:
    """Each case with "fit", "error" or what went wrong."""
    context, child = multiprocessing.get_context("spawn"), None
    try:
        for case in all_cases:
            if child is None:
                ours, theirs = context.Pipe()
                child = context.Process(target=_serve, args=(theirs,))
                child.start()
                theirs.close()
            ours.send(case)
            try:
                if ours.poll(SECONDS_FOR_A_CASE):
                    yield case, ours.recv()
                    continue
                outcome = "hang"
            except EOFError:
                child.join()
                outcome = f"died with status {child.exitcode}"
            child.kill()
            child = None
            yield case, outcome
    finally:
        if child is not None:
            child.kill()


def _serve(connection: Connection) -> None:
    for stream in 1, 2:  # LightGBM prints from C++.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    warnings.simplefilter("ignore")
    table = _table()
    while True:
        response, parameters = connection.recv()
        try:
            connection.send(_tried(response, parameters, table))
        except ef.EnsembleFormulaError:
            connection.send("error")
        except Exception as error:
            connection.send(f"raised {error!r}")


def _tried(response: str, parameters: dict[str, Any], table: pd.DataFrame) -> str:
    spec = ef.LightGBM(f"{response} ~ x + z + g", 3, valids=table[:60], **parameters)
    # Many rounds are no mistake, and take as long as they take.
    fit = spec.replace(nrounds=min(spec.nrounds, 7)).fit(table)
    str(fit.summary())
    return "fit" if np.isfinite(fit.estimates(table)).all() else "not finite"


def _table(count: int = 300) -> pd.DataFrame:
    random = np.random.default_rng(1)
    x, z, level = random.normal(size=count), random.random(count), random.integers(5, size=count)
    y = np.exp((x + level + random.normal(size=count)) / 4)
    columns = {"x": x, "z": np.where(z < 0.1, np.nan, z), "g": np.array(list("abcde"))[level]}
    responses = {"y": y, "count": y.round(), "two": y > 1.6, "three": pd.qcut(y, 3).astype(str)}
    return pd.DataFrame(columns | responses | {"query": np.arange(count) % 20})


def main() -> int:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case, outcome in outcomes(cases(Path(folder), sys.argv[1:])):
            counts[outcome if outcome in ("fit", "error") else "fault"] += 1
            if outcome not in ("fit", "error"):
                print(case, outcome, flush=True)
    print(
        f"{counts.total():,} cases: {counts['fit']:,} fits, {counts['error']:,} of our errors, "
        f"{counts['fault']:,} faults"
    )
    return int(counts["fault"] > 0)


if __name__ == "__main__":
    sys.exit(main())
