"""Growing a batch of trees: a pure function of the job and the trees' numbers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...runtime.parallel import stop_if_abandoned
from .forest import Forest, Integers, as_matrix, variable_bits
from .job import Job
from .native import walking
from .native.grow_kernel import grow_trees
from .native.layout import GROUP, OutOfBag, Output, Workspace
from .native.links import FLAG_BITS
from .native.simd import DOUBLES, SLACK
from .native.splitting import SLOTS_PER_ENTRY
from .sampling import Streams, draw_pools, tree_streams

# A kernel that reads more cells of the table than this may outlast a second.
_CELLS_IN_A_MOMENT = 2**27
_USUAL_DEPTH = 32


@dataclass(frozen=True, eq=False)
class Batch:
    forest: Forest
    counts: Integers | None  # (trees, rows)
    out_of_bag: OutOfBag | None
    importance: Floats | None  # (trees, variables)


def grow_batch(job: Job, trees: range) -> Batch:
    settings = job.settings
    streams = tree_streams(settings.seed, trees)
    samples, counts = job.sampler.draw(streams)
    forest, importance = _grow(job, streams, samples, counts)
    out_of_bag = _find_out_of_bag(job, forest, counts) if settings.out_of_bag else None
    if settings.importance == "permutation":
        importance = _permutation_importance(job, forest, streams, counts, out_of_bag)
    if settings.quantiles:
        leaves = forest.leaves(job.predictors.x, threads=1).T
        weights = job.sampler.case_weights
        picks = [pick_rows(streams[tree], own, weights) for tree, own in enumerate(leaves)]
        forest = replace(forest, leaf_responses=job.y[np.concatenate(picks)[:, 0]])
    return Batch(forest, counts if settings.keep_inbag else None, out_of_bag, importance)


def pick_rows(stream: Streams, leaves: Integers, weights: Floats | None) -> Integers:
    """(leaves, 2): two of each leaf's rows at random. The second is -1 in a leaf of one row."""
    spare = leaves.max() + 1  # A further leaf takes the rows of weight 0.
    leaves = leaves if weights is None else np.where(weights > 0, leaves, spare)
    picks = np.full((spare + 1, 2), -1, np.int32)
    walking.pick_rows(stream, leaves, np.empty_like(leaves), picks)
    return picks[:spare]


def _grow(
    job: Job, streams: Streams, samples: Integers, counts: Integers
) -> tuple[Forest, Floats | None]:
    settings, n_variables, n_trees = job.settings, job.table.n_variables, len(streams)
    pools = draw_pools(streams, settings, n_variables)
    most_leaves = n_trees * job.most_leaves
    with_gains = settings.importance == "impurity"
    output = Output(
        links=np.empty(most_leaves, np.int64),
        thresholds=np.empty(most_leaves),
        leaf_values=np.empty((most_leaves, job.leaf_width)),
        split_counts=np.zeros(n_trees, np.int64),
        gains=np.zeros((n_trees, n_variables if with_gains else 0)),
        gain_step=n_variables if with_gains else 0,
    )
    arguments = (job.table, job.rules, _workspace(job), output, streams, samples, counts, pools)
    # A tree may be as deep as it has rows, if each split takes off only a few.
    levels = settings.max_depth or max(job.entries // 128, _USUAL_DEPTH)
    _call(grow_trees, arguments, cells=n_trees * job.entries * job.n_candidates * levels)

    starts = np.concatenate([[0], output.split_counts.cumsum()])
    link_bits = FLAG_BITS + variable_bits(n_variables) + job.table.n_rows.bit_length()
    forest = Forest(
        kind=settings.kind,
        n_variables=n_variables,
        n_classes=settings.n_classes,
        split_starts=starts,
        links=output.links[: starts[-1]].astype(np.uint32 if link_bits <= 32 else np.uint64),
        thresholds=output.thresholds[: starts[-1]],
        leaf_values=output.leaf_values[: starts[-1] + n_trees],
    )
    return forest, output.gains * job.weight_unit if with_gains else None


def _workspace(job: Job) -> Workspace:
    capacity = job.entries + SLACK
    slots = SLOTS_PER_ENTRY * capacity
    classes, variables = job.settings.n_classes + 1, job.table.n_variables

    def integers(count: int) -> Integers:
        return np.empty(count, np.int32)

    return Workspace(
        capacity=capacity,
        rows=integers(2 * capacity),
        pairs=np.empty(4 * capacity),
        sizes=integers(2 * capacity),
        neighbours=integers(2 * capacity),
        terms=np.empty(2 * capacity),
        classes=integers(capacity),
        whole_weights=np.empty(capacity, np.int64),
        present=integers(classes),
        class_totals=np.empty(classes),
        class_places=integers(classes),
        candidates=integers(variables),
        order=np.zeros(variables, np.int32),
        keys=integers(GROUP * capacity),
        slots=integers(capacity),
        sides=integers(capacity),
        words=np.empty(slots, np.int64),
        word_starts=integers(slots),
        tally=np.zeros(2 * job.most_slots),
        class_tally=np.zeros(job.settings.n_classes * job.most_slots, np.int64),
        left_sums=np.empty(max(slots, DOUBLES * classes)),
        left_weights=np.empty(slots),
        cuts=np.empty(job.settings.random_splits),
    )


def _find_out_of_bag(job: Job, forest: Forest, counts: Integers) -> OutOfBag:
    rows, leaves = np.empty((2, counts.size), np.int32)
    found = OutOfBag(rows, leaves, np.zeros(len(counts) + 1, np.int64), len(counts))
    walking.find_out_of_bag(forest.native, as_matrix(job.predictors.x), counts, found)
    return found._replace(rows=rows[: found.starts[-1]], leaves=leaves[: found.starts[-1]])


def _permutation_importance(
    job: Job, forest: Forest, streams: Streams, counts: Integers, left_out: OutOfBag | None
) -> Floats:
    """Rows of weight 0 are out of every bag, but neither lend their values nor count."""
    weights = job.sampler.case_weights
    if weights is not None and not weights.all():
        left_out = _find_out_of_bag(job, forest, counts + (weights == 0))
    left_out = left_out or _find_out_of_bag(job, forest, counts)
    increases = np.zeros((forest.num_trees, forest.n_variables))
    workspace = (np.empty(2 * job.table.n_rows, np.int32), np.empty(job.table.n_rows))
    data = (forest.native, as_matrix(job.predictors.x), job.y, streams)
    arguments = (*data, left_out, *workspace, increases)
    walks = len(left_out.rows) * min(forest.n_variables, job.most_leaves)
    _call(walking.permute_variables, arguments, cells=walks * _USUAL_DEPTH)
    return increases


def _call(kernel: Callable[..., None], arguments: tuple[Any, ...], cells: int) -> None:
    """Run a kernel whose last argument is a flag that stops it, and set that flag on Ctrl-C."""
    stop: NDArray[np.uint8] = np.zeros(1, np.uint8)
    if cells <= _CELLS_IN_A_MOMENT:
        kernel(*arguments, stop)
        return
    # Compiled code is deaf to signals, so this thread listens while another computes.
    worker = ThreadPoolExecutor(1)
    try:
        running = worker.submit(kernel, *arguments, stop)
        while wait([running], timeout=0.1).not_done:
            stop_if_abandoned()
        running.result()
    finally:
        stop[0] = 1
        worker.shutdown(wait=False)
