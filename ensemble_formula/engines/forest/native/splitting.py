"""The search for a node's best split.

For each candidate variable, the entries' ranks are mapped to slots: small numbers in the same
order. Responses are summed by slot in the node's row order, and the cuts between slots are scored.
Nothing is sorted, and the sums round exactly as ranger's do.
"""

from typing import NamedTuple

from .compiling import Pointer, count_bits, prefetch, rare_step, shifted, step
from .generator import draw_real, swap
from .layout import GROUP, Rules, Table, Workspace
from .simd import (
    DOUBLES,
    INTEGERS,
    Vector,
    add_pair,
    broadcast,
    counting_from,
    largest,
    load,
    running_sums,
    smallest,
    store,
    take_whole_numbers,
    where,
)

SLOTS_PER_ENTRY = 2
PREFETCH_DISTANCE = 48
NO_SCORE = -1.0
_FEW_ENTRIES = 64
_ABOVE_ALL = 2**31 - 1


class Node(NamedTuple):
    rows: Pointer
    counts: Pointer  # by row: the times that the tree drew it
    size: int  # entries
    total: float  # of the weighted responses
    weight: float
    n_present: int  # classes


class Split(NamedTuple):
    score: float
    variable: int
    missing_right: int
    below: int  # the ranks on either side of the cut
    above: int
    threshold: float  # if drawn at random


@step
def best_split(
    table: Table,
    rules: Rules,
    work: Workspace,
    node: Node,
    tried: int,
    stream: Pointer,
    stop: Pointer,
) -> Split:
    """The first best split on `work.candidates`. Leaves the entries' sides in `work.sides`."""
    best, winner, threshold, missing_right = NO_SCORE, 0, 0.0, 0
    below, above = 0, 0
    for index in range(tried):
        if stop[0]:
            break
        if index % GROUP == 0 and table.shorts_per_rank == 1:
            _gather_ranks(table, table.short_ranks, work, node, index, tried - 1)
        elif index % GROUP == 0:
            _gather_ranks(table, table.long_ranks, work, node, index, tried - 1)
        variable = work.candidates[index]
        keys = shifted(work.keys, index % GROUP * work.capacity)
        low, high = _extremes(keys, node.size)
        if low == high:
            continue
        trials = 1 + (low == 0)
        if rules.random_splits:
            values = shifted(table.values, table.value_starts[variable])
            _draw_cuts(stream, values[low], values[high], work.cuts, rules.random_splits)
            trials = rules.random_splits
        for trial in range(trials):
            missing, width = -1, 2
            if rules.random_splits:
                # The right side comes first, because ranger sums it and subtracts for the left.
                for entry in range(node.size):
                    work.slots[entry] = values[keys[entry]] <= work.cuts[trial]
            else:
                if trial == 1:
                    low, high = _move_missing_to_top(keys, node.size, high)
                width = _assign_slots(work, keys, node.size, low, high)
                if trial == 1 or low == 0:
                    missing = trial * (width - 1)
            first, last = 0, width - 1
            if rules.min_bucket > 1 or missing >= 0 or rules.random_splits:
                first, last = _allowed_cuts(rules, work, node, width, missing)
            if rules.n_classes:
                score, cut = _best_gini_cut(rules, work, node, width, first, last)
            else:
                score, cut = _best_variance_cut(work, node, width, first, last)
            if score > best:
                best, winner = score, variable
                if rules.random_splits:
                    threshold = work.cuts[trial]
                    for entry in range(node.size):
                        work.sides[entry] = 1 - work.slots[entry]
                else:
                    missing_right = trial
                    below, above = _take_sides(work, keys, node.size, cut)
    return Split(best, winner, missing_right, below, above, threshold)


