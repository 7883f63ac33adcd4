"""The default ensemble beside its peers on public tables, with the same outer folds.

Run `python -m benchmarks.accuracy`. The project's own tables need Rscript with SuperLearner,
ranger, lightgbm, jsonlite, MASS, carData, ggplot2, ISLR, mlbench and modeldata.

A folder holds further tables, as Parquet files with the response `y`. Each is fitted on its first
half and scored on its second. A peer's results are kept: delete them to run it again.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ensemble_formula as ef
from ensemble_formula.core.metrics import log_losses
from ensemble_formula.runtime.parallel import thread_count

from .accuracy_fits import LEVEL, outer_folds, warm_up
from .accuracy_tables import HALVES, R_SIDE, load

HERE = Path(__file__).parent


def tables(part: str, cache: Path, only: list[str] | None) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each with the response `y` and each row's outer `fold`."""
    for source in HALVES.get(part, ()):
        if source.name in (only or [source.name]):
            table, folds = load(source, cache)
            yield source.name, table.rename(columns={"y": "y.1", "outcome": "y"}).assign(fold=folds)
    for path in () if part in HALVES else sorted(Path(part).glob("*.parquet")):
        if path.stem in (only or [path.stem]):
            table = pd.read_parquet(path).reset_index(drop=True)
            if not pd.api.types.is_numeric_dtype(table["y"]):
                table["y"] = table["y"].astype("category")
            yield path.stem, table.assign(fold=1 * (table.index >= len(table) // 2))


def peers(
    name: str, table: pd.DataFrame, part: str, arguments: argparse.Namespace
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each peer's predictions for the scored rows, and its times."""
    # The project's `wine` is not every folder's.
    stem = arguments.cache / (name if part in HALVES else f"{Path(part).name}-{name}")

    def result(peer: str, command: list[Any], **settings: str) -> dict[str, Any]:
        if not (path := Path(f"{stem}.{peer}.json")).exists():
            table.to_parquet(f"{stem}.parquet")
            subprocess.run([*command, path], check=True, env=os.environ | settings)
        return json.loads(path.read_text())

    if part in HALVES:
        threads, command = str(thread_count()), ["Rscript", R_SIDE, "fit", f"{stem}.csv"]
        found = result(f"superlearner-{threads}", command, R_RANGER_NUM_THREADS=threads)
        scored = np.array(found["predictions"], float)[table["fold"] > 0]
        yield "SuperLearner", found | {"predictions": scored}
    if arguments.release:
        command = [sys.executable, HERE / "accuracy_fits.py", f"{stem}.parquet"]
        yield "release", result("release", command, PYTHONPATH=str(arguments.release))
    if arguments.autogluon and part not in HALVES:
        command = [arguments.autogluon, HERE / "autogluon_peer.py", f"{stem}.parquet"]
        yield "AutoGluon", result("autogluon", command)


def error(actual: pd.Series, predictions: Any) -> float:
    """The RMSE or the log loss."""
    estimates = np.array(predictions, float).reshape(len(actual), -1)
    if actual.dtype != "category":
        return float(np.sqrt(np.mean((estimates[:, 0] - actual) ** 2)))
    if estimates.shape[1] == 1:
        estimates = np.hstack([1 - estimates, estimates])
    shares = estimates / estimates.sum(axis=1, keepdims=True)
    return float(log_losses(actual.cat.codes.to_numpy(), shares).mean())


def score(name: str, table: pd.DataFrame, part: str, arguments: argparse.Namespace) -> Any:
    own, actual = outer_folds(table, effort=arguments.effort), table["y"][table["fold"] > 0]
    classes, fits = actual.dtype == "category", table["fold"].max()
    row = {
        "table": name,
        "rows fitted": int((table["fold"] != 1).sum()),
        "metric": "log loss" if classes else "RMSE",
        "ours": error(actual, own["predictions"]),
        "seconds": own["wall"] / fits,
        "coverage": np.nan if classes else own["covered"] / len(actual),
        "scored": len(actual),
    }
    for peer, theirs in peers(name, table, part, arguments):
        row[f"over {peer}"] = row["ours"] / error(actual, theirs["predictions"])
        row[f"time over {peer}"] = own["wall"] / theirs["wall"]
        row[f"CPU over {peer}"] = own["cpu"] / theirs["cpu"]
    return row


def report(title: str, results: pd.DataFrame) -> None:
    shown = results.drop(columns="scored")
    print(f"\n## {title}\n\n| {' | '.join(shown)} |\n{'|---' * shown.shape[1]}|")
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
        for name, ratios in part.filter(like="over ").items():
            print(
                f"- {metric}, {name}: geometric mean {np.exp(np.log(ratios).mean()):.3f}, "
                f"median {ratios.median():.3f}, worst {ratios.max():.3f}"
            )
    if len(numbers := results.dropna(subset="coverage")):
        coverage = np.average(numbers["coverage"], weights=numbers["scored"])
        print(f"- {LEVEL:.0%} intervals cover {coverage:.1%} of {numbers['scored'].sum():,} rows")


def flights(effort: Any) -> None:
    train, valid, test = ef.split(ef.datasets.flights(), [0.6, 0.2, 0.2], seed=123)
    rows = pd.concat([train, valid])
    for part in rows.sample(frac=0.1, random_state=1), rows:
        start = time.perf_counter()
        fit = ef.ensemble("arr_delay ~ .", part, seed=123, effort=effort)
        print(f"{len(part):,} rows: {time.perf_counter() - start:.1f} s")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
    bounds = fit.predict(test, interval="prediction", level=LEVEL)
    coverage = test["arr_delay"].between(bounds["lwr"], bounds["upr"]).mean()
    print(fit.summary(), f"Test RMSE: {error(test['arr_delay'], bounds['fit']):.3f}", sep="\n")
    print(f"{LEVEL:.0%} intervals cover {coverage:.1%} of the {len(test):,} test rows")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", help="development, held-back, flights (the default three), or a folder")
    add("--only", nargs="+", help="run these tables only")
    add("--effort", default="normal", help="quick, normal or thorough")
    add("--release", type=Path, help="a checkout of an earlier release, to compare with")
    add("--autogluon", help="a Python that has AutoGluon, to compare with on a folder's tables")
    add("--cache", type=Path, default=Path.home() / ".cache/ensemble_formula/accuracy")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    warm_up()
    for part in arguments.parts or ["flights", *HALVES]:
        if part == "flights":
            flights(arguments.effort)
            continue
        if part not in HALVES and not any(Path(part).glob("*.parquet")):
            parser.error(f"{part} is not a folder of Parquet files.")
        chosen = tables(part, arguments.cache, arguments.only)
        if rows := [score(name, table, part, arguments) for name, table in chosen]:
            report(Path(part).name, pd.DataFrame(rows))


if __name__ == "__main__":
    main()
