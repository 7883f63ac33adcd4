"""The default ensemble beside R's SuperLearner on public tables, with the same outer folds.

Run `python -m benchmarks.accuracy`. It needs Rscript with SuperLearner, ranger, lightgbm, jsonlite
and the packages that hold the tables: MASS, carData, ggplot2, ISLR, mlbench and modeldata.
"""

import argparse
import json
import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ensemble_formula as ef
from ensemble_formula.evaluation.metrics import Outcomes
from ensemble_formula.runtime.parallel import thread_count

from .accuracy_tables import HALVES, R_SIDE, Source, load

LEVEL = 0.9


def superlearner(source: Source, cache: Path, threads: int) -> dict[str, Any]:
    """Its held-out predictions and times. Delete the cached file to run it again."""
    result = cache / f"{source.name}.superlearner-{threads}.json"
    if not result.exists():
        settings = os.environ | {"R_RANGER_NUM_THREADS": str(threads)}
        command = ["Rscript", R_SIDE, "fit", cache / f"{source.name}.csv", result]
        subprocess.run(command, check=True, env=settings)
    return json.loads(result.read_text())


def ours(table: pd.DataFrame, folds: np.ndarray, threads: int) -> dict[str, Any]:
    classes = table["outcome"].dtype == "category"
    parts, limits, wall, cpu = [], [], 0.0, 0.0
    for fold in range(1, folds.max() + 1):
        test = table[folds == fold]
        wall, cpu = wall - time.perf_counter(), cpu - time.process_time()
        # Passing the whole table, as SuperLearner's side does, declares every level.
        spec = ef.Ensemble("outcome ~ .", seed=fold, num_threads=threads)
        training = spec.prepare(table)
        fit = spec.fit_training(training.take(np.flatnonzero(folds != fold)))
        fit = _with_gaps_of(fit, training)
        parts.append(fit.predict(test, type="prob" if classes else None))
        wall, cpu = wall + time.perf_counter(), cpu + time.process_time()
        if not classes:
            limits.append(fit.predict(test, interval="prediction", level=LEVEL))
    result = {"predictions": pd.concat(parts).sort_index().to_numpy(), "wall": wall, "cpu": cpu}
    if limits:
        bounds = pd.concat(limits).sort_index()
        result["covered"] = (
            table["outcome"][bounds.index].between(bounds["lwr"], bounds["upr"]).sum()
        )
    return result


def _with_gaps_of(fit: Any, whole: Any) -> Any:
    """Score every row, even one whose kind of gap the training folds happened to lack."""
    gaps = whole.sample().learned_missing
    members = {
        name: replace(member, sample=replace(member.sample, learned_missing=gaps))
        for name, member in fit.members.items()
    }
    return replace(fit, own_members=members)


def score(source: Source, cache: Path, threads: int) -> dict[str, Any]:
    table, folds = load(source, cache)
    theirs, own = superlearner(source, cache, threads), ours(table, folds, threads)
    outcome, peer = table["outcome"][folds > 0], np.array(theirs["predictions"], float)[folds > 0]
    if outcome.dtype == "category":
        response = outcome.cat.codes.to_numpy()
        peer = np.hstack([1 - peer, peer]) if peer.shape[1] == 1 else peer
        peer /= peer.sum(axis=1, keepdims=True)
    else:
        response, peer = outcome.to_numpy(float), peer[:, 0]
    outcomes = Outcomes(response, np.ones(len(response)))
    error, peer_error = outcomes.score(own["predictions"])[0], outcomes.score(peer)[0]
    return {
        "table": source.name,
        "rows": len(table),
        "metric": outcomes.metric,
        "ours": error,
        "SuperLearner": peer_error,
        "ratio": error / peer_error,
        "coverage": own.get("covered", np.nan) / len(response),
        "scored": len(response),
        "CPU s": own["cpu"],
        "CPU ratio": own["cpu"] / theirs["cpu"],
        "wall ratio": own["wall"] / theirs["wall"],
    }


def report(half: str, results: pd.DataFrame) -> None:
    shown = results.drop(columns="scored")
    print(f"\n## The {half} half\n\n| {' | '.join(shown)} |\n{'|---' * shown.shape[1]}|")
    for row in shown.itertuples(index=False):
        cells = [
            np.format_float_positional(
                each, 4 if each > 1 else 3, fractional=False, trim="-"
            ).replace("nan", "")
            if isinstance(each, float)
            else str(each)
            for each in row
        ]
        print(f"| {' | '.join(cells)} |")
    print()
    for metric, part in results.groupby("metric", sort=False):
        mean = np.exp(np.log(part["ratio"]).mean())
        print(f"- {metric}: geometric mean ratio {mean:.3f}, worst {part['ratio'].max():.3f}")
    if len(numbers := results.dropna(subset="coverage")):
        coverage = np.average(numbers["coverage"], weights=numbers["scored"])
        print(f"- {LEVEL:.0%} intervals cover {coverage:.1%} of {numbers['scored'].sum():,} rows")


def flights() -> None:
    train, valid, test = ef.split(ef.datasets.flights(), [0.6, 0.2, 0.2], seed=123)
    fit = ef.ensemble("arr_delay ~ .", pd.concat([train, valid]), seed=123)
    bounds = fit.predict(test, interval="prediction", level=LEVEL)
    coverage = test["arr_delay"].between(bounds["lwr"], bounds["upr"]).mean()
    print(fit.summary(), ef.compare(fit.members | {"ensemble": fit}, test).to_string(), sep="\n")
    print(f"\n{LEVEL:.0%} intervals cover {coverage:.1%} of the {len(test):,} test rows")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help="development, held-back or flights; all by default"
    )
    parser.add_argument("--only", nargs="+", help="run these tables only")
    parser.add_argument("--threads", type=int, default=thread_count(), help="for both sides")
    parser.add_argument(
        "--cache", type=Path, default=Path.home() / ".cache/ensemble_formula/accuracy"
    )
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    # Neither side is timed while it loads its libraries.
    ef.ensemble("y ~ x", {"y": np.arange(30.0) % 7, "x": np.arange(30.0)})
    for part in arguments.parts or [*HALVES, "flights"]:
        if part == "flights":
            flights()
            continue
        sources = [each for each in HALVES[part] if each.name in (arguments.only or [each.name])]
        report(
            part,
            pd.DataFrame([score(each, arguments.cache, arguments.threads) for each in sources]),
        )


if __name__ == "__main__":
    main()
