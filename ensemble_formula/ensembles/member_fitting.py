"""Fits an ensemble's members, to all the rows and to each fold."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Positions
from ..core.fit import Fit
from ..core.training import Training
from ..evaluation.extrapolation import NEAR, Guard, Trial
from ..evaluation.folds import Folds
from ..evaluation.members import Candidate, blaming, empty_estimates
from ..evaluation.metrics import Outcomes
from ..models.forest.ranger import Ranger
from ..runtime.running import run_fits

# With fewer trees, too many rows are never out of bag or rest on a handful of trees.
_FEWEST_TREES_OUT_OF_BAG = 15


@dataclass(frozen=True, eq=False)
class FittedMembers:
    fits: dict[str, Fit]
    # Held-out estimates, shape (members, rows[, classes]).
    predictions: Floats
    guards: dict[str, Guard]
    out_of_bag: list[str]


def fit_members(
    candidates: dict[str, Candidate],
    training: Training,
    folds: Folds,
    reaches: dict[str, float],
    threads: int | None,
) -> FittedMembers:
    """`reaches` names the members that could run away, with a reach for want of evidence."""
    trials = {name: _blank_trial(training) for name in candidates}
    fits: dict[str, Fit] = {}
    from_bags = [name for name, each in candidates.items() if _can_use_bags(each, folds)]
    for name in from_bags:
        # A forest keeps every thread busy by itself.
        candidate = candidates[name]
        if threads is not None:
            candidate = replace(candidate, spec=candidate.spec.replace(num_threads=threads))
        fits[name] = candidate.fit()
        trials[name].free[candidate.places] = vars(fits[name])["out_of_bag"]

    def run(task: tuple[str, int]) -> Any:
        name, fold = task
        candidate = candidates[name]
        return _try_fold(candidate, folds, fold, name in reaches) if fold else candidate.fit()

    refitted = [name for name in candidates if name not in from_bags]
    tasks = [(name, fold) for fold in (*range(1, folds.count + 1), 0) for name in refitted]
    results = run_fits(run, tasks, threads=threads, label="Cross-validating")
    for (name, fold), result in zip(tasks, results, strict=True):
        if not fold:
            fits[name] = result
        elif result is not None:
            trials[name].record(*result)

    outcomes, guards, predictions = Outcomes(training.response, training.weights_or_ones), {}, []
    for name, trial in trials.items():
        reach = trial.best_reach(outcomes) or reaches.get(name, math.inf)
        predictions.append(trial.held if reach == NEAR else trial.free)
        if reach < math.inf or candidates[name].imputes:
            guards[name] = replace(_guard(candidates[name], fits[name]), reach=reach)
    ordered = {name: fits[name] for name in candidates}
    return FittedMembers(ordered, np.array(predictions), guards, from_bags)


def _blank_trial(training: Training) -> Trial:
    free, held = empty_estimates(2, training)
    return Trial(free, held, np.zeros(len(training), dtype=bool))


def _try_fold(
    candidate: Candidate, folds: Folds, fold: int, guarded: bool
) -> tuple[Positions, Trial] | None:
    rest, test = folds.parts(fold)
    if not test[candidate.places].any():
        return None
    with blaming(candidate.label, f"in fold {fold}"):
        fit, rows, frame = candidate.fit_fold(rest, test)
        return rows, Trial.of(fit, _guard(candidate, fit) if guarded else None, frame)


def _guard(candidate: Candidate, fit: Fit) -> Guard:
    return Guard.of(fit.rows(), takes_infinite=not candidate.imputes)


def _can_use_bags(candidate: Candidate, folds: Folds) -> bool:
    """Whether a forest's out-of-bag predictions are as honest as refitting it on the folds."""
    spec, training = candidate.spec, candidate.training
    if not (isinstance(spec, Ranger) and folds.independent and spec.oob_error):
        return False
    features = training.frame.design.features
    # Levels are ordered by the response of all the rows, out of bag or not.
    if spec.respect_unordered_factors == "order" and any(
        each.levels is not None and not each.ordered for each in features
    ):
        return False
    share = spec.sample_fraction or (1 if spec.with_replacement else 0.632)
    if not isinstance(share, float | int):
        return False
    # The heaviest row is drawn most often, and must still be left out by enough trees.
    if training.weights is not None:
        heaviness = training.weights.max() / training.weights.mean()
        if heaviness > 1 and not spec.with_replacement:
            return False
        share *= heaviness
    left_out = np.exp(-share) if spec.with_replacement else 1 - share
    return bool(spec.num_trees * left_out >= _FEWEST_TREES_OUT_OF_BAG)
