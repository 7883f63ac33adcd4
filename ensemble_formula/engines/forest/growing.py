"""Growing a whole forest on threads, and summing up its batches in order."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats
from ...runtime.memory import check_memory
from ...runtime.parallel import run_tasks, thread_count, uses_cluster
from .assembly import Assembly
from .forest import Forest, Integers, spans
from .left_out import averaged
from .predictors import Predictors
from .settings import Settings

if TYPE_CHECKING:
    from .job import Job

_CELLS_PER_BATCH = 2**21
_CELLS_WORTH_A_THREAD = 2**16
_FEWEST_CLUSTER_BATCHES = 32


@dataclass(frozen=True, eq=False)
class Grown:
    """A forest, and what `Settings` asked to be measured on the way. The rest is None."""

    forest: Forest
    out_of_bag: Floats | None  # shaped like `Forest.predict`; NaN for a row that every tree drew
    importance: Floats | None  # (variables,) the mean over the trees
    importance_spread: Floats | None  # (variables,) its standard deviation, for permutations
    inbag: Integers | None  # (trees, rows) the times that each tree drew each row


def grow(
    predictors: Predictors,
    y: Floats,
    settings: Settings,
    *,
    weights: Floats | None = None,
    case_weights: Floats | None = None,
    threads: int | None = None,
    label: str | None = None,
) -> Grown:
    """Grow trees that predict `y`: numbers, or class numbers from 0.

    `weights` enter the scores and the leaves, and rows of weight 0 take no part. `case_weights` are
    relative probabilities of being drawn. A `label` names the progress bar. No result depends on
    `threads`.
    """
    from .batches import grow_batch
    from .job import make_job
    from .native.walking import add_out_of_bag

    job = make_job(predictors, y, settings, weights, case_weights)
    (n_rows, n_variables), n_trees = predictors.x.shape, settings.num_trees
    cells = max(job.entries, n_rows) * job.n_candidates + n_variables
    workers = thread_count(threads) if cells * n_trees > _CELLS_WORTH_A_THREAD else 1
    takers = _FEWEST_CLUSTER_BATCHES if uses_cluster() else workers
    tasks = list(spans(n_trees, max(_CELLS_PER_BATCH // cells, 1), takers))

    judged_rows = n_rows if settings.out_of_bag else 0
    _check_working_memory(job, min(workers, len(tasks)))
    assembly = Assembly(n_trees)
    totals = np.zeros((judged_rows, max(settings.n_classes, 1)))
    times = np.zeros(judged_rows, np.int32)
    sums, squares = np.zeros((2, n_variables))
    inbag = np.empty((n_trees, n_rows), np.int32) if settings.keep_inbag else None
    batches = run_tasks(
        partial(grow_batch, job), tasks, threads=workers, label=label, portable=True
    )
    for batch, trees in zip(batches, tasks, strict=True):
        if trees.start == 0:
            _check_forest_memory(batch.forest, n_trees)
        assembly.add(batch.forest)
        if settings.out_of_bag and (left := batch.out_of_bag):
            add_out_of_bag(batch.forest.native, left, totals, times)
        # Tree by tree, so that rounding does not depend on where the batches end.
        for of_tree in () if batch.importance is None else batch.importance:
            sums += of_tree
            if settings.importance == "permutation":
                squares += of_tree**2
        if inbag is not None and batch.counts is not None:
            inbag[trees.start : trees.stop] = batch.counts

    totals = totals if settings.n_classes else totals[:, 0]
    means = sums / n_trees
    spread = np.sqrt(np.maximum(squares / n_trees - means**2, 0))
    return Grown(
        forest=assembly.finish(),
        out_of_bag=averaged(totals, times) if judged_rows else None,
        importance=None if settings.importance == "none" else means,
        importance_spread=spread if settings.importance == "permutation" else None,
        inbag=inbag,
    )


def _check_working_memory(job: "Job", workers: int) -> None:
    settings, n_rows = job.settings, job.table.n_rows
    out_of_bag = 24 * n_rows * settings.n_classes * settings.out_of_bag
    inbag = 4 * n_rows * settings.num_trees * settings.keep_inbag
    classes = f" of {settings.n_classes:,} classes" if settings.n_classes else ""
    check_memory(
        out_of_bag + inbag + workers * job.working_bytes,
        f"Growing trees on {n_rows:,} rows{classes}",
        "Leave out keep_inbag" if inbag else "Use fewer rows, classes or threads",
    )


def _check_forest_memory(first_trees: Forest, num_trees: int) -> None:
    """The size of a tree depends on the data, so it is judged from the first few."""
    nodes = first_trees.num_nodes // first_trees.num_trees
    check_memory(
        first_trees.nbytes / first_trees.num_trees * num_trees,
        f"A forest of {num_trees:,} trees with {nodes:,} nodes each",
        "Grow fewer trees, or smaller ones with max_depth or min_node_size",
    )
