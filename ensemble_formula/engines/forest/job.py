"""Data and settings, checked and put in the form that the kernels take."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...errors import EnsembleFormulaError
from .forest import Reals, read_only, variable_bits
from .native_layout import Rules, Table
from .native_splitting import SLOTS_PER_ENTRY
from .native_vectors import SLACK
from .predictors import CACHE_LINE, Predictors
from .sampling import Sampler, class_order, make_sampler
from .settings import Settings

_EXACT_BITS = 52


@dataclass(frozen=True, eq=False)
class Job:
    predictors: Predictors
    y: Reals
    settings: Settings
    sampler: Sampler
    table: Table
    rules: Rules
    weight_unit: float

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
    def leaf_width(self) -> int:
        return self.settings.n_classes if self.settings.kind == "probability" else 1


def make_job(
    predictors: Predictors,
    y: Reals,
    settings: Settings,
    weights: Reals | None,
    case_weights: Reals | None,
) -> Job:
    n_rows, n_variables = predictors.x.shape
    y = read_only(np.asarray(y, np.float64))
    _check(predictors, y, settings, weights, case_weights)
    labels = class_order(y, settings)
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
        ranks=read_only(ranks),
        row_step=row_step,
        column_step=column_step,
        values=read_only(predictors.values),
        value_starts=read_only(predictors.value_starts),
        y=read_only(numbers),
        weights=read_only(whole_weights),
        n_rows=n_rows,
        n_variables=n_variables,
    )
    return Job(predictors, y, settings, sampler, table, rules, unit)


def _check(
    predictors: Predictors,
    y: Reals,
    settings: Settings,
    weights: Reals | None,
    case_weights: Reals | None,
) -> None:
    """Refuse whatever would send a kernel out of bounds. The models give the finer messages."""

    def require(condition: object, need: str) -> None:
        if not condition:
            raise EnsembleFormulaError(f"Trees need {need}.")

    n_rows, n_variables = predictors.x.shape
    require(y.shape == (n_rows,) and np.isfinite(y).all(), "a finite response in every row")
    require((settings.kind == "regression") == (settings.n_classes == 0), "classes to classify")
    if settings.n_classes:
        require(y.min() >= 0 and y.max() < settings.n_classes, "classes numbered from 0")
    require(weights is None or case_weights is None, "weights or case weights, but not both")
    for given in (weights, case_weights):
        if given is not None:
            usable = given.shape == y.shape and given.min() >= 0 and 0 < given.sum() < math.inf
            require(usable, "a finite weight of 0 or more in every row, and some above 0")
    counts = (settings.num_trees, settings.min_node_size, settings.min_bucket)
    limits = (settings.mtry, settings.variables_per_tree, settings.max_depth, settings.sample_size)
    require(all(n is None or n > 0 for n in counts + limits), "counts and sizes of at least 1")
    require((settings.sample_size or 0) < 2**29, f"samples of fewer than {2**29:,} rows")
    if not settings.replace:
        drawable = n_rows if case_weights is None else np.count_nonzero(case_weights)
        require((settings.sample_size or 0) <= drawable, "as many rows to draw from as are drawn")
    always = settings.always_tried
    require(len({v for v in always if 0 <= v < n_variables}) == len(always), "distinct variables")
    if settings.random_splits:
        require(predictors.ranks.all(), "predictors without missing values to split at random")


def _on_a_grid(weights: NDArray[np.floating], sampler: Sampler) -> tuple[Reals, float]:
    """Weights as whole multiples of a tiny unit, so that any sum of them is exact.

    Then the weight right of a cut, which is found by subtraction, is never rounded to nothing.
    """
    heaviest = float(weights.max())
    shares = weights / 2.0 ** (math.frexp(heaviest)[1] - 1)
    repeats = sampler.settings.replace and sampler.settings.sample_size is not None
    most = 2.0 * sampler.size if repeats else float(shares.sum())
    scale = 2.0 ** (_EXACT_BITS - math.frexp(most)[1])
    whole = np.maximum(np.rint(shares * scale), weights > 0, dtype=np.float64)
    return whole, 2.0 ** (math.frexp(heaviest)[1] - 1) / scale


def _sums_are_exact(y: Reals, count: int) -> bool:
    """Whether no sum of `count` responses is rounded. If so, the order of rows cannot matter."""
    bits = math.frexp(float(np.abs(y).max()))[1] + count.bit_length()
    multiples = np.ldexp(y, _EXACT_BITS - bits)
    return bool((np.ldexp(np.rint(multiples), bits - _EXACT_BITS) == y).all())


def _reads_rows_faster(predictors: Predictors, settings: Settings) -> bool:
    """Deep nodes hold scattered rows: a cache line for each candidate, or for the whole row."""
    row_bytes = len(predictors.ranks) * predictors.ranks.itemsize
    is_shallow = settings.max_depth is not None and settings.max_depth <= 4
    return row_bytes <= 2 * CACHE_LINE and not is_shallow
