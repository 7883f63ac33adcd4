"""An honest score for a stacker that could read the response off its members' predictions.

A held-out group mean is the group's total less the held-out rows. A stacker that can tell the
groups apart learns the totals, and so seems to predict rows that it never saw. The cure is to
train it, for each block of rows, on predictions from members that never saw that block.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ...arrays import Floats, Positions
from ...core.fit import Fit
from ...core.training import Training
from ...evaluation.folds import Folds
from ...evaluation.held_out import HeldOut
from ...evaluation.members import Candidate, Estimated, blaming, empty_estimates
from ...runtime.running import run_fits
from .stacker import Stacker

# Folds are merged into this many blocks, since each member is refitted for every pair of them.
_BLOCKS = 5


def could_leak(stacker: Stacker, members: Mapping[str, Fit]) -> bool:
    """Whether the stacker sees the data's columns, or a member that predicts by cell."""
    return bool(stacker.data_columns) or any(
        all(variable.levels is not None for variable in members[name].design.variables)
        for name in stacker.names
    )


def nested_estimates(
    stacker: Stacker,
    members: Mapping[str, Fit],
    training: Training,
    held_out: HeldOut,
    folds: Folds,
    threads: int | None,
) -> Floats:
    """The stacker's estimates for the held-out rows, none of which depends on its own response."""
    blocks = (folds.numbers - 1) % _BLOCKS
    used = {name: members[name] for name in stacker.names}
    unaware = _unaware_estimates(used, training, blocks, threads)

    # From here on, rows are the stacker's own: the held-out rows that its formula could use.
    own = stacker.model.training
    assert own is not None
    in_training = held_out.rows[own.frame.rows]
    table = training.frame.table.iloc[training.frame.rows[in_training]]
    kept = [*stacker.model.design.response_columns, *stacker.data_columns]
    estimates = np.full((len(own), *held_out.estimates.shape[2:]), np.nan)
    for block, inputs in enumerate(unaware[:, :, in_training]):
        test = blocks[in_training] == block
        with blaming("The stacker", f"in fold {block + 1}"):
            frame = stacker.model.design.evaluate(
                stacker.inputs(inputs, table, kept), response=True
            )
            rest = Training(frame, own.weights).take(np.flatnonzero(~test))
            estimates[test] = stacker.model.spec.fit_training(rest).estimate(own.frame.take(test))

    combined = np.full(held_out.estimates.shape[1:], np.nan)
    combined[own.frame.rows] = estimates
    return combined


def _unaware_estimates(
    members: Mapping[str, Fit], training: Training, blocks: Positions, threads: int | None
) -> Floats:
    """Shape (blocks, members, training rows[, classes]).

    Entry b holds estimates for the rows outside block b, from fits that saw neither b nor the
    row's own block. One fit without a pair of blocks serves both of them.
    """
    count = blocks.max() + 1
    candidates = [Candidate.of_fit(name, member, training) for name, member in members.items()]

    def refit(task: tuple[int, int, int]) -> Estimated:
        member, one, other = task
        test = np.isin(blocks, [one, other])
        return candidates[member].predict_fold(~test, test, f"{one + 1} with {other + 1}")

    tasks = [(i, *pair) for pair in combinations(range(count), 2) for i in range(len(members))]
    results = run_fits(refit, tasks, threads=threads, label="Scoring the stacker")
    estimates = np.array([empty_estimates(len(members), training)] * count)
    for (member, one, other), (rows, values) in zip(tasks, results, strict=True):
        other_block = np.where(blocks[rows] == one, other, one)
        estimates[other_block, member, rows] = values
    return estimates
