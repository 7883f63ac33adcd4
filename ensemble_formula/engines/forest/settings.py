"""What to grow."""

from dataclasses import dataclass
from typing import Literal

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
