"""Sending rows down grown trees. `Forest` describes how the trees are stored."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....arrays import Floats
from .compiling import (
    Pointer,
    address,
    addresses,
    choose,
    kernel,
    local_integers,
    prefetch,
    rare_step,
    shifted,
    step,
)
from .generator import STREAM_LENGTH, shuffle
from .layout import Matrix, OutOfBag, Trees
from .links import FLAG_BITS, MISSING_RIGHT, NARROW

Integers = NDArray[np.int32]

# Rows that go down a tree together, so that their waits for memory overlap.
_LANES = 128


class _Tree(NamedTuple):
    links: Pointer
    thresholds: Pointer
    variable_bits: int


class _Lanes(NamedTuple):
    cells: Pointer
    offsets: Pointer  # of each lane's row in `cells`
    size: int
    start: int  # the first lane's place among the rows to walk


@step
def _walk(
    trees: Trees,
    tree: int,
    x: Matrix,
    rows: Pointer,
    count: int,
    leaves: Pointer,
    replaced: int | None,
    stand_ins: Pointer,
) -> None:
    """Find the leaf of each of `rows`. Variable `replaced` takes the values `stand_ins`."""
    first = trees.split_starts[tree]
    if first == trees.split_starts[tree + 1]:
        for index in range(count):
            leaves[index] = 0
        return
    own = _Tree(shifted(trees.links, first), shifted(trees.thresholds, first), trees.variable_bits)
    offsets = local_integers(_LANES)
    for start in range(0, count, _LANES):
        size, found = min(_LANES, count - start), shifted(leaves, start)
        for lane in range(size):
            offsets[lane] = rows[start + lane] * x.row_step
            if x.column_step == 1 and x.row_step <= NARROW:
                for cell in range(0, x.row_step + 7, 8):
                    prefetch(x.cells, offsets[lane] + cell)
        lanes = _Lanes(x.cells, offsets, size, start)
        # The usual case gets a loop of its own, in which the constants save a fifth of the work.
        if x.column_step == 1 and not trees.any_missing_right:
            _descend(own, lanes, 1, False, replaced, stand_ins, found)
        else:
            _descend(own, lanes, x.column_step, True, replaced, stand_ins, found)
        for lane in range(size):
            link = np.int64(own.links[found[lane] >> 1])
            found[lane] += 1 - _splits_before_child(own, link, found[lane] & 1)


@step
def _descend(
    tree: _Tree,
    lanes: _Lanes,
    column_step: int,
    any_missing_right: bool,
    replaced: int | None,
    stand_ins: Pointer,
    found: Pointer,
) -> None:
    """Fill `found` with twice each lane's last split, plus the side that it took there."""
    splits, walking, active = local_integers(_LANES), local_integers(_LANES), lanes.size
    for lane in range(active):
        splits[lane], walking[lane] = 0, lane
    while active:
        kept = 0
        for place in range(active):
            split, lane = splits[place], walking[place]
            link = np.int64(tree.links[split])
            variable = link >> FLAG_BITS & (1 << tree.variable_bits) - 1
            value = lanes.cells[lanes.offsets[lane] + variable * column_step]
            if replaced is not None:
                value = choose(variable == replaced, stand_ins[lanes.start + lane], value)
            side = np.int64(value > tree.thresholds[split])
            if any_missing_right and value != value:
                side = np.int64(link & MISSING_RIGHT != 0)
            following = _splits_before_child(tree, link, side)
            prefetch(tree.links, following)
            prefetch(tree.thresholds, following)
            found[lane] = 2 * split + side
            splits[kept], walking[kept] = following, lane
            kept += int(link >> side & 1)
        active = kept


@step
def _splits_before_child(tree: _Tree, link: Any, side: Any) -> int:
    return (link >> (FLAG_BITS + tree.variable_bits)) + (side & link)


@step
def _first_leaf(trees: Trees, tree: int) -> int:
    return trees.split_starts[tree] + tree


@step
def _value_of(trees: Trees, leaf: int) -> Pointer:
    return shifted(
        trees.leaf_values, (trees.leaf_codes[leaf] if trees.coded else leaf) * trees.leaf_width
    )


@kernel
def find_leaves(trees: Trees, first: int, x: Matrix, rows: Integers, leaves: Integers) -> None:
    """Fill `leaves` (trees, rows), for the trees from `first` on."""
    forest, matrix = addresses(trees), addresses(x)
    for index in range(len(leaves)):
        found = shifted(address(leaves), index * len(rows))
        _walk(forest, first + index, matrix, address(rows), len(rows), found, None, None)


@kernel
def add_leaves(
    trees: Trees, first: int, rows: Integers, leaves: Integers, weights: Floats, totals: Floats
) -> None:
    """Add what `leaves` (trees, rows) predict to those rows of `totals`, tree after tree."""
    forest = addresses(trees)
    for index in range(len(leaves)):
        found = shifted(address(leaves), index * len(rows))
        weight = weights[first + index]
        _add(forest, first + index, address(rows), found, len(rows), weight, address(totals))


