"""Data and settings, checked and put in the form that the kernels take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from .forest import read_only, variable_bits
from .native.layout import Rules, Table
from .native.simd import SLACK
from .native.splitting import SLOTS_PER_ENTRY
from .predictors import CACHE_LINE, Predictors
from .sampling import Sampler, class_order, make_sampler
from .settings import Settings, check_inputs

# Sums below 2**52 are exact; a bit is kept spare for rounding up.
_EXACT_BITS = 51
_BYTES_PER_ENTRY = 150


@dataclass(frozen=True, eq=False)
class Job:
    predictors: Predictors
    y: Floats
    settings: Settings
    weights: Floats | None
    sampler: Sampler
    table: Table
    rules: Rules
    weight_unit: float

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel as the inputs alone: the rest is views and copies of them, and quickly made."""
        inputs = (self.predictors, self.y, self.settings, self.weights, self.sampler.case_weights)
        return make_job, inputs

    @property
    def entries(self) -> int:
        """The most rows that a tree handles."""
        size = self.sampler.size
        return min(size, self.table.n_rows) if self.rules.merged else size

    @property
    def n_candidates(self) -> int:
        return (self.rules.mtry or self.rules.pool_size) + self.rules.n_always_tried

    @property
    def most_leaves(self) -> int:
        return min(self.entries, self.table.n_rows, 2 ** min(self.settings.max_depth or 32, 32))

    @property
    def most_slots(self) -> int:
        distinct = int(np.diff(self.predictors.value_starts).max())
        return min(SLOTS_PER_ENTRY * self.entries, distinct) + 2 * SLACK

    @property
    def working_bytes(self) -> int:
        """Roughly what one thread needs to grow a tree."""
        tally = 8 * self.most_slots * max(self.settings.n_classes, 2)
        return tally + _BYTES_PER_ENTRY * self.entries + 8 * self.most_leaves * self.leaf_width

    @property
    def leaf_width(self) -> int:
        return self.settings.n_classes if self.settings.kind == "probability" else 1


def make_job(
    predictors: Predictors,
    y: Floats,
    settings: Settings,
    weights: Floats | None,
    case_weights: Floats | None,
) -> Job:
    n_rows, n_variables = predictors.x.shape
    y = read_only(np.asarray(y, np.float64))
    check_inputs(predictors.x.shape, y, settings, weights, case_weights)
    if settings.random_splits and not predictors.ranks.all():
        raise EnsembleFormulaError("Random splits need predictors without missing values.")
    labels = class_order(y, settings, case_weights)
    sampler = make_sampler(y, settings, weights, case_weights)
    whole_weights, unit = (y[:0], 1.0) if weights is None else _on_a_grid(weights, sampler)
    free = n_variables - len(settings.always_tried)
    pool_size = min(settings.variables_per_tree or free, free)
    mtry = min(settings.mtry or 0, pool_size)
    class_weights = np.array(settings.class_weights or np.ones(len(labels)), np.float64)
    rules = Rules(
        n_classes=int(settings.n_classes),
        class_weights=class_weights[labels],
        class_labels=labels,
        votes=settings.kind == "classification",
        weighted=weights is not None,
        merged=weights is not None or settings.n_classes > 0 or _sums_are_exact(y, sampler.size),
        mtry=int(mtry),
        pool_size=int(pool_size),
        redraws=bool(mtry < (pool_size + len(settings.always_tried)) // 10),
        always_tried=np.array(settings.always_tried, np.int32),
        n_always_tried=len(settings.always_tried),
        random_splits=int(settings.random_splits),
        min_node_size=int(min(settings.min_node_size, sampler.size)),
        min_bucket=int(min(settings.min_bucket, sampler.size)),
        max_depth=int(min(settings.max_depth or -1, sampler.size)),
        variable_bits=variable_bits(n_variables),
    )
    if _reads_rows_faster(predictors, settings):
        ranks = predictors.ranks_by_row
        row_step, column_step = ranks.shape[1], 1
    else:
        ranks, row_step, column_step = predictors.ranks, 1, n_rows
    numbers = np.argsort(labels).astype(np.float64)[y.astype(np.intp)] if len(labels) else y
    table = Table(
        short_ranks=read_only(ranks).view(np.uint16),
        long_ranks=read_only(ranks if ranks.itemsize == 4 else np.empty((0, 0), np.uint32)),
        shorts_per_rank=ranks.itemsize // 2,
        row_step=row_step,
        column_step=column_step,
        values=read_only(predictors.values),
        value_starts=read_only(predictors.value_starts),
        y=read_only(numbers),
        weights=read_only(whole_weights),
        n_rows=n_rows,
        n_variables=n_variables,
    )
    return Job(predictors, y, settings, weights, sampler, table, rules, unit)


def _on_a_grid(weights: NDArray[np.floating], sampler: Sampler) -> tuple[Floats, float]:
    """Weights as whole multiples of a tiny unit, so that any sum of them is exact.

    Then the weight right of a cut, which is found by subtraction, is never rounded to nothing.
    """
    heaviest = float(weights.max())
    shares = weights / 2.0 ** (math.frexp(heaviest)[1] - 1)
    is_sampled = sampler.strata or sampler.settings.sample_size
    most = 2.0 * sampler.size if is_sampled else float(shares.sum())
    scale = 2.0 ** (_EXACT_BITS - math.frexp(most)[1])
    whole = np.maximum(np.rint(shares * scale), weights > 0, dtype=np.float64)
    return whole, 2.0 ** (math.frexp(heaviest)[1] - 1) / scale


def _sums_are_exact(y: Floats, count: int) -> bool:
    """Whether no sum of `count` responses is rounded. If so, the order of rows cannot matter."""
    bits = math.frexp(float(np.abs(y).max()))[1] + count.bit_length()
    multiples = np.ldexp(y, _EXACT_BITS - bits)
    return bool((np.ldexp(np.rint(multiples), bits - _EXACT_BITS) == y).all())


def _reads_rows_faster(predictors: Predictors, settings: Settings) -> bool:
    """Deep nodes hold scattered rows: a cache line for each candidate, or for the whole row."""
    row_bytes = len(predictors.ranks) * predictors.ranks.itemsize
    is_shallow = settings.max_depth is not None and settings.max_depth <= 4
    return row_bytes <= 2 * CACHE_LINE and not is_shallow
