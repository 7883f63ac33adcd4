"""Growing trees on one set of rows many times, with its factors' levels in a useful order.

The engine splits numbers. Each tree therefore numbers the levels of an unordered factor by their
responses in its own sample, which leaves nothing of the other rows in it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...core.training import Training
from ...engines.forest import Forest, Grown, Kind, Predictors, Settings, grow, prepare
from ...formula import Design, Frame
from ..features import feature_names, unordered_factors
from ..forest.ranger_factors import LevelNumbers, as_codes

_ONE_TREE_ON_ALL_ROWS = Settings()


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees that number the levels alike. A factor that is not listed keeps its codes."""

    forest: Forest
    level_numbers: LevelNumbers


class Grower:
    """Ranks the predictors once, for any number of trees."""

    def __init__(
        self, training: Training, shape: dict[str, Any], order_levels: bool, threads: int | None
    ) -> None:
        feature_names(training.frame.design)
        y = training.response
        self._shape, self._threads = shape, threads
        self._n_classes = len(training.kind.classes)
        self._origin = 0 if self._n_classes else _origin(y[training.weights_or_ones > 0])
        self._y = y - self._origin
        self._predictors = prepare(training.frame.whole_variables(), threads)
        factors = unordered_factors(training.frame.design) if order_levels else {}
        self._level_counts = {column: count for column, count in factors.items() if count > 2}
        # Each row's level from 1, and 0 where it is missing, as in the engine's ranks.
        self._levels = {i: as_codes(self._predictors.x[:, i]) + 1 for i in self._level_counts}
        if self._levels:
            self._predictors = _with_every_level(self._predictors, self._level_counts)

    @property
    def orders_levels(self) -> bool:
        """If so, trees with different samples or weights must be grown one at a time."""
        return bool(self._levels)

    def settings(self, voting: bool, draws: Settings = _ONE_TREE_ON_ALL_ROWS) -> Settings:
        """A voting tree keeps each leaf's class, and not its shares."""
        for_classes: Kind = "classification" if voting else "probability"
        kind: Kind = for_classes if self._n_classes else "regression"
        return replace(
            draws, kind=kind, n_classes=self._n_classes, importance="impurity", **self._shape
        )

    def grow(
        self,
        settings: Settings,
        weights: Floats | None,
        sample: NDArray[np.integer] | slice = slice(None),
        label: str | None = None,
    ) -> tuple[Trees, Grown, Floats]:
        """Also gives the matrix that the trees saw. `sample` is what `settings` will draw."""
        predictors, numbers, threads = self._predictors, [], self._threads
        if self._levels:
            x, ranks = predictors.x.copy("F"), predictors.ranks.copy()
            y = self._y[sample]
            scaled = None if weights is None else weights[sample] / weights.max()
            for column, levels in self._levels.items():
                rank_of = self._rank_levels(levels[sample], self._level_counts[column], y, scaled)
                number_of = rank_of - 1.0
                number_of[0] = np.nan
                ranks[column], x[:, column] = rank_of[levels], number_of[levels]
                numbers.append((column, number_of[1:]))
            predictors = replace(predictors, x=x, ranks=ranks)
        grown = grow(predictors, self._y, settings, weights=weights, threads=threads, label=label)
        if self._origin:
            for estimates in grown.forest.leaf_values, grown.out_of_bag:
                if estimates is not None:
                    estimates += self._origin
        return Trees(grown.forest, tuple(numbers)), grown, predictors.x

    def _rank_levels(
        self, levels: NDArray[np.intp], count: int, y: NDArray[Any], weights: Floats | None
    ) -> NDArray[Any]:
        """Ranks by mean response or, among classes, along the shares' first principal axis.

        A level without rows shares the rank of the one nearest the average.
        """
        sizes = np.bincount(levels, weights, count + 1)[1:]
        sums: NDArray[Any]
        if (width := self._n_classes) > 2:
            sums = np.bincount(levels * width + y, weights, (count + 1) * width)
            sums = sums.reshape(-1, width)[1:]
        else:
            sums = np.bincount(levels, y if weights is None else weights * y, count + 1)[1:, None]
        ranks, (seen,) = np.ones(count + 1, self._predictors.ranks.dtype), sizes.nonzero()
        if len(seen):
            offsets = sums[seen] / sizes[seen, None] - sums.sum(axis=0) / sizes.sum()
            keys = offsets @ _first_axis(offsets, sizes[seen]) if width > 2 else offsets[:, 0]
            of_seen = keys.argsort(kind="stable").argsort() + 1
            ranks[1:] = of_seen[np.abs(keys).argmin()]
            ranks[seen + 1] = of_seen
        ranks[0] = 0
        return ranks


def inputs_of(groups: Iterable[Trees], frame: Frame) -> Iterator[tuple[Forest, Floats]]:
    """Each group's forest with the matrix to give it, which holds only until the next is taken."""
    x = frame.whole_variables()
    codes: dict[int, NDArray[np.intp]] = {}
    for group in groups:
        for column, of_level in group.level_numbers:
            if column not in codes:
                codes[column] = as_codes(x[:, column])
            x[:, column] = np.append(of_level, np.nan)[codes[column]]
        yield group.forest, x


def by_variable(design: Design, values: Floats) -> pd.Series:
    """One value for each feature, under its name, largest first."""
    series = pd.Series(values, feature_names(design), name="importance")
    return series.sort_values(ascending=False, kind="stable")


def _origin(y: Floats) -> float:
    """What to subtract from responses far from 0, whose squares would drown their differences."""
    low, high = float(y.min()), float(y.max())
    # So close together, they are shifted without any rounding.
    return low if 256 * (high - low) < abs(low) else 0.0


def _with_every_level(predictors: Predictors, level_counts: dict[int, int]) -> Predictors:
    """Give these factors a rank for each level, with rows or without, so that any order fits."""
    values = np.split(predictors.values, predictors.value_starts[1:-1])
    for column, count in level_counts.items():
        values[column] = np.append(np.nan, np.arange(count))
    wide = np.uint32 if max(level_counts.values()) >= 2**16 else predictors.ranks.dtype
    return replace(
        predictors,
        ranks=predictors.ranks.astype(wide, copy=False),
        values=np.concatenate(values),
        value_starts=np.cumsum([0, *map(len, values)]),
    )


def _first_axis(offsets: Floats, sizes: NDArray[Any]) -> Floats:
    axis = np.linalg.svd(offsets * np.sqrt(sizes)[:, None], full_matrices=False)[2][0]
    # The sign is LAPACK's whim, and would decide ties between cuts.
    return axis * np.sign(axis[np.abs(axis).round(9).argmax()])
