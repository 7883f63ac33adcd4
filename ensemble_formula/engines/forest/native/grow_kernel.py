"""Growing trees breadth first, drawing and ordering rows exactly as ranger does."""

import numpy as np
from numpy.typing import NDArray

from .compiling import (
    Pointer,
    address,
    addresses,
    choose,
    kernel,
    prefetch,
    rare_step,
    shifted,
    step,
)
from .generator import STREAM_LENGTH, draw_below, draw_distinct, peek_below
from .layout import Output, Rules, Table, Workspace
from .links import FLAG_BITS, MISSING_RIGHT
from .splitting import NO_SCORE, PREFETCH_DISTANCE, Node, Split, best_split


@kernel
def grow_trees(
    table: Table,
    rules: Rules,
    memory: Workspace,
    output: Output,
    streams: NDArray[np.uint64],
    samples: NDArray[np.int32],
    counts: NDArray[np.int32],
    pools: NDArray[np.int32],
    stop: NDArray[np.uint8],
) -> None:
    """Grow a tree for each row of `streams`, `samples`, `counts` and `pools` (of variables).

    Gives up, leaving nothing of use, once another thread sets `stop[0]`.
    """
    data, how, work, out = addresses(table), addresses(rules), addresses(memory), addresses(output)
    first_split = 0
    for tree in range(len(streams)):
        count = shifted(address(counts), tree * table.n_rows)
        sample = shifted(address(samples), tree * samples.shape[1])
        _fill_root(data, how, work, sample, samples.shape[1], count)
        leaf_width = 1 if rules.votes else max(rules.n_classes, 1)
        own = Output(
            shifted(out.links, first_split),
            shifted(out.thresholds, first_split),
            shifted(out.leaf_values, (first_split + tree) * leaf_width),
            shifted(out.split_counts, tree),
            shifted(out.gains, tree * out.gain_step),
            out.gain_step,
        )
        stream = shifted(address(streams), tree * STREAM_LENGTH)
        pool = shifted(address(pools), tree * rules.pool_size)
        _grow_tree(data, how, work, own, stream, count, pool, address(stop))
        first_split += out.split_counts[tree]


@step
def _fill_root(
    table: Table, rules: Rules, work: Workspace, sample: Pointer, sample_size: int, counts: Pointer
) -> None:
    size = 0
    for index in range(table.n_rows if rules.merged else sample_size):
        row = index if rules.merged else sample[index]
        weight = float(counts[row]) if rules.merged else 1.0
        if rules.weighted:
            weight *= table.weights[row]
        work.rows[size] = row
        work.pairs[2 * size], work.pairs[2 * size + 1] = table.y[row], weight
        size += weight > 0
    work.sizes[0] = size


@step
def _grow_tree(
    table: Table,
    rules: Rules,
    work: Workspace,
    out: Output,
    stream: Pointer,
    counts: Pointer,
    pool: Pointer,
    stop: Pointer,
) -> None:
    number, splits, depth, level_end = 0, 0, 0, 1
    # Each level is read from one half of `rows` and `pairs`, and its children fill the other.
    source, target = 0, work.capacity
    while number <= 2 * splits:
        if number == level_end:
            depth, level_end = depth + 1, 2 * splits + 1
            source, target = depth % 2 * work.capacity, (depth + 1) % 2 * work.capacity
        size = work.sizes[number]
        rows, pairs = shifted(work.rows, source), shifted(work.pairs, 2 * source)
        source += size
        tried = _draw_candidates(rules, work, stream, pool)
        node, pure = _summarize(table, rules, work, rows, pairs, size, counts)
        may_split = depth != rules.max_depth and _n_rows(rules, node) > rules.min_node_size
        split = Split(NO_SCORE, 0, 0, 0, 0, 0.0)
        if may_split and not pure:
            split = best_split(table, rules, work, node, tried, stream, stop)

        parent, side = (number - 1) >> 1, (number - 1) & 1
        if side == 0:
            out.links[parent] |= splits << (FLAG_BITS + rules.variable_bits)
        if split.score == NO_SCORE:
            leaf = number - splits
            if rules.n_classes:
                _write_class_leaf(rules, work, node, stream, out.leaf_values, leaf)
            else:
                out.leaf_values[leaf] = pairs[0] if may_split and pure else node.total / node.weight
        else:
            if number:
                out.links[parent] |= 1 << side
            out.links[splits] = split.variable << FLAG_BITS | split.missing_right * MISSING_RIGHT
            out.thresholds[splits] = split.threshold
            work.neighbours[2 * splits], work.neighbours[2 * splits + 1] = split.below, split.above
            if out.gain_step:
                out.gains[split.variable] += split.score - _unsplit_score(rules, work, node)
            left = _partition(rules, work, node, pairs, target)
            work.sizes[2 * splits + 1], work.sizes[2 * splits + 2] = left, size - left
            splits, target = splits + 1, target + size
        number += 1
    out.split_counts[0] = splits
    if not rules.random_splits:
        _set_midpoints(table, rules, work, out)


@step
def _set_midpoints(table: Table, rules: Rules, work: Workspace, out: Output) -> None:
    """Done last, in one loop, so that the waits for scattered values overlap."""
    for split in range(out.split_counts[0]):
        variable = out.links[split] >> FLAG_BITS & (1 << rules.variable_bits) - 1
        values = shifted(table.values, table.value_starts[variable])
        below, above = values[work.neighbours[2 * split]], values[work.neighbours[2 * split + 1]]
        middle = (below + above) / 2
        out.thresholds[split] = middle if below <= middle < above else below


