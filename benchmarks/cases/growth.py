"""Costs that have no peer: ten times the rows, the first compilation, and a cluster's overhead."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

import ensemble_formula as ef

from ..harness import Case, Clock, Tables
from ..shapes import flights

SPECS = {
    "lm": ef.Lm("arr_delay ~ ."),
    "ranger, 50 trees": ef.Ranger("arr_delay ~ .", num_trees=50, seed=1),
    "lightgbm": ef.LightGBM("arr_delay ~ ."),
    "default ensemble": ef.Ensemble("arr_delay ~ .", seed=1),
}


def copies(scale: float, times: int) -> Tables:
    """The training rows several times over, with noise, so that trees grow as on new rows."""
    train, random = flights(scale)["train"], np.random.default_rng(1)
    rows = train.iloc[np.tile(np.arange(len(train)), times)].reset_index(drop=True)
    for name in ("arr_delay", "dep_delay", "air_time", "dep_time", "arr_time"):
        rows[name] += random.integers(-9, 10, len(rows))
    return {"train": rows}


def fit_and_predict(spec: ef.Spec, tables: Tables, clock: Clock) -> None:
    train = tables["train"]
    spec.fit(train.head(200))
    fit = clock("fit", lambda: spec.fit(train))
    clock("predict", lambda: fit.predict(train))


def first_forest(_: Tables, clock: Clock) -> None:
    code = """
import ensemble_formula as ef
rows = {"x": range(50), "y": range(50)}
ef.ranger("y ~ x", rows).predict(rows)
"""

    def run(cache: str) -> None:
        settings = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run([sys.executable, "-c", code], env=settings, check=True)

    def with_no_cache() -> None:
        with TemporaryDirectory() as empty:
            run(empty)

    clock("first process", with_no_cache)
    with TemporaryDirectory() as kept:
        run(kept)
        clock("later processes", partial(run, kept))


def _cluster_work(tables: Tables, clock: Clock) -> None:
    train = tables["train"]
    SPECS["default ensemble"].fit(train.head(200))
    clock("200 trees", lambda: ef.ranger("arr_delay ~ .", train, num_trees=200, seed=1))
    clock("ensemble of 20,000 rows", lambda: SPECS["default ensemble"].fit(train.head(20_000)))


def on_a_cluster(tables: Tables, clock: Clock) -> None:
    from distributed import Client, LocalCluster
    from joblib import cpu_count, parallel_config

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=cpu_count(), threads_per_worker=1, **loopback) as cluster,
        Client(cluster),
        parallel_config(backend="dask"),
    ):
        _cluster_work(tables, clock)


CASES = [
    *(
        Case(f"{name}, {size}", partial(copies, times=times), partial(fit_and_predict, spec), {})
        for name, spec in SPECS.items()
        for times, size in ((1, "the flights rows"), (10, "ten times as many"))
    ),
    Case("a small forest in a new process", lambda _: {}, first_forest, {}),
    # On the same cores a cluster can only lose, and the ratio is what it costs.
    Case(
        "flights on a local cluster",
        flights,
        on_a_cluster,
        {"threads": _cluster_work},
        {(stage, "threads"): None for stage in ("200 trees", "ensemble of 20,000 rows")},
    ),
]
