"""Exact values for a sum of trees."""

import math
from functools import cache, partial

import numpy as np

from ...arrays import Floats, Positions
from ...core.sums import TreeSum
from ...engines.forest.forest import Forest, variable_bits
from ...engines.forest.native.links import FLAG_BITS
from ...formula import Frame
from ...runtime.parallel import run_tasks
from .games import Game, term_players

_ROWS_AT_ONCE = 4096
_TREES_PER_TASK = 8


def tree_values(
    trees: TreeSum, game: Game, rows: Frame, background: Frame, threads: int | None
) -> Floats | None:
    """Shape (rows, variables, outputs); None if a split reads several variables, or is too deep."""
    by_term = term_players(rows.design, game.variables)
    read = [by_term[feature.term] for feature in rows.design.features]
    if any(len(each) != 1 for each in read):
        return None
    players = np.array(read, np.int64).ravel()
    totals = np.zeros((len(game.outputs), len(rows), len(game.variables)))
    weights = trees.weights / len(background)
    for (forest, x), (_, z) in zip(trees.inputs(rows), trees.inputs(background), strict=True):
        own, weights = weights[: forest.num_trees], weights[forest.num_trees :]
        for start in range(0, len(x), _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            block = np.ascontiguousarray(x[span].T)
            task = partial(_some_trees, forest, own, game, players, block, z)
            firsts = range(0, len(own), _TREES_PER_TASK)
            for part in run_tasks(task, firsts, threads=threads, label="SHAP values"):
                if part is None:
                    return None
                totals[:, span] += part
    return totals.transpose(1, 2, 0)


def _some_trees(
    forest: Forest,
    weights: Floats,
    game: Game,
    players: Positions,
    x: Floats,
    z: Floats,
    first: int,
) -> Floats | None:
    from .tree_kernel import BACKGROUND_AT_ONCE, MOST_ON_PATH, add_tree, depth_of

    shift, gains = FLAG_BITS + variable_bits(forest.n_variables), _gains(MOST_ON_PATH)
    starts = range(0, len(z), BACKGROUND_AT_ONCE)
    parts = [np.ascontiguousarray(z[start : start + BACKGROUND_AT_ONCE].T) for start in starts]
    totals = np.zeros((len(game.outputs), x.shape[1], len(game.variables)))
    for tree in range(first, min(first + _TREES_PER_TASK, len(weights))):
        start, end = forest.split_starts[tree : tree + 2]
        if start == end:
            continue
        links, cuts = forest.links[start:end].astype(np.int64), forest.thresholds[start:end].copy()
        held = forest.values_of(slice(start + tree, end + tree + 1))
        leaves = held == game.outputs if forest.kind == "classification" else held[:, game.outputs]
        leaves, depth = np.ascontiguousarray(leaves * weights[tree]), depth_of(links, shift)
        for part in parts:
            if not add_tree(links, cuts, leaves, shift, depth, players, x, part, gains, totals):
                return None
    return totals


@cache
def _gains(most: int) -> Floats:
    sizes = range(most + 1)
    return np.array([[a and 1 / (a * math.comb(a + b, a)) for a in sizes] for b in sizes], float)
