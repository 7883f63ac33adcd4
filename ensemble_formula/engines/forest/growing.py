"""Growing a whole forest on threads, and summing up its batches in order."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...parallel import run_tasks, thread_count
from .forest import Assembly, Forest, Integers, Reals, spans
from .predictors import Predictors
from .settings import Settings

_CELLS_PER_BATCH = 2**21
_CELLS_WORTH_A_THREAD = 2**15


@dataclass(frozen=True, eq=False)
class Grown:
    """A forest, and what `Settings` asked to be measured on the way. The rest is None."""

    forest: Forest
    out_of_bag: Reals | None  # shaped like `Forest.predict`; NaN for a row that every tree drew
    importance: Reals | None  # (variables,) the mean over the trees
    importance_spread: Reals | None  # (variables,) the standard deviation over the trees
    inbag: Integers | None  # (trees, rows) the times that each tree drew each row


def grow(
    predictors: Predictors,
    y: Reals,
    settings: Settings,
    *,
    weights: Reals | None = None,
    case_weights: Reals | None = None,
    threads: int | None = None,
    label: str | None = None,
) -> Grown:
    """Grow trees that predict `y`: numbers, or class numbers from 0.

    `weights` enter the scores and the leaves, and rows of weight 0 take no part. `case_weights` are
    chances of being drawn. A `label` names the progress bar. No result depends on `threads`.
    """
    from .batches import grow_batch
    from .job import make_job
    from .native_walking import add_out_of_bag

    job = make_job(predictors, y, settings, weights, case_weights)
    (n_rows, n_variables), n_trees = predictors.x.shape, settings.num_trees
    cells = max(job.entries, n_rows) * job.n_candidates + n_variables
    workers = thread_count(threads) if cells * n_trees > _CELLS_WORTH_A_THREAD else 1
    tasks = list(spans(n_trees, max(_CELLS_PER_BATCH // cells, 1), workers))

    assembly = Assembly(n_trees)
    judged_rows = n_rows if settings.out_of_bag else 0
    totals = np.zeros((judged_rows, max(settings.n_classes, 1)))
    times = np.zeros(judged_rows, np.int32)
    sums, squares = np.zeros((2, n_variables))
    inbag = np.empty((n_trees, n_rows), np.int32) if settings.keep_inbag else None
    batches = run_tasks(partial(grow_batch, job), tasks, threads=workers, label=label)
    for batch, trees in zip(batches, tasks, strict=True):
        assembly.add(batch.forest)
        if settings.out_of_bag and (left := batch.out_of_bag):
            add_out_of_bag(batch.forest.native, left.rows, left.leaves, left.sizes, totals, times)
        if batch.importance is not None:
            sums = _added_in_order(sums, batch.importance)
            squares = _added_in_order(squares, batch.importance**2)
        if inbag is not None:
            inbag[trees.start : trees.stop] = batch.counts

    totals /= np.where(times > 0, times, np.nan)[:, None]
    means = sums / n_trees
    spread = np.sqrt(np.maximum(squares / n_trees - means**2, 0))
    return Grown(
        forest=assembly.finish(),
        out_of_bag=(totals if settings.n_classes else totals[:, 0]) if judged_rows else None,
        importance=None if settings.importance == "none" else means,
        importance_spread=None if settings.importance == "none" else spread,
        inbag=inbag,
    )


def _added_in_order(total: Reals, terms: Reals) -> Reals:
    """Unlike `sum`, this rounds the same way however the terms are cut into batches."""
    return np.vstack([total, terms]).cumsum(axis=0)[-1]
