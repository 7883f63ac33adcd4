"""The records that pass between Python and the kernels.

Their fields are arrays in Python and pointers inside a kernel.
"""

from typing import NamedTuple

from .compiling import Pointer

# Candidates whose ranks are fetched in one pass over a node's rows.
GROUP = 4


class Table(NamedTuple):
    """The training data."""

    # The same bytes as 16-bit and as 32-bit numbers, so that one compilation serves both.
    short_ranks: Pointer  # at row * row_step + variable * column_step; 0 for a missing value
    long_ranks: Pointer
    shorts_per_rank: int
    row_step: int
    column_step: int
    values: Pointer  # at value_starts[variable] + rank
    value_starts: Pointer
    y: Pointer  # responses, or class numbers
    weights: Pointer  # read only if rules.weighted
    n_rows: int
    n_variables: int


class Rules(NamedTuple):
    """How a tree grows."""

    n_classes: int  # 0 for regression
    class_weights: Pointer
    class_labels: Pointer  # what to store in a leaf for each class number
    votes: bool  # a leaf holds its commonest class, not the classes' shares
    weighted: bool
    merged: bool  # a row that was drawn several times is one entry
    mtry: int  # 0 tries the whole pool, in order
    pool_size: int
    redraws: bool  # candidates are drawn with redrawing of repeats, not by shuffling
    always_tried: Pointer
    n_always_tried: int
    random_splits: int  # 0 tries every cut
    min_node_size: int
    min_bucket: int
    max_depth: int
    variable_bits: int


class Workspace(NamedTuple):
    """Working memory for one tree at a time. An entry is a row of the sample."""

    capacity: int  # entries
    rows: Pointer  # (2, capacity): each entry's row, on this level of the tree and the next
    pairs: Pointer  # (2, capacity, 2): its response and its weight
    sizes: Pointer  # entries in each node
    neighbours: Pointer  # (capacity, 2): the ranks on either side of each split
    terms: Pointer  # (capacity, 2): weighted response and weight, for the node in hand
    classes: Pointer  # (capacity,): each entry's place in `present`
    whole_weights: Pointer  # (capacity,): integers, since sums of them in memory are faster
    present: Pointer  # the classes that the node holds
    class_totals: Pointer  # the weight of each of them
    class_places: Pointer  # the inverse of `present`
    candidates: Pointer
    order: Pointer  # (pool_size,): for drawing candidates
    keys: Pointer  # (GROUP, capacity): the entries' ranks
    slots: Pointer  # (capacity,): the same order, in small numbers
    sides: Pointer  # (capacity,): 1 where the best split so far sends an entry right
    words: Pointer  # a bitmap of ranks
    word_starts: Pointer
    tally: Pointer  # (slots, 2): sums of `terms`; all zeros between uses, as is the next
    class_tally: Pointer  # (blocks of slots, classes, slots in a block): sums of `whole_weights`
    left_sums: Pointer
    left_weights: Pointer
    cuts: Pointer  # (random_splits,)


class Output(NamedTuple):
    """The trees of a batch, one after another, as `Forest` describes them."""

    links: Pointer
    thresholds: Pointer
    leaf_values: Pointer
    split_counts: Pointer  # (trees,)
    gains: Pointer  # (trees, variables): the drop in impurity
    gain_step: int  # 0 where the gains are not wanted, and all trees share one row


class Matrix(NamedTuple):
    """Predictors in any memory order."""

    cells: Pointer  # at row * row_step + variable * column_step
    row_step: int
    column_step: int


class Trees(NamedTuple):
    """The arrays of a `Forest`."""

    links: Pointer
    thresholds: Pointer
    split_starts: Pointer
    variable_bits: int
    any_missing_right: bool
    leaf_values: Pointer
    leaf_codes: Pointer  # read only if `coded`
    coded: bool
    leaf_width: int
    votes: bool
    n_outputs: int


class OutOfBag(NamedTuple):
    """Tree t left out `rows[starts[t]:starts[t + 1]]`, and sends them to the matching `leaves`."""

    rows: Pointer
    leaves: Pointer
    starts: Pointer
    n_trees: int