@step
def _gather_ranks(
    table: Table, ranks: Pointer, work: Workspace, node: Node, first: int, last: int
) -> None:
    """Fetch the ranks of a group of candidates, so that each row's cache line is read once."""
    a = shifted(ranks, work.candidates[first] * table.column_step)
    b = shifted(ranks, work.candidates[min(first + 1, last)] * table.column_step)
    c = shifted(ranks, work.candidates[min(first + 2, last)] * table.column_step)
    d = shifted(ranks, work.candidates[min(first + 3, last)] * table.column_step)
    for entry in range(node.size):
        prefetch(a, node.rows[entry + PREFETCH_DISTANCE] * table.row_step)
        place = node.rows[entry] * table.row_step
        work.keys[entry] = a[place]
        work.keys[entry + work.capacity] = b[place]
        work.keys[entry + 2 * work.capacity] = c[place]
        work.keys[entry + 3 * work.capacity] = d[place]


@step
def _extremes(keys: Pointer, size: int) -> tuple[int, int]:
    low, high = broadcast(_ABOVE_ALL), broadcast(0)
    for start in range(0, size, INTEGERS):
        block, used = load(keys, start), counting_from(start) < size
        low = where(used & (block < low), block, low)
        high = where(used & (block > high), block, high)
    return smallest(low), largest(high)


@step
def _move_missing_to_top(keys: Pointer, size: int, high: int) -> tuple[int, int]:
    for start in range(0, size, INTEGERS):
        block = load(keys, start)
        store(keys, start, where(block > 0, block, high + 1))
    return _extremes(keys, size)


@step
def _assign_slots(work: Workspace, keys: Pointer, size: int, low: int, high: int) -> int:
    """Fill `work.slots`, and give their number. The first and the last slot are never empty."""
    if high - low < SLOTS_PER_ENTRY * size:
        for start in range(0, size, INTEGERS):
            store(work.slots, start, load(keys, start) - low)
        return high - low + 1
    if size <= _FEW_ENTRIES:
        return _count_smaller_keys(keys, size, work.slots)
    return _count_smaller_bits(keys, size, low, high, work.slots, work.words, work.word_starts)


@step
def _count_smaller_keys(keys: Pointer, size: int, slots: Pointer) -> int:
    top = broadcast(0)
    for start in range(0, size, INTEGERS):
        block, smaller = load(keys, start), broadcast(0)
        for entry in range(size):
            smaller = where(block > keys[entry], smaller + 1, smaller)
        store(slots, start, smaller)
        top = where((counting_from(start) < size) & (smaller > top), smaller, top)
    return largest(top) + 1


@rare_step
def _count_smaller_bits(
    keys: Pointer, size: int, low: int, high: int, slots: Pointer, words: Pointer, starts: Pointer
) -> int:
    """Number the distinct keys by marking them in a bitmap, six bits of the key at a time."""
    shift = 0
    while (high - low) >> (shift + 6) >= SLOTS_PER_ENTRY * size:
        shift += 6
    width = ((high - low) >> (shift + 6)) + 1
    for entry in range(size):
        slots[entry] = (keys[entry] - low) >> (shift + 6)
    while shift >= 0:
        for word in range(width):
            words[word] = 0
        for entry in range(size):
            words[slots[entry]] |= 1 << ((keys[entry] - low) >> shift & 63)
        distinct = 0
        for word in range(width):
            starts[word] = distinct
            distinct += count_bits(words[word])
        for entry in range(size):
            word, bit = slots[entry], (keys[entry] - low) >> shift & 63
            slots[entry] = starts[word] + count_bits(words[word] & ~(-1 << bit))
        width, shift = distinct, shift - 6
    return width


@step
def _allowed_cuts(
    rules: Rules, work: Workspace, node: Node, width: int, missing: int
) -> tuple[int, int]:
    """The range of cuts with `min_bucket` observed rows on each side. Cut c follows slot c."""
    rows_in = work.word_starts
    for slot in range(width):
        rows_in[slot] = 0
    for entry in range(node.size):
        rows_in[work.slots[entry]] += node.counts[node.rows[entry]] if rules.merged else 1
    if missing >= 0:
        rows_in[missing] = 0
    first, seen = 0, rows_in[0]
    while seen < rules.min_bucket and first < width - 1:
        first += 1
        seen += rows_in[first]
    last, seen = width - 1, rows_in[width - 1]
    while seen < rules.min_bucket and last > 0:
        last -= 1
        seen += rows_in[last]
    return first, last


