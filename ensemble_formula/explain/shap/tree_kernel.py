"""Exact interventional SHAP values of trees, a leaf at a time.

Take a row x, a background row z and a leaf. Say that a row *fails* a variable if some split on
that variable sends it off the path to the leaf. A mix of x and z reaches the leaf only if no
variable fails both, and then only if it takes from x the a variables that z fails, and from z the
b that x fails. Each of the a gains (a-1)! b! / (a+b)! of the leaf's value, and each of the b loses
a! (b-1)! / (a+b)! of it (Lundberg and others 2020).

So a row matters to a leaf only through the set that it fails, held as bits. All rows go down a
tree together, rows that fail the same set share one sum over the background, and a row is dropped
from a branch once no background row can complete it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...engines.forest.native.compiling import count_bits
from ...engines.forest.native.links import FLAG_BITS, MISSING_RIGHT
from ...runtime.kernel_cache import compiled

Integers = NDArray[np.int64]

# Sets are the bits of integers: two for the background rows, one for the variables on a path.
BACKGROUND_AT_ONCE = 128
MOST_ON_PATH = 63
_REMEMBERED = 4096


class _Turn(NamedTuple):
    """One side of a split, 1 for the right, whose variable has this place on the path."""

    cut: float
    gap_side: int
    side: int
    place: int


def _kernel(function: Any) -> Any:
    return compiled(function, nogil=True, error_model="numpy")


@_kernel
def depth_of(links: Integers, shift: int) -> int:
    """The most splits on a path through one tree. `shift` is where a link's child begins."""
    depth, start, end = 0, 0, min(len(links), 1)
    while start < end:
        last = links[end - 1]
        depth, start, end = depth + 1, end, (last >> shift) + (last & 1) + (last >> 1 & 1)
    return depth


@_kernel
def add_tree(
    links: Integers,
    thresholds: Floats,
    leaves: Floats,
    shift: int,
    depth: int,
    players: Integers,
    x: Floats,
    z: Floats,
    gains: Floats,
    totals: Floats,
) -> bool:
    """Add one tree's values, summed over `z`, to `totals`. False if a path has too many variables.

    `x` and `z` are (features, rows), `players` is each feature's variable, `leaves` is (leaves,
    outputs), `totals` is (outputs, rows, variables), and `gains[b, a]` is (a-1)! b! / (a+b)!.
    """
    n, m = x.shape[1], z.shape[1]
    # By level of the path: the rows still alive, what each fails, and who can complete it.
    counts, widths = np.zeros(depth + 1, np.int64), np.zeros(depth + 1, np.int64)
    alive = np.empty((depth + 1, n, 4), np.int64)
    z_fails = np.zeros((depth + 1, m), np.int64)
    # By level and place on the path: the background rows that do not fail that variable.
    passing = np.empty((depth + 1, MOST_ON_PATH + 1, 2), np.int64)
    splits, sides = np.zeros(depth + 1, np.int64), np.zeros(depth + 1, np.int64)
    on_path = np.zeros(MOST_ON_PATH + 1, np.uint64)
    keys = np.full((_REMEMBERED, 2), -1, np.int64)
    remembered = np.empty(_REMEMBERED * min(depth, MOST_ON_PATH, totals.shape[2]))
    everyone = np.zeros(2, np.int64)
    for k in range(m):
        everyone[k >> 6] |= 1 << (k & 63)
    for i in range(n):
        alive[0, i, 0], alive[0, i, 1] = i, 0
        alive[0, i, 2], alive[0, i, 3] = everyone[0], everyone[1]
    counts[0], level = n, 0
    while level >= 0:
        side = sides[level]
        if side == 2:
            level -= 1
            continue
        sides[level] += 1
        link = links[splits[level]]
        feature = (link & (1 << shift) - 1) >> FLAG_BITS
        width, place = widths[level], 0
        while place < width and on_path[place] != np.uint64(players[feature]):
            place += 1
        above, below = passing[level], passing[level + 1]
        for s in range(width):
            below[s, 0], below[s, 1] = above[s, 0], above[s, 1]
        if place == width:
            if width == MOST_ON_PATH:
                return False
            on_path[place], width = players[feature], width + 1
            below[place, 0], below[place, 1] = everyone[0], everyone[1]
        turn = _Turn(thresholds[splits[level]], int(link & MISSING_RIGHT != 0), side, place)
        fails, rows = z_fails[level + 1], alive[level + 1]
        _fail_background(z[feature], turn, z_fails[level], fails, below[place])
        kept = _keep_rows(x[feature], turn, alive[level, : counts[level]], below[place], rows)
        child = (link >> shift) + (side & link)
        if kept and link >> side & 1:
            level += 1
            splits[level], sides[level], widths[level], counts[level] = child, 0, width, kept
        elif kept:
            leaf = 2 * splits[level] + side + 1 - child
            path = on_path[:width]
            _add_leaf(leaf, leaves[leaf], path, rows[:kept], fails, gains, keys, remembered, totals)
    return True


