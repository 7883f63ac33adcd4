"""Coverage and sharpness of 90% prediction intervals in simulations, beside two peers.

    python -m benchmarks.intervals [--rows 2000] [--runs 3] [--members additive lightgbm]

The peers are MAPIE's conformalised quantile regression (pip install mapie) and a quantile forest.
"""

from __future__ import annotations

import argparse
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import ensemble_formula as ef

LEVEL = 0.9
TEST_ROWS = 5000
HISTORY, AHEAD = 730, 90
Draw = np.random.Generator
Limits = tuple[Any, Any]

# The response, given its signal and the variable z. In "skewed" the noise grows with the signal.
NOISES: dict[str, Callable[[Draw, Any, Any], Any]] = {
    "normal": lambda draw, signal, z: signal + draw.normal(size=len(z)),
    "skewed": lambda draw, signal, z: draw.gamma(2, np.exp(signal / 4 + z) / 2),
    "heavy-tailed": lambda draw, signal, z: signal + draw.standard_t(3, len(z)),
    "unequal": lambda draw, signal, z: signal + (0.2 + 2 * z) * draw.normal(size=len(z)),
}
# Daily demand, given the day's number and its weekly pattern.
SERIES: dict[str, Callable[[Draw, Any, Any], Any]] = {
    "growing": lambda draw, t, week: 100 * np.exp(t / 600) * week * draw.gamma(100, 0.01, len(t)),
    "linear": lambda draw, t, week: (100 + t / 4) * week + draw.normal(0, 10, len(t)),
    "level": lambda draw, t, week: 100 * week + draw.normal(0, 10, len(t)),
    "wandering": lambda draw, t, week: (
        200 * week + draw.normal(0, 2, len(t)).cumsum() + draw.normal(0, 5, len(t))
    ),
}


def simulated(noise: str, rows: int, draw: Draw) -> pd.DataFrame:
    """Seven predictors, of which three are idle. z drives the noise where anything does."""
    table = pd.DataFrame(draw.uniform(size=(rows, 7)), columns=[*"abczuvw"])
    signal = 2 * np.sin(np.pi * table.a * table.b) + 8 * (table.c - 0.5) ** 2 + 2 * table.a
    return table.assign(y=NOISES[noise](draw, signal, table.z))


def demand(series: str, draw: Draw) -> pd.DataFrame:
    days = np.arange(HISTORY + AHEAD)
    table = pd.DataFrame({"date": pd.date_range("2022-01-03", periods=len(days))})
    week = np.where(days % 7 < 5, 1.05, 0.875)
    return table.assign(weekend=days % 7 >= 5, y=SERIES[series](draw, days, week))


def measures(y: pd.Series, limits: Limits, driver: pd.Series, parts: int = 5) -> dict[Any, float]:
    """Shares covered and missed, the interval score, and the coverage in each part of `driver`."""
    low, high = (np.asarray(each) for each in limits)
    covered = y.between(low, high)
    misses = (low - y).clip(lower=0) + (y - high).clip(lower=0)
    return {
        "covered": covered.mean(),
        "below": (y < low).mean(),
        "above": (y > high).mean(),
        "score": (high - low + 2 / (1 - LEVEL) * misses).mean(),
        **covered.groupby(pd.qcut(driver, parts, labels=False) + 1).mean().to_dict(),
    }


def limits_of(fit: ef.Fit, test: pd.DataFrame) -> Limits:
    bounds = fit.predict(test, interval="prediction", level=LEVEL)
    return bounds["lwr"], bounds["upr"]


def mapie_limits(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Limits:
    """Small, slow trees, which suit noisy quantiles; a quarter of the rows calibrate."""
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor

    trees = LGBMRegressor(
        objective="quantile",
        alpha=0.5,
        n_estimators=200,
        learning_rate=0.05,
        num_leaves=6,
        min_child_samples=40,
        random_state=seed,
        n_jobs=1,
        verbose=-1,
    )
    x, y, cut = train.drop(columns="y"), train.y, len(train) * 3 // 4
    model = ConformalizedQuantileRegressor(trees, confidence_level=LEVEL)
    model.fit(x[:cut], y[:cut]).conformalize(x[cut:], y[cut:])
    bounds = model.predict_interval(test.drop(columns="y"))[1]
    return bounds[:, 0, 0], bounds[:, 1, 0]


def noise_runs(noise: str, rows: int, runs: int, peers: bool, **options: Any) -> pd.DataFrame:
    """By method, the mean measures over the runs."""

    def results() -> Iterator[dict[Any, Any]]:
        for seed in range(1, runs + 1):
            draw = np.random.default_rng(seed)
            train, test = simulated(noise, rows, draw), simulated(noise, TEST_ROWS, draw)
            found = {"ensemble": limits_of(ef.ensemble("y ~ .", train, seed=seed, **options), test)}
            if peers:
                forest = ef.ranger("y ~ .", train, quantreg=True, seed=seed)
                found |= {"MAPIE": mapie_limits(train, test, seed)}
                found |= {"ranger": limits_of(forest, test)}
            for method, limits in found.items():
                yield {"method": method} | measures(test.y, limits, test.z)

    return pd.DataFrame(results()).groupby("method", sort=False).mean()


def forecast_runs(series: str, runs: int, **options: Any) -> pd.Series:
    """The mean measures over the next 90 days, with the coverage in each 30 of them."""

    def results() -> Iterator[dict[Any, float]]:
        for seed in range(1, runs + 1):
            table = demand(series, np.random.default_rng(seed))
            past, future = table[:HISTORY], table[HISTORY:]
            fit = ef.ensemble("y ~ .", past, time="date", seed=seed, **options)
            yield measures(future.y, limits_of(fit, future), future.date, parts=3)

    return pd.DataFrame(results()).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=2000, help="training rows of each simulation")
    add("--runs", type=int, default=3, help="tables drawn for each noise")
    add("--forecasts", type=int, default=12, help="series drawn for each kind of demand")
    add("--members", nargs="+", help="default members by name (default: all)")
    add("--folds", type=int, default=10)
    add("--no-peers", action="store_true")
    given = parser.parse_args()
    options = {"members": given.members, "folds": given.folds}
    logging.disable(logging.INFO)  # MAPIE logs each crossing of its quantiles.
    warnings.simplefilter("ignore", UserWarning)
    if given.runs:
        peers = not given.no_peers
        found = {n: noise_runs(n, given.rows, given.runs, peers, **options) for n in NOISES}
        print("Columns 1 to 5: the coverage in each fifth of z")
        print(pd.concat(found).round(3).to_string(), flush=True)
    if given.forecasts:
        ahead = {name: forecast_runs(name, given.forecasts, **options) for name in SERIES}
        print(f"\nThe next {AHEAD} days. Columns 1 to 3: the coverage in each 30 days")
        print(pd.DataFrame(ahead).T.round(3).to_string())


if __name__ == "__main__":
    main()