@step
def _best_variance_cut(
    work: Workspace, node: Node, width: int, first: int, last: int
) -> tuple[float, int]:
    for entry in range(node.size):
        add_pair(work.tally, work.slots[entry], work.terms, entry)
    total, weight = 0.0, 0.0
    for slot in range(width):
        total += work.tally[2 * slot]
        weight += work.tally[2 * slot + 1]
        work.tally[2 * slot] = work.tally[2 * slot + 1] = 0.0
        work.left_sums[slot], work.left_weights[slot] = total, weight
    best, best_cuts = broadcast(NO_SCORE), broadcast(0.0)
    for start in range(first, last, DOUBLES):
        left, left_weight = load(work.left_sums, start), load(work.left_weights, start)
        right, right_weight = broadcast(node.total) - left, broadcast(node.weight) - left_weight
        scores = left * left / left_weight + right * right / right_weight
        cuts = counting_from(float(start))
        better = (scores > best) & (cuts < last)
        best, best_cuts = where(better, scores, best), where(better, cuts, best_cuts)
    return _first_best(best, best_cuts)


@step
def _best_gini_cut(
    rules: Rules, work: Workspace, node: Node, width: int, first: int, last: int
) -> tuple[float, int]:
    for entry in range(node.size):
        slot = work.slots[entry]
        place = (slot & -DOUBLES) * node.n_present + work.classes[entry] * DOUBLES
        work.class_tally[place + (slot & (DOUBLES - 1))] += work.whole_weights[entry]
    # The last lane of each class's block carries its sum into the next block.
    carried = work.left_sums
    for place in range(node.n_present):
        store(carried, place * DOUBLES, 0.0)
    best, best_cuts = broadcast(NO_SCORE), broadcast(0.0)
    for start in range(0, width, DOUBLES):
        block = shifted(work.class_tally, start * node.n_present)
        left_weight = left_squares = right_squares = broadcast(0.0)
        for place in range(node.n_present):
            at = place * DOUBLES
            left = running_sums(take_whole_numbers(block, at)) + carried[at + DOUBLES - 1]
            store(carried, at, left)
            right = broadcast(work.class_totals[place]) - left
            class_weight = rules.class_weights[work.present[place]]
            left_weight = left_weight + left
            left_squares = left_squares + left * class_weight * left
            right_squares = right_squares + right * class_weight * right
        scores = left_squares / left_weight + right_squares / (broadcast(node.weight) - left_weight)
        cuts = counting_from(float(start))
        better = (scores > best) & (cuts < last) & (cuts > first - 1)
        best, best_cuts = where(better, scores, best), where(better, cuts, best_cuts)
    return _first_best(best, best_cuts)


@step
def _first_best(scores: Vector, cuts: Vector) -> tuple[float, int]:
    best = largest(scores)
    return best, int(smallest(where(scores < best, broadcast(float(_ABOVE_ALL)), cuts)))


@step
def _take_sides(work: Workspace, keys: Pointer, size: int, cut: int) -> tuple[int, int]:
    """Fill `work.sides`, and give the ranks on either side of the cut."""
    below, above = broadcast(0), broadcast(_ABOVE_ALL)
    for start in range(0, size, INTEGERS):
        block, slots = load(keys, start), load(work.slots, start)
        used = counting_from(start) < size
        store(work.sides, start, where(slots > cut, broadcast(1), 0))
        below = where(used & (slots < cut + 1) & (block > below), block, below)
        above = where(used & (slots > cut) & (block < above), block, above)
    return largest(below), smallest(above)


@rare_step
def _draw_cuts(stream: Pointer, low: float, high: float, cuts: Pointer, count: int) -> None:
    """Uniform thresholds, in ascending order."""
    for index in range(count):
        cuts[index] = draw_real(stream) * (high - low) + low
        place = index
        while place > 0 and cuts[place - 1] > cuts[place]:
            swap(cuts, place - 1, place)
            place -= 1