@_kernel
def _strays(value: float, turn: _Turn) -> int:
    return (turn.gap_side if value != value else int(value > turn.cut)) ^ turn.side


@_kernel
def _fail_background(
    column: Floats, turn: _Turn, before: Integers, fails: Integers, passing: Integers
) -> None:
    for word in range(2):
        lost = 0
        for bit in range(min(len(column) - 64 * word, 64)):
            k = np.uint64(64 * word + bit)
            off = _strays(column[k], turn)
            fails[k] = before[k] | off << turn.place
            lost |= off << bit
        passing[word] &= ~lost


@_kernel
def _keep_rows(
    column: Floats, turn: _Turn, rows: Integers, passing: Integers, kept: Integers
) -> int:
    """A row is its number, the set that it fails, and two words of the rows that complete it."""
    count, low, high = 0, passing[0], passing[1]
    for i in range(len(rows)):
        row = rows[i, 0]
        failed = rows[i, 1] | _strays(column[np.uint64(row)], turn) << turn.place
        spared = (failed >> turn.place & 1) - 1
        first, second = rows[i, 2] & (low | spared), rows[i, 3] & (high | spared)
        k = np.uint64(count)
        kept[k, 0], kept[k, 1], kept[k, 2], kept[k, 3] = row, failed, first, second
        count += first | second != 0
    return count


@_kernel
def _add_leaf(
    leaf: int,
    values: Floats,
    path: NDArray[np.uint64],
    rows: Integers,
    z_fails: Integers,
    gains: Floats,
    keys: Integers,
    remembered: Floats,
    totals: Floats,
) -> None:
    """`remembered` has the shares for the leaf and set in `keys`. Unsigned indices are quicker."""
    width = len(path)
    for i in range(len(rows)):
        row, failed = np.uint64(rows[i, 0]), rows[i, 1]
        slot = (failed ^ failed >> 12 ^ failed >> 24) & _REMEMBERED - 1
        start = slot * width
        if keys[slot, 0] != leaf or keys[slot, 1] != failed:
            keys[slot, 0], keys[slot, 1] = leaf, failed
            for place in range(width):
                remembered[np.uint64(start + place)] = 0.0
            b, loss = count_bits(failed), 0.0
            for word in range(2):
                others = rows[i, 2 + word]
                while others:
                    own = z_fails[64 * word + _lowest(others)]
                    others &= others - 1
                    a = count_bits(own)
                    gain, loss = gains[b, a], loss + gains[a, b]
                    while own:
                        remembered[np.uint64(start + _lowest(own))] += gain
                        own &= own - 1
            for place in range(width):
                remembered[np.uint64(start + place)] -= loss * (failed >> place & 1)
        for output in range(len(values)):
            value = values[output]
            if value != 0:
                for place in range(width):
                    totals[output, row, path[place]] += value * remembered[np.uint64(start + place)]


@_kernel
def _lowest(bits: int) -> int:
    return count_bits((bits & -bits) - 1)
