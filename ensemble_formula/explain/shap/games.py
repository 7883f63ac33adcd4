"""Values found by predicting mixed rows, which take some variables from a background row."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from ...arrays import Floats, Mask, Positions
from ...formula import Design
from ...runtime.parallel import progress

# Variables, by their positions.
Players = tuple[int, ...]
Estimates = Callable[[pd.DataFrame], Floats]

_ROWS_AT_ONCE = 2**16
_CELLS_AT_ONCE = 2**23


@dataclass(frozen=True, eq=False)
class Game:
    """The rows to explain, and then the background rows, in one table of the model's variables.

    `outputs` are the columns of an estimate to explain: 0 for a number, or some classes.
    """

    table: pd.DataFrame
    n_rows: int
    outputs: Positions

    @property
    def variables(self) -> list[str]:
        return list(self.table.columns)

    @property
    def n_background(self) -> int:
        return len(self.table) - self.n_rows

    def of_rows(self, rows: Positions) -> "Game":
        """The same background, for some of the rows."""
        places = np.append(rows, np.arange(self.n_rows, len(self.table)))
        return Game(self.table.iloc[places].reset_index(drop=True), len(rows), self.outputs)

    def mixed(self, function: Estimates, others: Positions, own: Mask) -> Iterator[Floats]:
        """For each row in turn, what `function` gives its mixes: shape (mixes, ...).

        Mix k takes the variables `own[k]` from the row, and the rest from background `others[k]`.
        """
        arrays = {name: column.array for name, column in self.table.items()}
        size = max(min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(arrays)), 1)
        rows_at_once = max(size // len(own), 1)
        starts = range(0, self.n_rows, rows_at_once)
        with progress(len(starts), "SHAP values") as advance:
            for start in starts:
                rows = np.arange(start, min(start + rows_at_once, self.n_rows))[:, None]
                parts = []
                for first in range(0, len(own), size):
                    span = slice(first, first + size)
                    donors = self.n_rows + others[span]
                    columns = {
                        name: array.take(np.where(own[span, j], rows, donors).ravel())
                        for j, (name, array) in enumerate(arrays.items())
                    }
                    values = function(pd.DataFrame(columns, copy=False))
                    parts.append(values.reshape(len(rows), len(donors), *values.shape[1:]))
                yield from np.concatenate(parts, axis=1)
                advance()


def term_players(design: Design, variables: Sequence[str]) -> list[Players]:
    """The variables that each term reads."""
    place = {name: j for j, name in enumerate(variables)}
    read = [{place[name] for name in design.columns_of(each)} for each in design.variables]
    return [tuple(sorted(set().union(*(read[i] for i in t.variables)))) for t in design.terms]


def enumerated(game: Game, function: Estimates, parts: Sequence[Players]) -> Floats:
    """Exact values (rows, variables, outputs) of a sum whose parts read only the variables given.

    `function` gives the parts, with shape (rows, parts, outputs). Shapley's formula is applied to
    each by itself, so the work follows the largest part and not the number of variables.
    """
    whole = function(game.table)
    change = whole[: game.n_rows] - whole[game.n_rows :].mean(axis=0)
    values = np.zeros((game.n_rows, len(game.variables), whole.shape[2]))
    # By set of variables: the parts that it is a proper subset of.
    within: dict[Players, list[int]] = defaultdict(list)
    for part, players in enumerate(parts):
        values[:, players] += change[:, [part]] / max(len(players), 1)
        for size in range(1, len(players)):
            for subset in combinations(players, size):
                within[subset].append(part)
    if not within:
        return values
    own = np.zeros((len(within), len(game.variables)), bool)
    entries = []
    for k, (subset, holders) in enumerate(within.items()):
        own[k, subset] = True
        for part in holders:
            count, size = len(parts[part]), len(subset)
            share = 1 / math.comb(count, size)
            entries += [
                (k, part, j, share / size if j in subset else -share / (count - size))
                for j in parts[part]
            ]
    subsets, holders_, players_, shares = map(np.array, zip(*entries, strict=True))
    others = np.tile(np.arange(game.n_background), len(own))
    mixes = game.mixed(function, others, own.repeat(game.n_background, axis=0))
    for row, mixed in zip(values, mixes, strict=True):
        worth = mixed.reshape(len(own), game.n_background, *mixed.shape[1:]).mean(axis=1)
        np.add.at(row, players_, shares[:, None] * worth[subsets, holders_])
    return values


def permuted(game: Game, function: Estimates, players: Players, pairs: int, seed: int) -> Floats:
    """Values (rows, variables, outputs) from random orders of the variables, each also reversed.

    Every background row has the same number of orders, and the steps along an order add up to the
    whole change, so a row's values still sum to its prediction less the baseline. A pair is exact
    for interactions of two variables. All rows share the orders, so none depends on the others.
    """
    count, others = len(players), np.tile(np.arange(game.n_background), 2 * pairs)
    ranks = np.random.default_rng(seed).random((len(others) // 2, count)).argsort(axis=1)
    ranks = np.concatenate([ranks, count - 1 - ranks])
    own = np.zeros((len(ranks), count - 1, len(game.variables)), bool)
    own[:, :, players] = ranks[:, None] < np.arange(1, count)[:, None]
    whole = function(game.table)
    values = np.zeros((game.n_rows, len(game.variables), whole.shape[1]))
    path = np.empty((len(ranks), count + 1, whole.shape[1]))
    path[:, 0] = whole[game.n_rows + others]
    mixes = game.mixed(function, others.repeat(count - 1), own.reshape(-1, own.shape[2]))
    for row, mixed in enumerate(mixes):
        path[:, 1:-1], path[:, -1] = mixed.reshape(len(ranks), count - 1, -1), whole[row]
        steps = np.take_along_axis(np.diff(path, axis=1), ranks[..., None], axis=1)
        values[row, players] = steps.mean(axis=0)
    return values