@step
def _draw_candidates(rules: Rules, work: Workspace, stream: Pointer, pool: Pointer) -> int:
    """Fill `work.candidates`, and give their number."""
    drawn = rules.mtry or rules.pool_size
    if rules.mtry == 0:
        for index in range(drawn):
            work.candidates[index] = index
    elif rules.redraws:
        is_taken = work.order
        for index in range(drawn):
            place = draw_below(stream, rules.pool_size)
            while is_taken[place]:
                place = draw_below(stream, rules.pool_size)
            work.candidates[index], is_taken[place] = place, 1
        for index in range(drawn):
            is_taken[work.candidates[index]] = 0
    else:
        draw_distinct(stream, work.candidates, rules.pool_size, drawn)
    for index in range(drawn):
        work.candidates[index] = pool[work.candidates[index]]
    for index in range(rules.n_always_tried):
        work.candidates[drawn + index] = rules.always_tried[index]
    return drawn + rules.n_always_tried


@step
def _summarize(
    table: Table,
    rules: Rules,
    work: Workspace,
    rows: Pointer,
    pairs: Pointer,
    size: int,
    counts: Pointer,
) -> tuple[Node, bool]:
    """Fill `work.terms` and the class tables. Also tells whether all responses are equal."""
    total, weight, pure = 0.0, 0.0, True
    shorts_per_row = table.row_step * table.shorts_per_rank
    for entry in range(size):
        # A small node has too few rows to fetch ahead for itself, so the nodes before it do.
        if size < 4 * PREFETCH_DISTANCE:
            prefetch(table.short_ranks, rows[entry + 2 * PREFETCH_DISTANCE] * shorts_per_row)
        response, entry_weight = pairs[2 * entry], pairs[2 * entry + 1]
        term = response * entry_weight
        work.terms[2 * entry], work.terms[2 * entry + 1] = term, entry_weight
        total, weight = total + term, weight + entry_weight
        pure &= response == pairs[0]
    n_present = _list_classes(rules, work, pairs, size) if rules.n_classes else 0
    return Node(rows, counts, size, total, weight, n_present), pure


@step
def _list_classes(rules: Rules, work: Workspace, pairs: Pointer, size: int) -> int:
    """Number the node's own classes, so that absent ones cost nothing in the search."""
    totals = work.class_tally
    for entry in range(size):
        number, weight = int(pairs[2 * entry]), int(pairs[2 * entry + 1])
        work.classes[entry], work.whole_weights[entry] = number, weight
        totals[number] += weight
    n_present = 0
    for number in range(rules.n_classes):
        total, totals[number] = totals[number], 0
        work.class_places[number] = n_present
        work.present[n_present], work.class_totals[n_present] = number, total
        n_present += total > 0
    for entry in range(size if n_present < rules.n_classes else 0):
        work.classes[entry] = work.class_places[work.classes[entry]]
    return n_present


@step
def _n_rows(rules: Rules, node: Node) -> float:
    """The node's rows, repeats counted, as far as is needed to compare with `min_node_size`."""
    if not rules.weighted:
        return node.weight
    rows = 0.0
    for entry in range(min(node.size, rules.min_node_size + 1)):
        rows += node.counts[node.rows[entry]]
    return rows


@step
def _unsplit_score(rules: Rules, work: Workspace, node: Node) -> float:
    squares = 0.0 if rules.n_classes else node.total * node.total
    for place in range(node.n_present):
        total = work.class_totals[place]
        squares += rules.class_weights[work.present[place]] * total * total
    return squares / node.weight


@rare_step
def _write_class_leaf(
    rules: Rules, work: Workspace, node: Node, stream: Pointer, leaf_values: Pointer, leaf: int
) -> None:
    if not rules.votes:
        shares = shifted(leaf_values, leaf * rules.n_classes)
        for label in range(rules.n_classes):
            shares[label] = 0.0
        for place in range(node.n_present):
            shares[rules.class_labels[work.present[place]]] = work.class_totals[place] / node.weight
        return
    leaders, n_leaders, most = work.class_places, 0, -1.0
    for place in range(node.n_present):
        weight = work.class_totals[place] * rules.class_weights[work.present[place]]
        if weight > most:
            n_leaders, most = 0, weight
        if weight == most:
            leaders[n_leaders] = work.present[place]
            n_leaders += 1
    chosen = peek_below(stream, n_leaders) if n_leaders > 1 and rules.mtry else 0
    leaf_values[leaf] = rules.class_labels[leaders[chosen]]


@step
def _partition(rules: Rules, work: Workspace, node: Node, pairs: Pointer, target: int) -> int:
    """Copy the entries to the next level, left child first, and give the left child's size."""
    new_rows, new_pairs = shifted(work.rows, target), shifted(work.pairs, 2 * target)
    front, back, entry, side = 0, node.size - 1, 0, work.sides[0]
    for _ in range(node.size):
        place = choose(side, back, front)
        new_rows[place] = node.rows[entry]
        new_pairs[2 * place], new_pairs[2 * place + 1] = pairs[2 * entry], pairs[2 * entry + 1]
        if rules.merged:
            entry, following = entry + 1, work.sides[entry + 1]
        else:
            # ranger swaps a right-going row with the last unsettled one, and looks at that next.
            entry = choose(side, back, front + 1)
            following = choose(side, work.sides[back], work.sides[front + 1])
        front, back, side = front + 1 - side, back - side, following
    return front
