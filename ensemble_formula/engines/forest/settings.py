"""What to grow."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from .forest import Kind


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults give one full tree on all rows, with nothing random in it."""

    kind: Kind = "regression"
    n_classes: int = 0
    num_trees: int = 1
    seed: int = 1

    sample_size: int | None = None  # rows drawn for each tree; None takes every row once
    replace: bool = True
    class_sample_sizes: tuple[int, ...] | None = None  # by class, in place of `sample_size`

    variables_per_tree: int | None = None  # a random subset for each tree
    mtry: int | None = None  # None tries all in column order, and a tied leaf takes the first class
    always_tried: tuple[int, ...] = ()  # variables tried besides the `mtry` drawn from the rest
    random_splits: int = 0  # thresholds drawn for each candidate; 0 tries every cut

    min_node_size: int = 1  # a node with no more rows than this is a leaf
    min_bucket: int = 1  # the fewest rows in a child
    max_depth: int | None = None  # 1 is a stump
    class_weights: tuple[float, ...] | None = None

    out_of_bag: bool = False
    importance: Literal["none", "impurity", "permutation"] = "none"
    keep_inbag: bool = False
    quantiles: bool = False


def check_inputs(
    shape: tuple[int, ...],
    y: Floats,
    settings: Settings,
    weights: Floats | None,
    case_weights: Floats | None,
) -> None:
    """Refuse whatever would send a kernel out of bounds. The models give the finer messages."""

    def require(condition: object, need: str) -> None:
        if not condition:
            raise EnsembleFormulaError(f"Trees need {need}.")

    n_rows, n_variables = shape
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
    by_class = settings.class_sample_sizes
    if by_class is not None:
        require(len(by_class) == settings.n_classes, "a sample size for each class")
        require(min(by_class, default=-1) >= 0, "sample sizes of 0 or more")
    size = (settings.sample_size or 0) + sum(by_class or ())
    require(size < 2**29, f"samples of fewer than {2**29:,} rows")
    if not settings.replace:
        drawable = n_rows if case_weights is None else np.count_nonzero(case_weights)
        require((settings.sample_size or 0) <= drawable, "as many rows to draw from as are drawn")
    always = settings.always_tried
    require(len({v for v in always if 0 <= v < n_variables}) == len(always), "distinct variables")
