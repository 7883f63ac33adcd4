"""Inputs that give an honest score to a stacker that could read the response off them.

Take a member that predicts each group's mean. Its held-out prediction for a row is the group's
total less the held-out rows, over their count. A stacker that can tell the groups apart learns the
totals from the other folds, and so works out the held-out responses: it seems to predict rows that
it never saw.

The cure is nested cross-validation. To score one block of rows, the stacker learns from predictions
by members that never saw that block. Each of those predictions must also be held out for its own
row, so every member is refitted without each pair of blocks.

Every position here is among the ensemble's training rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ...arrays import Floats, Positions
from ...core.fit import Fit
from ...core.folds import Folds
from ...core.training import Training
from ...evaluation.members import Candidate, Estimated
from ...runtime.running import run_fits

# Five blocks make ten pairs, which cost what the usual ten folds did.
_BLOCKS = 5


def predicts_by_cell(member: Fit) -> bool:
    """Whether all its predictors are factors, so that its prediction names a row's group."""
    return all(variable.levels is not None for variable in member.design.variables)


def blocks_of(folds: Folds) -> Positions:
    """Each row's block, from 0. A block is made of whole folds."""
    return (folds.numbers - 1) % _BLOCKS


def estimates_without_each_block(
    members: Mapping[str, Fit], training: Training, blocks: Positions, threads: int | None
) -> Floats:
    """Shape (blocks, members, rows, *shape of an estimate).

    Entry [b, m, i] is member m's estimate for row i, fitted without block b and without i's own
    block. It is missing for the rows of b itself.
    """
    count = blocks.max() + 1
    candidates = [Candidate.of_fit(name, member, training) for name, member in members.items()]

    def refit(task: tuple[int, int, int]) -> Estimated:
        member, one, other = task
        test = np.isin(blocks, [one, other])
        return candidates[member].predict_fold(~test, test, f"{one + 1} with {other + 1}")

    tasks = [(i, *pair) for pair in combinations(range(count), 2) for i in range(len(members))]
    results = run_fits(refit, tasks, threads=threads, label="Scoring the stacker")
    estimates = training.kind.blank(count, len(members), len(training))
    for (member, one, other), (rows, values) in zip(tasks, results, strict=True):
        # One fit serves both blocks: the rows of each are inputs for scoring the other.
        scored_block = np.where(blocks[rows] == one, other, one)
        estimates[scored_block, member, rows] = values
    return estimates
