"""A forest grown the slow and obvious way, for the engine to be held against."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

MASK = 2**64 - 1


class Twister:
    """The 64-bit Mersenne Twister, one word at a time."""

    def __init__(self, seed):
        words = [seed]
        for index in range(1, 312):
            words.append((6364136223846793005 * (words[-1] ^ words[-1] >> 62) + index) & MASK)
        self.words = deque(words, maxlen=312)

    def copy(self):
        twin = Twister(0)
        twin.words = self.words.copy()
        return twin

    def word(self):
        joined = self.words[0] >> 31 << 31 | self.words[1] & 2**31 - 1
        word = self.words[156] ^ joined >> 1 ^ (joined & 1) * 0xB5026F5AA96619E9
        self.words.append(word)
        word ^= word >> 29 & 0x5555555555555555
        word ^= word << 17 & 0x71D67FFFEDA60000
        word ^= word << 37 & 0xFFF7EEE000000000
        return word ^ word >> 43

    def below(self, bound):
        return self.word() * bound >> 64

    def real(self):
        return self.word() / 2**64


@dataclass
class Node:
    rows: list
    depth: int
    left: int = -1
    variable: int = -1
    threshold: float = math.nan
    missing_right: bool = False
    value: object = None
    gain: float = 0.0

    def goes_right(self, cell):
        return self.missing_right if math.isnan(cell) else cell > self.threshold


def add_up(values):
    """From left to right; the built-in sum compensates for rounding in newer Pythons."""
    total = 0.0
    for value in values:
        total = total + value
    return total


def grow_tree(x, y, settings, number, weights=None):
    """Tree `number` (from 0) as a list of nodes, for sampling with replacement or none."""
    n_rows, n_variables = x.shape
    stream = Twister((number + 1) * settings.seed % 2**32)
    weights = np.ones(n_rows) if weights is None else weights
    # Each row's weight, then its weighted response or its weight under its own class.
    responses = np.eye(settings.n_classes)[y] if settings.n_classes else y[:, None]
    terms = np.column_stack([weights, responses * weights[:, None]])
    rows = [row for row in range(n_rows) if weights[row] > 0]
    if settings.sample_size:
        rows = [rows[stream.below(len(rows))] for _ in range(settings.sample_size)]
    nodes = [Node(rows, 0)]
    for node in nodes:
        candidates = draw_candidates(stream, n_variables, settings.mtry)
        total = add_up(terms[node.rows])
        may_split = len(node.rows) > settings.min_node_size and node.depth != settings.max_depth
        is_pure = len(set(y[node.rows])) == 1
        best = -1
        for variable in candidates if may_split and not is_pure else ():
            for score, *cut in cuts(x[:, variable], terms, node.rows, total, settings):
                if score > best:
                    best, node.variable = score, variable
                    node.threshold, node.missing_right = cut
        if best >= 0:
            node.left, node.gain = len(nodes), best - side_score(total)
            nodes += [Node(side, node.depth + 1) for side in partition(x, node)]
        elif settings.kind == "classification":
            node.value = [commonest(total[1:], y, stream.copy() if settings.mtry else None)]
        elif may_split and is_pure and not settings.n_classes:
            node.value = [y[node.rows[0]]]
        else:
            node.value = total[1:] / total[0]
    return nodes


def draw_candidates(stream, count, mtry):
    if mtry is not None and mtry < count // 10:
        drawn = {}
        while len(drawn) < mtry:
            drawn[stream.below(count)] = None
        return list(drawn)
    order = list(range(count))
    for index in range(mtry or 0):
        other = int(index + stream.real() * (count - index))
        order[index], order[other] = order[other], order[index]
    return order[:mtry]


def side_score(sums):
    return add_up(sums[1:] * sums[1:]) / sums[0]


def cuts(column, terms, rows, total, settings):
    """(score, threshold, whether missing values go right) for each cut that is allowed."""
    missing = [row for row in rows if math.isnan(column[row])]
    groups = {}
    for row in rows:
        if not math.isnan(column[row]):
            groups.setdefault(float(column[row]), []).append(row)
    values = sorted(groups)
    for missing_right in (False, True) if missing else (False,):
        left, n_left = 0.0 if missing_right else add_up(terms[missing]), 0
        for below, above in pairwise(values):
            left, n_left = left + add_up(terms[groups[below]]), n_left + len(groups[below])
            if min(n_left, len(rows) - len(missing) - n_left) >= settings.min_bucket:
                middle = (below + above) / 2
                threshold = middle if below <= middle < above else below
                yield side_score(left) + side_score(total - left), threshold, missing_right


def partition(x, node):
    rows, front, back = list(node.rows), 0, len(node.rows)
    while front < back:
        if node.goes_right(x[rows[front], node.variable]):
            back -= 1
            rows[front], rows[back] = rows[back], rows[front]
        else:
            front += 1
    return rows[:front], rows[front:]


def commonest(counts, y, stream):
    leaders = list(np.flatnonzero(counts == counts.max()))
    if stream is None:
        return leaders[0]
    return sorted(leaders, key=list(y).index)[stream.below(len(leaders))]


def terminal_node(nodes, cells):
    number = 0
    while (node := nodes[number]).left >= 0:
        number = node.left + node.goes_right(cells[node.variable])
    return number
