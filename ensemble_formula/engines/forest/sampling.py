"""Each tree's random stream, rows and variables."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from .forest import Integers, read_only
from .native import draws as native
from .native.generator import STREAM_LENGTH, seed_streams
from .settings import Settings

Streams = NDArray[np.uint64]


def tree_streams(seed: int, trees: range) -> Streams:
    """Tree b, from 1, is seeded with b * seed modulo 2**32, as in ranger.

    Where that would repeat a tree (at once, for seed 0), the higher bits count the repeats.
    """
    seed %= 2**32
    period = 2**32 // (seed & -seed or 2**32)
    seeds = [(tree + 1) * seed % 2**32 + (tree // period << 32) for tree in trees]
    streams = np.empty((len(trees), STREAM_LENGTH), np.uint64)
    seed_streams(np.array(seeds, np.uint64), streams)
    return streams


@dataclass(frozen=True, eq=False)
class Sampler:
    settings: Settings
    n_rows: int
    case_weights: Floats | None
    strata: tuple[tuple[Integers, int], ...]  # the rows of each class, and how many to draw

    @property
    def size(self) -> int:
        return sum(size for _, size in self.strata) or self.settings.sample_size or self.n_rows

    def draw(self, streams: Streams) -> tuple[Integers, Integers]:
        """(trees, size) rows in the order drawn, and (trees, rows) the times each was drawn."""
        if self.strata:
            parts = [rows[self._draw_evenly(streams, len(rows), n)] for rows, n in self.strata]
            samples = np.concatenate(parts, axis=1)
        elif self.settings.sample_size is None:
            samples = _numbered(len(streams), self.n_rows)
            return samples, np.ones_like(samples)
        elif self.case_weights is None:
            samples = self._draw_evenly(streams, self.n_rows, self.size)
        else:
            samples = np.empty((len(streams), self.size), np.int32)
            weights, (left, bounds) = read_only(self.case_weights), np.empty((2, self.n_rows))
            native.draw_by_weight(streams, weights, self.settings.replace, samples, left, bounds)
        counts = np.zeros((len(streams), self.n_rows), np.int32)
        native.count_draws(samples, counts)
        return samples, counts

    def _draw_evenly(self, streams: Streams, n_rows: int, size: int) -> Integers:
        if self.settings.replace:
            samples = np.empty((len(streams), size), np.int32)
            native.draw_with_replacement(streams, n_rows, samples)
            return samples
        rows = _numbered(len(streams), n_rows)
        # ranger shuffles with a copy, so the tree's own stream stays where it is.
        native.shuffle_each(streams.copy(), rows)
        return np.ascontiguousarray(rows[:, :size])


def make_sampler(
    y: Floats, settings: Settings, weights: Floats | None, case_weights: Floats | None
) -> Sampler:
    return Sampler(settings, len(y), case_weights, _strata(y, settings, weights))


def class_order(y: Floats, settings: Settings, weights: Floats | None = None) -> Integers:
    """The classes in the order that settles ties: ranger's is that of first appearance."""
    classes = np.arange(settings.n_classes, dtype=np.int32)
    if settings.mtry is None or not settings.n_classes:
        return classes
    first_rows = np.full(settings.n_classes, len(y))
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    np.minimum.at(first_rows, y[rows].astype(np.intp), rows)
    return classes[first_rows.argsort(kind="stable")]


def _strata(
    y: Floats, settings: Settings, weights: Floats | None
) -> tuple[tuple[Integers, int], ...]:
    """The groups of rows that are sampled apart, with their sample sizes; none for all as one."""
    # A sample of weightless rows would leave a tree with nothing to predict.
    usable = np.ones(len(y), bool) if weights is None else weights > 0
    if settings.class_sample_sizes is not None:
        sizes = settings.class_sample_sizes
        groups = [(usable & (y == label), sizes[label]) for label in class_order(y, settings)]
    elif settings.sample_size is not None and not usable.all():
        groups = [(usable, settings.sample_size)]
    else:
        return ()
    strata = tuple(
        (np.flatnonzero(mask).astype(np.int32), size if settings.replace else min(size, count))
        for mask, size in groups
        if size > 0 and (count := int(mask.sum()))
    )
    if not strata:
        raise EnsembleFormulaError("No rows would be drawn. Raise the classes' sample sizes.")
    return strata


def draw_pools(streams: Streams, settings: Settings, n_variables: int) -> Integers:
    """(trees, pool size): the variables that each tree draws its candidates from, ascending."""
    free = np.delete(np.arange(n_variables, dtype=np.int32), settings.always_tried)
    wanted = settings.variables_per_tree
    if wanted is None or wanted >= len(free):
        return np.tile(free, (len(streams), 1))
    places = np.empty((len(streams), len(free)), np.int32)
    native.draw_variables(streams, wanted, places)
    return free[np.sort(places[:, :wanted], axis=1)]


def _numbered(trees: int, count: int) -> Integers:
    return np.tile(np.arange(count, dtype=np.int32), (trees, 1))
