"""One tree as people read it: the rows in each node, and the conditions that lead there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...engines.forest import Nodes
from ...formula import Design
from ...formula.values.vectors import SECONDS_PER_DAY
from ...render.number_format import format_number
from ..forest.ranger_factors import LevelNumbers

_SECONDS_PER_UNIT = {"date": SECONDS_PER_DAY, "timestamp": 1}


@dataclass(frozen=True, eq=False)
class Contents:
    """What training rows some nodes hold."""

    n: NDArray[np.int64]
    weight: Floats
    value: Floats  # (nodes, 1) means, or (nodes, classes) shares
    squares: Floats  # of the deviations from the mean; 0 for classes


class Layout:
    """The shape of a tree whose nodes are numbered breadth first from 0."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.is_leaf = nodes.left < 0
        self.parent = np.append(-1, np.flatnonzero(~self.is_leaf).repeat(2))
        splits_through = (~self.is_leaf).cumsum()
        self.level_starts = [0, 1]
        while self.level_starts[-1] < len(self.parent):
            self.level_starts.append(2 * int(splits_through[self.level_starts[-1] - 1]) + 1)
        self.depth = np.arange(len(self.level_starts) - 1).repeat(np.diff(self.level_starts))

    def count_down_to(self, depth: int) -> int:
        """How many nodes lie no deeper than this."""
        return self.level_starts[min(depth + 1, len(self.level_starts) - 1)]

    def depth_first(self, count: int) -> Iterator[int]:
        """The first `count` nodes, each followed by those below it."""
        waiting = [0]
        while waiting:
            yield (node := waiting.pop())
            if 0 < (left := int(self.nodes.left[node])) < count:
                waiting += [left + 1, left]

    def contents(self, leaves: Contents) -> Contents:
        """Every node's contents, pooled from the leaves upward."""
        size = len(self.parent)
        n, (weight, squares) = np.zeros(size, np.int64), np.zeros((2, size))
        value = np.zeros((size, leaves.value.shape[1]))
        n[self.is_leaf], weight[self.is_leaf] = leaves.n, leaves.weight
        value[self.is_leaf], squares[self.is_leaf] = leaves.value, leaves.squares
        for start, stop in zip(self.level_starts[-2:0:-1], self.level_starts[:1:-1], strict=True):
            left, right = slice(start, stop, 2), slice(start + 1, stop, 2)
            parents = self.parent[left]
            n[parents], weight[parents] = n[left] + n[right], weight[left] + weight[right]
            share, gap = weight[right] / weight[parents], value[right] - value[left]
            value[parents] = value[left] + share[:, None] * gap
            between = weight[left] * share * gap[:, 0] ** 2
            squares[parents] = squares[left] + squares[right] + between
        return Contents(n, weight, value, squares)


class Range(NamedTuple):
    """The values of one variable that reach a node."""

    above: float | None = None
    up_to: float | None = None
    missing: bool = True


class Conditions:
    """Writes the conditions of the first `count` nodes."""

    def __init__(
        self,
        layout: Layout,
        count: int,
        design: Design,
        level_numbers: LevelNumbers,
        had_missing: tuple[int, ...],
        digits: int = 7,
        scipen: int = 0,
    ) -> None:
        self._design, self._numbers = design, dict(level_numbers)
        self._digits, self._scipen = digits, scipen
        self._had_missing = [
            not set(had_missing).isdisjoint(design.terms[feature.term].variables)
            for feature in design.features
        ]
        nodes, parents = layout.nodes, layout.parent[1:count]
        self._columns = [-1, *nodes.variable[parents].tolist()]
        self._ranges: list[dict[int, Range]] = [{}]
        splits = (parents, nodes.threshold[parents], nodes.missing_right[parents])
        for node, (parent, cut, missing_right) in enumerate(zip(*splits, strict=True), start=1):
            column, is_left = self._columns[node], node % 2 == 1
            above, up_to, missing = self._ranges[parent].get(column, Range())
            above, up_to = (above, float(cut)) if is_left else (float(cut), up_to)
            narrowed = Range(above, up_to, missing and missing_right != is_left)
            self._ranges.append(self._ranges[parent] | {column: narrowed})

    def last(self, node: int) -> str:
        """The condition that parts a node from its sibling."""
        if node == 0:
            return "root"
        column = self._columns[node]
        reached = self._ranges[node][column]
        if self._design.features[column].levels is None:
            reached = reached._replace(above=None) if node % 2 else reached._replace(up_to=None)
        return self._text(column, reached)

    def every(self, node: int) -> str:
        """All conditions on the way to a node, one for each variable."""
        texts = [self._text(*each, enclosed=True) for each in self._ranges[node].items()]
        return " & ".join(texts) or "root"

    def _text(self, column: int, reached: Range, enclosed: bool = False) -> str:
        feature, (above, up_to, missing) = self._design.features[column], reached
        if feature.levels is not None:
            numbers = self._numbers.get(column, np.arange(len(feature.levels)))
            inside = (above is None or numbers > above) & (up_to is None or numbers <= up_to)
            levels = [feature.levels[code] for code in np.flatnonzero(inside)]
            text = f"{feature.name} = {', '.join(levels)}"
        elif up_to is None:
            text = f"{feature.name} > {self._cut(column, above)}"
        else:
            lower = "" if above is None else f"{self._cut(column, above)} < "
            text = f"{lower}{feature.name} <= {self._cut(column, up_to)}"
        if missing and self._had_missing[column]:
            return f"({text} or NA)" if enclosed else f"{text} or NA"
        return text

    def _cut(self, column: int, cut: float | None) -> str:
        assert cut is not None
        source = self._design.columns.get(self._design.features[column].name)
        if source is not None and source.kind in _SECONDS_PER_UNIT:
            whole = math.floor(cut) * _SECONDS_PER_UNIT[source.kind]
            return str(pd.Timestamp(np.datetime64(whole, "s"))).removesuffix(" 00:00:00")
        # A cut between whole numbers must keep its half, however long they are.
        whole_digits = len(f"{abs(cut):.0f}")
        return format_number(cut, max(self._digits, min(whole_digits + 1, 15)), self._scipen)
