"""Fits an ensemble's members, to all the rows and to each fold."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Positions
from ..core.fit import Fit
from ..core.folds import Folds
from ..core.outcomes import Outcomes
from ..core.training import Training
from ..evaluation.extrapolation import NEAR, Guard, Trial
from ..evaluation.held_out import complete_rows
from ..evaluation.members import Candidate, blaming
from ..runtime.running import run_fits
from .combining.combiners import Weighted
from .combining.weighting import nearest_to_origin


@dataclass(frozen=True, eq=False)
class FittedMembers:
    fits: dict[str, Fit]
    # Held-out estimates, shape (members, rows, *shape of an estimate).
    predictions: Floats
    guards: dict[str, Guard]
    # How the held-out estimates were made.
    scheme: str


def fit_members(
    candidates: dict[str, Candidate], training: Training, folds: Folds, threads: int | None
) -> FittedMembers:
    trials = {name: Trial.blank(training) for name in candidates}
    fits: dict[str, Fit] = {}
    cross_fitted = {
        name: each
        for name, each in candidates.items()
        if each.spec.cross_fits(each.training, folds.take(each.places))
    }

    def run(task: tuple[str, int]) -> Any:
        name, fold = task
        candidate = candidates[name]
        return _try_fold(candidate, folds, fold) if fold else candidate.fit()

    refitted = [name for name in candidates if name not in cross_fitted]
    tasks = [(name, fold) for fold in (*range(1, folds.count + 1), 0) for name in refitted]
    results = run_fits(run, tasks, threads=threads, label="Cross-validating")
    for (name, fold), result in zip(tasks, results, strict=True):
        if not fold:
            fits[name] = result
        elif result is not None:
            trials[name].record(*result)

    # Members that hold rows out for themselves take turns, and each has all the threads inside.
    own_ways: dict[str, list[str]] = {}
    for name, candidate in cross_fitted.items():
        rival = _blend([trials[each].held for each in fits], training)
        fits[name], estimates = candidate.cross_fit(folds, threads, rival)
        trials[name].free[candidate.places] = trials[name].held[candidate.places] = estimates
        own_ways.setdefault(candidate.spec.cross_fitted_as, []).append(name)

    outcomes = Outcomes(training.kind, training.response, training.weights_or_ones)
    guards, predictions = {}, []
    for name, trial in trials.items():
        reach = trial.best_reach(outcomes) or candidates[name].reach or math.inf
        predictions.append(trial.held if reach == NEAR else trial.free)
        if reach < math.inf or candidates[name].imputes:
            guards[name] = replace(_guard(candidates[name], fits[name]), reach=reach)
    ordered = {name: fits[name] for name in candidates}
    ways = [f"{way} for {', '.join(names)}" for way, names in own_ways.items() if way]
    return FittedMembers(
        ordered, np.array(predictions), guards, "; ".join([folds.description, *ways])
    )


def _blend(estimates: list[Floats], training: Training) -> Floats | None:
    """The weighted mean of these members that has the least squared error."""
    if not estimates or not len(held_out := complete_rows(np.array(estimates), training, None)):
        return None
    errors = held_out.errors()
    rule = Weighted(nearest_to_origin(errors @ errors.T))
    return rule.mean(np.array(estimates)[rule.used])


def _try_fold(candidate: Candidate, folds: Folds, fold: int) -> tuple[Positions, Trial] | None:
    rest, test = folds.parts(fold)
    if not test[candidate.places].any():
        return None
    with blaming(candidate.label, f"in fold {fold}"):
        fit, rows, frame = candidate.fit_fold(rest, test)
        return rows, Trial.of(fit, _guard(candidate, fit) if candidate.reach else None, frame)


def _guard(candidate: Candidate, fit: Fit) -> Guard:
    return Guard.of(fit.rows(), takes_infinite=not candidate.imputes)
