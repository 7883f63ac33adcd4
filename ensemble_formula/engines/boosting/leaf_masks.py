"""Sums many small trees of LightGBM's, several times as fast as it does.

A row holds a bit for each of a tree's leaves, and every split clears the leaves on the side that
the row would not take. One bit is left. Nothing branches, so many rows go through at once.
"""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Mask, Positions
from ...errors import EnsembleFormulaError
from ...runtime.kernel_cache import compiled

MOST_LEAVES = 64
_ROWS_PER_BLOCK = 256
# A de Bruijn sequence: times a single bit, its top six bits differ for each of the 64.
_SEQUENCE = 0x03F79D71B4CB0A89
_SLOTS = [(_SEQUENCE << leaf) % 2**64 >> 58 for leaf in range(MOST_LEAVES)]
_LINE = re.compile(r"^(\w+)=(.*)$", re.MULTILINE)


class LeafMasks(NamedTuple):
    # Where each tree's splits start, and for each split its feature and threshold.
    starts: Positions
    features: Positions
    thresholds: Floats
    missing_left: Mask
    # Shape (splits, 2): the leaves that stay if a row goes left, and if it goes right.
    staying: NDArray[np.uint64]
    # Shape (splits, 2): a factor's span of `levels`, which has a bit for each that goes left.
    spans: Positions
    levels: Positions
    # Shape (trees, MOST_LEAVES), by slot.
    values: Floats


def leaf_masks(text: str) -> LeafMasks:
    """From LightGBM's text, for trees with constant leaves and no zeros as missing values."""
    trees = [dict(_LINE.findall(each)) for each in text.split("end of trees")[0].split("Tree=")[1:]]
    starts, staying, spans, levels = [0], list[tuple[int, int]](), [], list[int]()
    values = np.zeros((len(trees), MOST_LEAVES))
    for tree, own in zip(trees, values, strict=True):
        leaves = _numbers(tree, "leaf_value")
        if len(leaves) > MOST_LEAVES:
            raise EnsembleFormulaError(f"A boosted tree has over {MOST_LEAVES} leaves. Fit again.")
        own[_SLOTS[: len(leaves)]] = leaves
        staying += _staying(_numbers(tree, "left_child", int), _numbers(tree, "right_child", int))
        starts.append(len(staying))
        ends = list(pairwise(len(levels) + end for end in _numbers(tree, "cat_boundaries", int)))
        levels += _numbers(tree, "cat_threshold", int)
        splits = zip(_numbers(tree, "decision_type", int), _numbers(tree, "threshold"), strict=True)
        spans += [ends[int(threshold)] if kind & 1 else (0, 0) for kind, threshold in splits]
    features, thresholds, kinds = (
        np.array([value for tree in trees for value in _numbers(tree, name, read)], read)
        for name, read in (("split_feature", int), ("threshold", float), ("decision_type", int))
    )
    # A split that met no missing value reads one as 0.
    missing_left = np.where(kinds >> 2 == 2, kinds & 2 > 0, thresholds >= 0)
    return LeafMasks(
        np.array(starts),
        features,
        thresholds,
        missing_left,
        np.array(staying, np.uint64).reshape(-1, 2),
        np.array(spans, np.int64).reshape(-1, 2),
        np.array(levels, np.int64),
        values,
    )


def _numbers(tree: dict[str, str], name: str, read: type = float) -> list[Any]:
    return list(map(read, tree.get(name, "").split()))


def _staying(lefts: list[int], rights: list[int]) -> list[tuple[int, int]]:
    """A child is a later split, or ~k for leaf k."""
    below, staying = [0] * len(lefts), []
    for split in reversed(range(len(lefts))):
        left, right = (1 << ~c if c < 0 else below[c] for c in (lefts[split], rights[split]))
        below[split] = left | right
        staying.append((~right % 2**64, ~left % 2**64))
    return staying[::-1]


def sum_trees(masks: LeafMasks, features: Floats, outputs: int) -> Floats:
    """Shape (rows, outputs). The trees take the outputs in turn."""
    if masks.features.max(initial=-1) >= features.shape[1]:
        raise EnsembleFormulaError("A boosted tree reads a column that is not there. Fit again.")
    sums = np.zeros((outputs, len(features)))
    _sum_trees(masks, np.ascontiguousarray(features), sums)
    return sums.T


def _in_blocks(masks: LeafMasks, rows: Floats, sums: Floats) -> None:
    for first in range(0, len(rows), _ROWS_PER_BLOCK):
        block = rows[first : first + _ROWS_PER_BLOCK].T.copy()
        size = block.shape[1]
        bits = np.empty(size, np.uint64)
        for tree in range(len(masks.values)):
            splits = masks.starts[tree + 1] - masks.starts[tree]
            bits[:] = ~np.uint64(0) >> np.uint64(MOST_LEAVES - 1 - splits)
            for split in range(masks.starts[tree], masks.starts[tree + 1]):
                feature, threshold = masks.features[split], masks.thresholds[split]
                left, right = masks.staying[split, 0], masks.staying[split, 1]
                start, stop = masks.spans[split, 0], masks.spans[split, 1]
                if stop > start:
                    for i in range(size):
                        known = 0 <= block[feature, i] < 32 * (stop - start)
                        level = int(block[feature, i]) if known else 0
                        chosen = masks.levels[start + (level >> 5)] >> (level & 31) & 1
                        bits[i] &= left if known & (chosen == 1) else right
                elif masks.missing_left[split]:
                    for i in range(size):
                        bits[i] &= right if block[feature, i] > threshold else left
                else:
                    for i in range(size):
                        bits[i] &= left if block[feature, i] <= threshold else right
            total, values = sums[tree % len(sums), first:], masks.values[tree]
            for i in range(size):
                total[i] += values[bits[i] * np.uint64(_SEQUENCE) >> np.uint64(58)]


_sum_trees = compiled(_in_blocks, nogil=True)