@rare_step
def _add(
    trees: Trees,
    tree: int,
    rows: Pointer,
    leaves: Pointer,
    count: int,
    weight: float,
    totals: Pointer,
) -> None:
    first, width = _first_leaf(trees, tree), trees.n_outputs
    for index in range(count):
        value, total = _value_of(trees, first + leaves[index]), shifted(totals, rows[index] * width)
        if trees.votes:
            total[int(value[0])] += weight
        elif width == 1:
            total[0] += weight * value[0]
        else:
            for output in range(width):
                total[output] += weight * value[output]


@kernel
def find_out_of_bag(trees: Trees, x: Matrix, counts: Integers, found: OutOfBag) -> None:
    """For each tree, list the rows that it did not draw, and their leaves."""
    forest, matrix, out = addresses(trees), addresses(x), addresses(found)
    n_rows = counts.shape[1]
    for tree in range(out.n_trees):
        start, count = out.starts[tree], shifted(address(counts), tree * n_rows)
        rows, size = shifted(out.rows, start), 0
        for row in range(n_rows):
            rows[size] = row
            size += count[row] == 0
        out.starts[tree + 1] = start + size
        _walk(forest, tree, matrix, rows, size, shifted(out.leaves, start), None, None)


@step
def _left_out_by(left_out: OutOfBag, tree: int) -> tuple[Pointer, Pointer, int]:
    start, end = left_out.starts[tree], left_out.starts[tree + 1]
    return shifted(left_out.rows, start), shifted(left_out.leaves, start), end - start


@kernel
def add_out_of_bag(trees: Trees, left_out: OutOfBag, totals: Floats, times: Integers) -> None:
    for tree in range(left_out.n_trees):
        rows, leaves, size = _left_out_by(addresses(left_out), tree)
        _add(addresses(trees), tree, rows, leaves, size, 1.0, address(totals))
        for index in range(size):
            address(times)[rows[index]] += 1


@kernel
def permute_variables(
    trees: Trees,
    x: Matrix,
    y: Floats,
    streams: NDArray[np.uint64],
    left_out: OutOfBag,
    workspace: Integers,
    stand_ins: Floats,
    increases: Floats,
    stop: NDArray[np.uint8],
) -> None:
    """Fill `increases` (trees, variables), all zeros, with the loss that shuffling adds."""
    forest, matrix = addresses(trees), addresses(x)
    shuffled, found = address(workspace), shifted(address(workspace), len(y))
    for tree in range(left_out.n_trees):
        own, leaves, size = _left_out_by(addresses(left_out), tree)
        if size == 0:
            continue
        stream = shifted(address(streams), tree * STREAM_LENGTH)
        usual = _loss(forest, tree, own, leaves, size, address(y))
        is_used = shifted(address(increases), tree * increases.shape[1])
        for split in range(forest.split_starts[tree], forest.split_starts[tree + 1]):
            is_used[np.int64(forest.links[split]) >> FLAG_BITS & (1 << trees.variable_bits) - 1] = 1
        # ranger shuffles for the first variable even in a tree that never splits on it.
        is_used[0] = 1
        for index in range(size):
            shuffled[index] = own[index]
        for variable in range(increases.shape[1]):
            if is_used[variable] and not stop[0]:
                shuffle(stream, shuffled, size)
                column = shifted(matrix.cells, variable * x.column_step)
                for index in range(size):
                    address(stand_ins)[index] = column[shuffled[index] * x.row_step]
                _walk(forest, tree, matrix, own, size, found, variable, address(stand_ins))
                increases[tree, variable] = (
                    _loss(forest, tree, own, found, size, address(y)) - usual
                )


@rare_step
def _loss(trees: Trees, tree: int, rows: Pointer, leaves: Pointer, count: int, y: Pointer) -> float:
    first, total = _first_leaf(trees, tree), 0.0
    for index in range(count):
        response, value = y[rows[index]], _value_of(trees, first + leaves[index])
        if trees.votes:
            total += value[0] != response
        elif trees.n_outputs == 1:
            total += (value[0] - response) ** 2
        else:
            total += (1 - value[int(response)]) ** 2
    return total / count


@kernel
def pick_rows(
    stream: NDArray[np.uint64], leaves: Integers, order: Integers, picks: Integers
) -> None:
    """Fill `picks` (leaves, 2), all -1, with two rows of each leaf at random, where it has two."""
    for row in range(len(leaves)):
        order[row] = row
    shuffle(address(stream), address(order), len(leaves))
    for row in order:
        pair = shifted(address(picks), 2 * leaves[row])
        pair[0], pair[1] = row, pair[0]


@kernel
def links_are_sound(trees: Trees, n_trees: int, n_variables: int) -> bool:
    """Whether each tree's links number its splits breadth first, and name variables that exist."""
    forest = addresses(trees)
    variable_mask, child_shift = (1 << trees.variable_bits) - 1, FLAG_BITS + trees.variable_bits
    sound = True
    for tree in range(n_trees):
        first = forest.split_starts[tree]
        count = forest.split_starts[tree + 1] - first
        reached = min(count, 1)
        for split in range(count):
            link = np.int64(forest.links[first + split])
            sound &= (split < reached) & (link >> child_shift == reached)
            sound &= link >> FLAG_BITS & variable_mask < n_variables
            reached += (link & 1) + (link >> 1 & 1)
        sound &= reached == count
    return sound
