"""An honest score for a stacker that could read the response off its members' predictions.

A held-out group mean is the group's total less the held-out rows. A stacker that can tell the
groups apart learns the totals, and so seems to predict rows that it never saw. The cure is to
train it, for each block of rows, on predictions from members that never saw that block.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ..arrays import Floats, Positions
from ..models.fit import Fit
from ..models.training import Training
from .folds import Folds
from .held_out import HeldOut
from .members import Candidate, blaming, empty_estimates
from .running import run_fits
from .stacker import Stacker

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
    frame, own = training.frame, stacker.model.training
    assert own is not None
    blocks = (folds.numbers - 1) % _BLOCKS
    count = blocks.max() + 1
    # inner[b] holds predictions for the rows outside block b, by members that never saw it.
    inner = [empty_estimates(len(stacker.names), training) for _ in range(count)]

    def refit(task: tuple[str, int, int]) -> tuple[Positions, Floats]:
        name, one, other = task
        rows = members[name].rows()
        places = np.flatnonzero(np.isin(frame.rows, rows.frame.rows))
        candidate = Candidate(f"The member {name}", members[name].spec, rows, places)
        test = np.isin(blocks, [one, other])
        return candidate.predict_fold(~test, test, f"{one + 1} with {other + 1}")

    tasks = [(name, *pair) for pair in combinations(range(count), 2) for name in stacker.names]
    results = run_fits(refit, tasks, threads=threads, label="Scoring the stacker")
    for (name, one, other), (rows, values) in zip(tasks, results, strict=True):
        for unseen, predicted in ((one, other), (other, one)):
            inside = blocks[rows] == predicted
            inner[unseen][stacker.names.index(name), rows[inside]] = values[inside]
    places = held_out.rows[own.frame.rows]
    table = frame.table.iloc[frame.rows[places]]
    kept = [*stacker.model.design.response_columns, *stacker.data_columns]
    combined = np.full(held_out.estimates.shape[1:], np.nan)
    for block, estimates in enumerate(inner):
        rest, test = (np.flatnonzero((blocks[places] == block) == side) for side in (False, True))
        with blaming("The stacker", f"in fold {block + 1}"):
            inputs = stacker.inputs(estimates[:, places], table, kept)
            evaluated = stacker.model.design.evaluate(inputs, response=True)
            model = stacker.model.spec.fit_training(Training(evaluated, own.weights).take(rest))
            combined[own.frame.rows[test]] = model.estimate(own.frame.take(test))
    return combined
